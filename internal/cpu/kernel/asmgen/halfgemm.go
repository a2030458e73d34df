package main

// This file has the GEMM micro-kernels on halves, which package matrix describes in float16.go. The runs of terms fill the
// registers, so their float32 totals are in memory, where they stay in L1.

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// halfRunBytes is matrix.HalfRun, in bytes of a row of A.
const halfRunBytes = 2 * 32

// The general registers, beside those of every GEMM kernel.
const (
	halfRunLeft   asm.Reg = iota + 19 // bytes
	halfHasTotals                     // 0 while the totals of a tile hold nothing
	halfTotals                        // a row of them
	halfTotalsPitch
)

func (g *generator) float16Family() string {
	tiles := g.tileFields("gemm_f16", tileShape{1, 1}, 1, g.halfGEMM) + g.scheduleField("gemm_f16", g.halfGEMM)
	return g.descriptor("Float16", "A: F16, B: F16, C: F16,\n"+tiles)
}

func (g *generator) halfGEMM(rows, vectors int) {
	spare := g.take(len(g.free) - rows*vectors) // the lowest, for MulAddLane
	sums := g.tile(rows, vectors)

	g.Set(gemmK, g.p("tail"))
	g.Emit("LSR $1, R%d, R13", gemmK) // SetTail, in pairs
	g.eachTile(rows, func() {
		g.Set(halfHasTotals, 0)
		g.Set(gemmK, g.p("tileTotals"))
		g.unless(gemmK, asm.Unequal, 0, func() { g.startTotalsFromBias(rows, spare[:2*vectors]) })
		g.beginRun(sums)
		g.eachTap(func() {
			g.laneDepthLoop(laneProduct{sums: sums, spare: spare, aStep: 2, before: func(steps int, reload func()) {
				g.unless(halfRunLeft, asm.AtLeast, 2*steps, func() {
					g.addToTotals(sums, spare)
					g.beginRun(sums)
					reload()
				})
				g.Add(halfRunLeft, -2*steps)
			}})
		})

		g.storeEither(gemmK, "tileTotals", func() { g.storeHalves(sums, spare) }, func() { g.eachTotal(sums, spare, true, g.storeTotals) })
		g.nextTile(gemmK)
	})
}

// startTotalsFromBias is for totals that are the output. It has registers for one row of them.
func (g *generator) startTotalsFromBias(rows int, bias []asm.Vec) {
	g.Set(gemmK, g.p("bias"))
	g.loadVectors(bias, asm.Address{Base: gemmK})
	g.Set(halfTotals, g.p("out"))
	g.Set(halfTotalsPitch, g.p("pitch"))
	for range rows {
		g.storeVectors(asm.Address{Base: halfTotals}, bias)
		g.Add(halfTotals, halfTotalsPitch)
	}
	g.Set(halfHasTotals, 1)
}

func (g *generator) beginRun(sums tile) {
	for _, v := range slices.Concat(sums...) {
		g.Constant(v, 0)
	}
	g.Set(halfRunLeft, halfRunBytes)
}

// addToTotals ends a run. Where the totals hold nothing yet, it is their first value.
func (g *generator) addToTotals(sums tile, spare []asm.Vec) {
	done := g.NewLabel("added")
	g.unless(halfHasTotals, asm.Unequal, 0, func() {
		g.eachTotal(sums, spare, false, g.storeTotals)
		g.Jump(done)
	})
	g.eachTotal(sums, spare, true, g.storeTotals)
	g.Label(done)
	g.Set(halfHasTotals, 1)
}

func (g *generator) storeTotals(_ asm.Vec, totals []asm.Vec, at asm.Address) {
	g.storeVectors(at, totals[:2])
}

// eachTotal widens each vector of a run, adds what is in memory if told to, and lets use have the two resulting vectors. It
// takes two at a time through each stage, so that a core which runs in order has work while it waits.
func (g *generator) eachTotal(
	sums tile, spare []asm.Vec, addsMemory bool, use func(sum asm.Vec, totals []asm.Vec, at asm.Address),
) {
	n := g.halves()
	g.Set(halfTotals, g.p("out"))
	g.Set(halfTotalsPitch, g.p("pitch"))
	g.Set(halfRunLeft, g.p("tileTotals"))
	g.unless(halfRunLeft, asm.Equal, 0, func() {
		g.Set(halfTotals, halfRunLeft)
		g.Set(halfTotalsPitch, 2*len(sums[0])*g.size())
	})

	for _, row := range sums {
		for first := 0; first < len(row); first += 2 {
			stage := func(do func(sum asm.Vec, totals, earlier []asm.Vec, at asm.Address)) {
				for i, sum := range row[first:min(first+2, len(row))] {
					do(sum, spare[4*i:], spare[4*i+2:], asm.Address{Base: halfTotals, Offset: 2 * (first + i) * g.size()})
				}
			}
			stage(func(sum asm.Vec, totals, earlier []asm.Vec, at asm.Address) {
				n.Widen(totals, sum)
				if addsMemory {
					g.loadVectors(earlier[:2], at)
				}
			})
			stage(func(_ asm.Vec, totals, earlier []asm.Vec, _ asm.Address) {
				for i := 0; i < 2 && addsMemory; i++ {
					n.AddFloats(totals[i], totals[i], earlier[i])
				}
			})
			stage(func(sum asm.Vec, totals, _ []asm.Vec, at asm.Address) { use(sum, totals, at) })
		}
		g.Add(halfTotals, halfTotalsPitch)
	}
}

// storeHalves rounds the totals, unless the only run is its own total, adds the bias and applies the epilogue.
func (g *generator) storeHalves(sums tile, spare []asm.Vec) {
	g.unless(halfHasTotals, asm.Equal, 0, func() {
		g.eachTotal(sums, spare, true, func(sum asm.Vec, totals []asm.Vec, _ asm.Address) {
			g.halves().Narrow(sum, totals)
		})
	})

	g.Set(gemmK, g.p("bias"))
	vectors := len(sums[0])
	bias := spare[:2*vectors]
	g.loadVectors(bias, asm.Address{Base: gemmK})
	for j := range vectors {
		g.halves().Narrow(bias[2*j], bias[2*j:])
	}
	for _, row := range sums {
		for j, sum := range row {
			g.Apply(asm.Add, sum, sum, bias[2*j])
		}
	}
	g.gemmEpilogue(sums, spare)
}
