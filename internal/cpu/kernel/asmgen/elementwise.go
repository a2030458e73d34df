package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The registers of a kernel that takes rowArgs. The first four point into the current rows.
const rowOut, rowA, rowB, rowC, rowLeft, rowSpare asm.Reg = 1, 2, 3, 4, 5, 6

var rowPointers = []asm.Reg{rowOut, rowA, rowB, rowC}

var rowFields = map[asm.Reg]string{rowOut: "out", rowA: "a", rowB: "b", rowC: "c"}

// eachRow runs body with the pointers at the start of each row in turn.
func (g *generator) eachRow(pointers []asm.Reg, body func()) {
	g.SetTail(g.p("tail"))
	g.alongRows(pointers, body)
}

// alongRows is eachRow for rows that have no tail.
func (g *generator) alongRows(pointers []asm.Reg, body func()) {
	const rows, firstStart asm.Reg = 7, 8
	g.Set(rows, g.p("rows"))
	for _, r := range pointers {
		g.Set(firstStart+r, g.p(rowFields[r]))
	}
	g.rewind = func() {
		for _, r := range pointers {
			g.Set(r, firstStart+r)
		}
	}
	g.repeat("row", rows, asm.Unequal, 0, func() {
		g.rewind()
		body()
		for _, r := range pointers {
			g.Add(firstStart+r, g.p(rowFields[r]+"Pitch"))
		}
		g.Add(rows, -1)
	})
}

// sweep runs body along a row: for unroll vectors at a time, then for one, then for the tail.
func (g *generator) sweep(unroll int, pointers []asm.Reg, body func(count int, tail bool)) {
	g.Set(rowLeft, g.p("vectors"))
	for _, count := range []int{unroll, 1} {
		g.unless(rowLeft, asm.Less, count, func() {
			g.repeat("sweep", rowLeft, asm.AtLeast, count, func() {
				body(count, false)
				for _, r := range pointers {
					g.Add(r, count*g.size())
				}
				g.Add(rowLeft, -count)
			})
		})
	}
	g.when(rowSpare, "tail", func() { body(1, true) })
}

// writeOut stores results in the output row.
func (g *generator) writeOut(results []asm.Vec, tail bool) {
	for i, v := range results {
		g.write(asm.Address{Base: rowOut, Offset: i * g.size()}, v, tail)
	}
}

// mapRow stores a formula along the output row.
func (g *generator) mapRow(unroll int, pointers []asm.Reg, formula *term) {
	g.sweep(unroll, pointers, func(count int, tail bool) {
		results := g.evaluateExactly(formula, count, tail)
		g.writeOut(results, tail)
		g.release(results...)
	})
}

// longUnroll returns how many vectors of a formula with many temporaries fit in the registers.
func (g *generator) longUnroll() int { return min(4, g.vectors/5) }

// withoutScalars are the functions of several operands that vector.Func.TakesScalars leaves out. A test there compares the two.
var withoutScalars = []string{"Less", "KeepIfLess"}

func (g *generator) elementwiseFamily() string {
	var table, withScalars strings.Builder
	for _, f := range functions {
		name := g.kernel("map_"+strings.ToLower(f.name), "rowArgs", func() {
			pointers, unroll := rowPointers[:1+f.arity], 4
			formula := f.formula(&term{from: rowA}, &term{from: rowB}, &term{from: rowC})
			if f.long || f.arity > 1 || roundings[formula.op] != nil && g.basicFloat {
				unroll = g.longUnroll()
			}
			g.eachRow(pointers, func() { g.mapRow(unroll, pointers, formula) })
		})
		fmt.Fprintf(&table, "%s: %s,\n", f.name, name)

		if f.arity > 1 && !slices.Contains(withoutScalars, f.name) {
			name = g.kernel("scalars_"+strings.ToLower(f.name), "rowArgs", func() { g.mapWithScalars(f.arity, f.formula) })
			fmt.Fprintf(&withScalars, "%s: %s,\n", f.name, name)
		}
	}
	return fmt.Sprintf("elementwise: [funcCount]func(*rowArgs){\n%sFill: %s,\n},\n"+
		"withScalars: [funcCount]func(*rowArgs){\n%s},\ntranspose: %s,\ninterleave: %s,\n",
		&table, g.kernel("map_fill", "rowArgs", g.fill), &withScalars,
		g.kernel("transpose", "rowArgs", g.transpose), g.kernel("interleave", "rowArgs", g.interleavePlanes))
}

// mapWithScalars holds the first element of each row of the later operands in a register.
func (g *generator) mapWithScalars(arity int, formula func(a, b, c *term) *term) {
	pointers, scalars := rowPointers[:1+arity], g.take(arity-1)
	result := formula(&term{from: rowA}, held(scalars[0]), held(scalars[arity-2]))
	g.eachRow(pointers, func() {
		for i, v := range scalars {
			g.LoadOne(v, asm.Address{Base: pointers[2+i]})
		}
		g.mapRow(max(2, g.longUnroll()), pointers[:2], result)
	})
}

func (g *generator) fill() {
	v := g.take(1)[0]
	g.eachRow([]asm.Reg{rowOut, rowA}, func() {
		g.LoadOne(v, asm.Address{Base: rowA})
		g.sweep(4, []asm.Reg{rowOut}, func(count int, tail bool) { g.writeOut(slices.Repeat([]asm.Vec{v}, count), tail) })
	})
}

// transpose takes strips of as many rows as there are lanes, four columns at a time. Each group of four lanes is loaded
// from other rows, so that two rounds of interleaving within the groups finish the job on any width.
func (g *generator) transpose() {
	const at, inPitch, outPitch asm.Reg = 4, 6, 7
	in, zipped := g.take(4), g.take(4)
	g.Set(inPitch, g.p("aPitch"))
	g.Set(outPitch, g.p("outPitch"))
	g.countdown(at, "rows", func() {
		g.Set(rowA, g.p("a"))
		g.Set(rowOut, g.p("out"))
		g.Set(rowLeft, g.p("vectors"))
		g.repeat("quad", rowLeft, asm.Unequal, 0, func() {
			g.Set(at, rowA)
			for row := range g.lanes {
				g.LoadQuad(in[row%4], row/4, asm.Address{Base: at})
				g.Add(at, inPitch)
			}
			g.transposeQuads(in, zipped)
			for _, v := range in {
				g.Store(asm.Address{Base: rowOut}, v)
				g.Add(rowOut, outPitch)
			}
			g.Add(rowA, 16)
			g.Add(rowLeft, -1)
		})
		g.advance(at, "a", g.p("bPitch"))
		g.advance(at, "out", g.size())
	})
}

// transposeQuads transposes the 4×4 blocks that four vectors form, in place.
func (g *generator) transposeQuads(in, spare []asm.Vec) {
	if n, ok := g.Machine.(asm.NEON32); ok {
		n.TransposeQuads(in)
		return
	}
	for range 2 {
		for i := range 2 {
			g.Apply(asm.ZipLow, spare[2*i], in[i], in[i+2])
			g.Apply(asm.ZipHigh, spare[2*i+1], in[i], in[i+2])
		}
		in, spare = spare, in
	}
}

// interleavePlanes interleaves up to four rows. Every pixel is stored as four elements, in order, so that the next one
// overwrites those that are too many.
func (g *generator) interleavePlanes() {
	const pitch, last asm.Reg = 6, 7
	in, spare, rows := g.take(4), g.take(4), []asm.Reg{rowA, rowB, rowC, last}
	for i, name := range []string{"a", "b", "c", "d"} {
		g.Set(rows[i], g.p(name))
	}
	g.Set(rowOut, g.p("out"))
	g.Set(pitch, g.p("outPitch"))
	g.Set(rowLeft, g.p("vectors"))
	g.repeat("vector", rowLeft, asm.Unequal, 0, func() {
		for i, r := range rows {
			g.Load(in[i], asm.Address{Base: r})
			g.Add(r, g.size())
		}
		g.transposeQuads(in, spare)
		for pixel := range g.lanes {
			g.StoreQuad(asm.Address{Base: rowOut}, in[pixel%4], pixel/4)
			g.Add(rowOut, pitch)
		}
		g.Add(rowLeft, -1)
	})
}
