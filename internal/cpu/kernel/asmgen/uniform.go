package main

// This file has the GEMM micro-kernels whose operands and results have one type, other than that of the float32 product.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A uniformFormat says how the terms of such a product are made and summed.
type uniformFormat struct {
	format, name, element string
	size                  int        // of an element
	add                   asm.Opcode // which also adds the residual
	// addTerm adds to a sum the term of an element of A and one of B. It is nil for a multiply-add.
	addTerm func(g *generator, sum, a, b, spare asm.Vec)
}

var uniformFormats = []uniformFormat{
	{"Float64", "gemm_f64", "F64", 8, asm.Add, nil},
	{"Int32", "gemm_i32", "U32", 4, asm.AddInt, addIntegerProduct},
	{"Distances32", "distances_f32", "F32", 4, asm.Add, addSquaredDifference},
	{"Distances64", "distances_f64", "F64", 8, asm.Add, addSquaredDifference},
}

func addIntegerProduct(g *generator, sum, a, b, spare asm.Vec) {
	g.Apply(asm.MulInt, spare, a, b)
	g.Apply(asm.AddInt, sum, sum, spare)
}

func addSquaredDifference(g *generator, sum, a, b, spare asm.Vec) {
	g.Apply(asm.Sub, spare, a, b)
	g.Apply(asm.MulAdd, sum, spare, spare, sum)
}

// twoStepTile is for terms that take two instructions. Those hide the latency with fewer accumulators, and need spare registers.
var twoStepTile = tileShape{4, 2}

func (g *generator) uniformFamily() (descriptors string) {
	largest := g.gemmTile
	for _, f := range uniformFormats {
		if !g.hasLanes(f.size) {
			continue
		}
		g.gemmTile = largest
		if f.addTerm != nil {
			g.gemmTile = twoStepTile
		}
		g.inLanes(f.size, func() {
			tiles := g.tileFields(f.name, tileShape{1, 1}, 1, func(rows, vectors int) { g.uniformGEMM(f, rows, vectors) })
			descriptors += g.descriptor(f.format, fmt.Sprintf("A: %s, B: %[1]s, C: %[1]s,\n%s", f.element, tiles))
		})
	}
	return descriptors
}

func (g *generator) uniformGEMM(f uniformFormat, rows, vectors int) {
	sums := g.tile(rows, vectors)
	spare := g.take(len(g.free))
	multiply := func(steps int) {
		if g.byLane && f.addTerm == nil {
			g.multiplyByLane(sums, spare, steps)
		} else {
			g.addUniformTerms(f, sums, spare, steps)
		}
	}
	epilogue := func(tail bool) {
		g.when(gemmK, "residual", func() {
			g.eachRun(sums, 0, gemmK, gemmEnd, "residualPitch", tail, func(vs []asm.Vec, a asm.Address, tail bool) {
				for i, v := range vs {
					g.combine(f.add, v, v, asm.Address{Base: a.Base, Offset: a.Offset + i*g.size()}, spare[0], tail)
				}
			})
		})
		g.storeTile(sums, 0, gemmK, gemmEnd, tail)
	}

	g.SetTail(g.p("tail"))
	g.eachTile(rows, func() {
		for _, row := range sums {
			g.setAll(row, 0)
		}
		g.eachTap(func() { g.depthLoop(f.size, vectors*g.size(), multiply) })
		g.storeEither(gemmK, "tail", func() { epilogue(true) }, func() { epilogue(false) })
		g.nextTile(gemmK)
	})
}

// addUniformTerms holds a row of the panel, and broadcasts each element of A over a vector.
func (g *generator) addUniformTerms(f uniformFormat, sums tile, spare []asm.Vec, steps int) {
	vectors := len(sums[0])
	weights, input, temporaries := spare[:vectors], spare[vectors], spare[vectors+1:]
	for step := range steps {
		g.loadVectors(weights, asm.Address{Base: gemmPanel, Offset: step * vectors * g.size()})
		for i, row := range sums {
			g.LoadOne(input, rowOfA(i, f.size*step))
			for j, sum := range row {
				if f.addTerm == nil {
					g.Apply(asm.MulAdd, sum, input, weights[j], sum)
				} else {
					f.addTerm(g, sum, input, weights[j], temporaries[j])
				}
			}
		}
	}
}
