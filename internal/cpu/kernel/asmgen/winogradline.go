package main

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// pointC is the point that F(4,4) has beside those of F(4,3). It comes before infinity.
const pointC = 3

func transformNamed(name string) transform {
	return transforms[slices.IndexFunc(transforms, func(t transform) bool { return t.name == name })]
}

// fourTapInput multiplies the polynomials of F(4,3) by x − c. The one of the new point is that of infinity before.
func fourTapInput(d []*term) []*term {
	threeTaps := transformNamed("Input4").apply
	differences := make([]*term, 6)
	for i := range differences {
		differences[i] = d[i].mulAdd(number(-pointC), d[i+1])
	}
	return slices.Insert(threeTaps(differences), 5, threeTaps(d)[5])
}

func fourTapOutput(m []*term) []*term {
	y := transformNamed("Output4").apply(append(m[:5:5], m[6]))
	return []*term{
		y[0].plus(m[5]), m[5].mulAdd(number(pointC), y[1]),
		m[5].mulAdd(number(pointC*pointC), y[2]), m[5].mulAdd(number(pointC*pointC*pointC), y[3]),
	}
}

// lineTransformFields returns the fields of vector.Set for Winograd's convolution in one dimension.
func (g *generator) lineTransformFields() string {
	kernel := func(name string, t transform) string {
		return g.kernel("winograd_line_"+name, "tileArgs", func() { g.transformLines(t) })
	}
	return fmt.Sprintf("lineInputs: [lineVariants]func(*tileArgs){%s, %s},\nlineOutputs: [lineVariants]func(*tileArgs){%s, %s},\n",
		kernel("input3", transformNamed("Input4")), kernel("input4", transform{in: 7, out: 7, apply: fourTapInput}),
		kernel("output3", transformNamed("Output4")), kernel("output4", transform{in: 7, out: 4, apply: fourTapOutput}))
}

// transformLines takes a tile at a time, and in it a vector of channels at a time. An output transform leaves a checksum in
// the scratch, as that of a square does.
func (g *generator) transformLines(t transform) {
	const channel, at, step, pitch asm.Reg = 1, 2, 3, 4
	isOutput := t.out < t.in
	checksum := g.beginChecksum(isOutput)
	line := func(tail bool) {
		g.Set(at, g.p("in"))
		g.Add(at, channel)
		x := make([]*term, t.in)
		for i := range x {
			x[i] = &term{owned: g.take(1)}
			g.read(x[i].owned[0], asm.Address{Base: at}, tail)
			g.Add(at, pitch)
		}
		results := g.evaluateAll(t.apply(x), x)
		g.addToChecksum(checksum, results)
		g.storeLine(results, isOutput, tail, channel, at, step)
		g.release(results...)
		g.Add(channel, g.size())
	}

	g.Set(pitch, g.p("inPitch"))
	g.countdown(at, "tiles", func() {
		g.Set(channel, 0)
		g.below("channel", channel, g.p("unrolled"), func() { line(false) })
		g.when(at, "tail", func() { line(true) })
		g.advance(at, "in", g.p("inStep"))
		g.nextLine(at, isOutput)
	})
	g.storeChecksum(checksum, at)
}
