package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// These are the transforms of Lavin and Gray (2016), with their common terms shared.
//
// F(4,3) interpolates at 0, ±a, ±b and infinity. With a = 1/√2 and b = √2 its coefficients are nearer to 1, and its
// rounding errors smaller, than with the usual 1 and 2.
const pointA, pointB = math.Sqrt2 / 2, math.Sqrt2

// A transform maps a line of vectors to another. A kernel applies it down the columns of a square, then along the rows.
type transform struct {
	name    string
	in, out int
	apply   func(x []*term) []*term
}

var transforms = []transform{
	{"Input2", 4, 4, func(d []*term) []*term {
		return []*term{d[0].minus(d[2]), d[1].plus(d[2]), d[2].minus(d[1]), d[1].minus(d[3])}
	}},
	{"Filter2", 3, 4, func(g []*term) []*term {
		half, ends := number(0.5), g[0].plus(g[2])
		return []*term{g[0], ends.plus(g[1]).times(half), ends.minus(g[1]).times(half), g[2]}
	}},
	{"Output2", 4, 2, func(m []*term) []*term {
		return []*term{m[0].plus(m[1]).plus(m[2]), m[1].minus(m[2]).minus(m[3])}
	}},
	{"Input4", 6, 6, func(d []*term) []*term {
		both := number(-pointA*pointA - pointB*pointB)
		pair := func(own, other float64) (*term, *term) {
			square := number(-other * other)
			even, odd := d[2].mulAdd(square, d[4]), d[1].mulAdd(square, d[3])
			return odd.mulAdd(number(own), even), odd.mulAdd(number(-own), even)
		}
		r1, r2 := pair(pointA, pointB)
		r3, r4 := pair(pointB, pointA)
		return []*term{d[2].mulAdd(both, d[0].plus(d[4])), r1, r2, r3, r4, d[3].mulAdd(both, d[1].plus(d[5]))}
	}},
	{"Filter4", 3, 6, func(g []*term) []*term {
		at := func(p, other float64) *term {
			return g[2].mulAdd(number(p), g[1]).mulAdd(number(p), g[0]).times(number(1 / (2 * p * p * (p*p - other*other))))
		}
		return []*term{g[0], at(pointA, pointB), at(-pointA, pointB), at(pointB, pointA), at(-pointB, pointA), g[2]}
	}},
	{"Output4", 6, 4, func(m []*term) []*term {
		sumA, sumB := m[1].plus(m[2]), m[3].plus(m[4])
		a, b := m[1].minus(m[2]).times(number(pointA)), m[3].minus(m[4]).times(number(pointB))
		half, two := number(0.5), number(2)
		return []*term{
			m[0].plus(sumA).plus(sumB), a.plus(b), sumA.mulAdd(half, sumB.plus(sumB)), a.mulAdd(half, b.mulAdd(two, m[5])),
		}
	}},
}

func (g *generator) winogradFamily() string {
	var table strings.Builder
	for _, t := range transforms {
		table.WriteString(t.name + ": {")
		// An output tile may hang over the right edge of its image.
		isOutput := t.out < t.in
		for columns := t.out; columns == t.out || isOutput && columns > 0; columns-- {
			name := fmt.Sprintf("winograd_%s_%d", strings.ToLower(t.name), columns)
			kernel := g.kernel(name, "tileArgs", func() { g.transform(t, columns, isOutput) })
			fmt.Fprintf(&table, "%d: %s, ", columns-1, kernel)
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("transforms: [transformKinds][6]func(*tileArgs){\n%s},\n", &table) + g.lineTransformFields()
}

// transform takes one square through both passes, a vector of channels at a time. Between them it is kept in the scratch.
// An output transform leaves a checksum there, which is finite only if its results are. The first and the last result
// of a line depend on all that the others do, so that it sums only those.
func (g *generator) transform(t transform, columns int, isOutput bool) {
	const channel, between, from, at, step, left, spare asm.Reg = 1, 2, 3, 4, 5, 6, 7
	checksum := g.beginChecksum(isOutput)
	line := func(count int, load func(v asm.Vec, i int)) []asm.Vec {
		x := make([]*term, t.in)
		for i := range x {
			x[i] = &term{owned: g.take(1)}
			load(x[i].owned[0], i)
		}
		return g.evaluateAll(t.apply(x)[:count], x)
	}
	square := func(tail bool) {
		g.Set(between, g.p("scratch"))
		g.Set(from, g.p("in"))
		g.Add(from, channel)
		g.Set(step, g.p("inStep"))
		g.Set(left, t.in)
		g.repeat("column", left, asm.Unequal, 0, func() {
			g.Set(at, from)
			results := line(t.out, func(v asm.Vec, _ int) { g.read(v, asm.Address{Base: at}, tail); g.Add(at, step) })
			for i, v := range results {
				g.Store(asm.Address{Base: between, Offset: i * t.in * g.size()}, v)
			}
			g.release(results...)
			g.Add(between, g.size())
			g.Add(from, g.p("inPitch"))
			g.Add(left, -1)
		})
		g.Set(between, g.p("scratch"))
		g.Set(left, g.p("tiles"))
		g.Set(from, g.p("out"))
		g.Set(spare, g.p("residual"))
		g.repeat("row", left, asm.Unequal, 0, func() {
			results := line(columns, func(v asm.Vec, i int) { g.Load(v, asm.Address{Base: between, Offset: i * g.size()}) })
			g.addToChecksum(checksum, results)
			g.storeLine(results, isOutput, tail, channel, at, step)
			g.nextLine(at, isOutput)
			g.release(results...)
			g.Add(between, t.in*g.size())
			g.Add(left, -1)
		})
		g.Save(g.p("out"), from)
		g.Save(g.p("residual"), spare)
		g.Add(channel, g.size())
	}

	g.Set(channel, 0)
	g.below("channel", channel, g.p("unrolled"), func() { square(false) })
	g.when(at, "tail", func() { square(true) })
	g.storeChecksum(checksum, at)
}

// beginChecksum sets the tail, and returns the registers of an output transform's checksum. Another transform gets none.
func (g *generator) beginChecksum(isOutput bool) []asm.Vec {
	g.SetTail(g.p("tail"))
	if !isOutput {
		return nil
	}
	checksum := g.take(2)
	g.Constant(checksum[0], 0)
	g.Constant(checksum[1], 0)
	return checksum
}

func (g *generator) addToChecksum(checksum, results []asm.Vec) {
	if checksum != nil {
		g.Apply(asm.Add, checksum[0], checksum[0], results[0])
		g.Apply(asm.Add, checksum[1], checksum[1], results[len(results)-1])
	}
}

func (g *generator) storeChecksum(checksum []asm.Vec, at asm.Reg) {
	if checksum != nil {
		g.Apply(asm.Add, checksum[0], checksum[0], checksum[1])
		g.ReduceLanes(asm.Add, checksum[0], checksum[1])
		g.Set(at, g.p("scratch"))
		g.StoreOne(asm.Address{Base: at}, checksum[0])
	}
}

// nextLine moves on from the line that storeLine has stored.
func (g *generator) nextLine(at asm.Reg, isOutput bool) {
	if isOutput {
		g.nextTile(at)
		return
	}
	g.advance(at, "out", g.p("outStep"))
}

// storeLine stores one row of a square.
func (g *generator) storeLine(results []asm.Vec, isOutput, tail bool, channel, at, step asm.Reg) {
	if !isOutput {
		g.Set(at, g.p("out"))
		g.Add(at, channel)
		for _, v := range results {
			g.write(asm.Address{Base: at}, v, tail)
			g.Add(at, g.p("pitch"))
		}
		return
	}
	spare, pixels := g.take(2), make(tile, len(results))
	g.Set(at, g.p("bias"))
	g.Load(spare[0], asm.Address{Base: at, Index: channel})
	for i, v := range results {
		g.Apply(asm.Add, v, v, spare[0])
		pixels[i] = []asm.Vec{v}
	}
	g.epilogue(pixels, channel, at, step, spare, tail)
	g.release(spare...)
}
