package main

import (
	"fmt"
	"slices"
	"strings"
)

// The registers of a kernel that takes rowArgs. The first four point into the current rows.
const rowOut, rowA, rowB, rowC, rowLeft, rowSpare reg = 1, 2, 3, 4, 5, 6

var rowPointers = []reg{rowOut, rowA, rowB, rowC}

var rowFields = map[reg]string{rowOut: "out", rowA: "a", rowB: "b", rowC: "c"}

// eachRow runs body with the pointers at the start of each row in turn.
func (g *generator) eachRow(pointers []reg, body func()) {
	const rows, firstStart reg = 7, 8
	g.setTail(g.p("tail"))
	g.set(rows, g.p("rows"))
	for _, r := range pointers {
		g.set(firstStart+r, g.p(rowFields[r]))
	}
	g.rewind = func() {
		for _, r := range pointers {
			g.set(r, firstStart+r)
		}
	}
	g.repeat("row", rows, unequal, 0, func() {
		g.rewind()
		body()
		for _, r := range pointers {
			g.add(firstStart+r, g.p(rowFields[r]+"Pitch"))
		}
		g.add(rows, -1)
	})
}

// sweep runs body along a row: for unroll vectors at a time, then for one, then for the tail.
func (g *generator) sweep(unroll int, pointers []reg, body func(count int, tail bool)) {
	g.set(rowLeft, g.p("vectors"))
	for _, count := range []int{unroll, 1} {
		g.unless(rowLeft, less, count, func() {
			g.repeat("sweep", rowLeft, atLeast, count, func() {
				body(count, false)
				for _, r := range pointers {
					g.add(r, count*g.size())
				}
				g.add(rowLeft, -count)
			})
		})
	}
	g.when(rowSpare, "tail", func() { body(1, true) })
}

// writeOut stores results in the output row.
func (g *generator) writeOut(results []vec, tail bool) {
	for i, v := range results {
		g.write(address{base: rowOut, offset: i * g.size()}, v, tail)
	}
}

// mapRow stores a formula along the output row.
func (g *generator) mapRow(unroll int, pointers []reg, formula *term) {
	g.sweep(unroll, pointers, func(count int, tail bool) {
		results := g.evaluateExactly(formula, count, tail)
		g.writeOut(results, tail)
		g.release(results...)
	})
}

// longUnroll returns how many vectors of a formula with many temporaries fit in the registers.
func (g *generator) longUnroll() int { return min(4, g.vectors/5) }

func (g *generator) elementwiseFamily() string {
	var table strings.Builder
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
	}
	fmt.Fprintf(&table, "Quantise: %s,\n", g.kernel("map_quantise", "rowArgs", g.quantise))
	return fmt.Sprintf("elementwise: [funcCount]func(*rowArgs){\n%sFill: %s,\nBlend: %s,\n},\ntranspose: %s,\ninterleave: %s,\n",
		&table,
		g.kernel("map_fill", "rowArgs", g.fill), g.kernel("map_blend", "rowArgs", g.blend),
		g.kernel("transpose", "rowArgs", g.transpose), g.kernel("interleave", "rowArgs", g.interleavePlanes))
}

func (g *generator) fill() {
	v := g.take(1)[0]
	g.eachRow([]reg{rowOut, rowA}, func() {
		g.loadOne(v, address{base: rowA})
		g.sweep(4, []reg{rowOut}, func(count int, tail bool) { g.writeOut(slices.Repeat([]vec{v}, count), tail) })
	})
}

// quantise takes its bounds from the argument. A NaN gives the lower one.
func (g *generator) quantise() {
	low, high := g.argument("x"), g.argument("y")
	rounded := apply(opRound, (&term{from: rowA}).over(&term{from: rowB})).plus(&term{from: rowC})
	g.eachRow(rowPointers, func() {
		g.mapRow(g.longUnroll(), rowPointers, apply(opMin, high, apply(opIfLess, low, rounded, rounded, low)))
	})
}

func (g *generator) blend() {
	pointers, factors := []reg{rowOut, rowA, rowB}, g.take(2)
	g.splat(factors[0], g.p("x"))
	g.splat(factors[1], g.p("y"))
	a, b := &term{from: rowA}, &term{from: rowB}
	g.eachRow(pointers, func() { g.mapRow(4, pointers, a.mulAdd(held(factors[0]), b.times(held(factors[1])))) })
}

// transpose takes strips of as many rows as there are lanes, four columns at a time. Each group of four lanes is loaded
// from other rows, so that two rounds of interleaving within the groups finish the job on any width.
func (g *generator) transpose() {
	const at, inPitch, outPitch reg = 4, 6, 7
	in, zipped := g.take(4), g.take(4)
	g.set(inPitch, g.p("aPitch"))
	g.set(outPitch, g.p("outPitch"))
	g.countdown(at, "rows", func() {
		g.set(rowA, g.p("a"))
		g.set(rowOut, g.p("out"))
		g.set(rowLeft, g.p("vectors"))
		g.repeat("quad", rowLeft, unequal, 0, func() {
			g.set(at, rowA)
			for row := range g.lanes {
				g.loadQuad(in[row%4], row/4, address{base: at})
				g.add(at, inPitch)
			}
			g.transposeQuads(in, zipped)
			for _, v := range in {
				g.store(address{base: rowOut}, v)
				g.add(rowOut, outPitch)
			}
			g.add(rowA, 16)
			g.add(rowLeft, -1)
		})
		g.advance(at, "a", g.p("bPitch"))
		g.advance(at, "out", g.size())
	})
}

// transposeQuads transposes the 4×4 blocks that four vectors form, in place.
func (g *generator) transposeQuads(in, spare []vec) {
	if n, ok := g.machine.(neon32); ok {
		n.transposeQuads(in)
		return
	}
	for range 2 {
		for i := range 2 {
			g.apply(opZipLow, spare[2*i], in[i], in[i+2])
			g.apply(opZipHigh, spare[2*i+1], in[i], in[i+2])
		}
		in, spare = spare, in
	}
}

// interleavePlanes interleaves up to four rows. Every pixel is stored as four elements, in order, so that the next one overwrites
// those that are too many.
func (g *generator) interleavePlanes() {
	const pitch, last reg = 6, 7
	in, spare, rows := g.take(4), g.take(4), []reg{rowA, rowB, rowC, last}
	for i, name := range []string{"a", "b", "c", "d"} {
		g.set(rows[i], g.p(name))
	}
	g.set(rowOut, g.p("out"))
	g.set(pitch, g.p("outPitch"))
	g.set(rowLeft, g.p("vectors"))
	g.repeat("vector", rowLeft, unequal, 0, func() {
		for i, r := range rows {
			g.load(in[i], address{base: r})
			g.add(r, g.size())
		}
		g.transposeQuads(in, spare)
		for pixel := range g.lanes {
			g.storeQuad(address{base: rowOut}, in[pixel%4], pixel/4)
			g.add(rowOut, pitch)
		}
		g.add(rowLeft, -1)
	})
}
