package main

// This file has the GEMM micro-kernels on halves, which package matrix describes in float16.go. The runs of terms fill the
// registers, so their float32 totals are in memory, where they stay in L1.

import (
	"slices"
)

// halfRunBytes is matrix.HalfRun, in bytes of a row of A.
const halfRunBytes = 2 * 32

// The general registers, beside those of every GEMM kernel.
const (
	halfRunLeft   reg = iota + 19 // bytes
	halfHasTotals                 // 0 until the first run of a tile has ended
	halfTotals                    // a row of them
	halfTotalsPitch
)

func (g *generator) float16Family() string {
	tiles := g.tileFields("gemm_f16", tileShape{1, 1}, 1, g.halfGEMM) + g.scheduleField("gemm_f16", g.halfGEMM)
	return g.descriptor("Float16", "A: F16, B: F16, C: F16,\n"+tiles)
}

func (g *generator) halfGEMM(rows, vectors int) {
	spare := g.take(len(g.free) - rows*vectors) // the lowest, for mulAddLane
	sums := g.tile(rows, vectors)

	g.set(gemmK, g.p("tail"))
	g.emit("LSR $1, R%d, R13", gemmK) // setTail, in pairs
	g.eachTile(rows, func() {
		g.loadBias(sums)
		g.set(halfRunLeft, halfRunBytes)
		g.set(halfHasTotals, 0)
		g.eachTap(func() {
			g.laneDepthLoop(laneProduct{sums: sums, spare: spare, aStep: 2, before: func(steps int, reload func()) {
				g.unless(halfRunLeft, atLeast, 2*steps, func() {
					g.beginRun(sums, spare)
					reload()
				})
				g.add(halfRunLeft, -2*steps)
			}})
		})

		done := g.listing.name("stored")
		g.when(gemmK, "tileTotals", func() {
			g.storeHalves(sums, spare)
			g.jump(done)
		})
		g.addToTotals(sums, spare)
		g.label(done)
		g.nextTile(gemmK)
	})
}

func (g *generator) beginRun(sums tile, spare []vec) {
	g.addToTotals(sums, spare)
	for _, v := range slices.Concat(sums...) {
		g.constant(v, 0)
	}
	g.set(halfRunLeft, halfRunBytes)
	g.set(halfHasTotals, 1)
}

// addToTotals ends a run. The first run is the first value of the totals.
func (g *generator) addToTotals(sums tile, spare []vec) {
	store := func(_ vec, totals []vec, at address) { g.halves().twoVectors("stp", totals, at) }
	done := g.listing.name("added")
	g.unless(halfHasTotals, unequal, 0, func() {
		g.eachTotal(sums, spare, false, store)
		g.jump(done)
	})
	g.eachTotal(sums, spare, true, store)
	g.label(done)
}

// eachTotal widens each vector of a run, adds what is in memory if told to, and lets use have the two resulting vectors. It
// takes two at a time through each stage, so that a core which runs in order has work while it waits.
func (g *generator) eachTotal(sums tile, spare []vec, addsMemory bool, use func(sum vec, totals []vec, at address)) {
	n := g.halves()
	g.set(halfTotals, g.p("out"))
	g.set(halfTotalsPitch, g.p("pitch"))
	g.set(halfRunLeft, g.p("tileTotals"))
	g.unless(halfRunLeft, equal, 0, func() {
		g.set(halfTotals, halfRunLeft)
		g.set(halfTotalsPitch, 2*len(sums[0])*g.size())
	})

	for _, row := range sums {
		for first := 0; first < len(row); first += 2 {
			stage := func(do func(sum vec, totals, earlier []vec, at address)) {
				for i, sum := range row[first:min(first+2, len(row))] {
					do(sum, spare[4*i:], spare[4*i+2:], address{base: halfTotals, offset: 2 * (first + i) * g.size()})
				}
			}
			stage(func(sum vec, totals, earlier []vec, at address) {
				n.widen(totals, sum)
				if addsMemory {
					n.twoVectors("ldp", earlier, at)
				}
			})
			stage(func(_ vec, totals, earlier []vec, _ address) {
				for i := 0; i < 2 && addsMemory; i++ {
					n.neon.apply(opAdd, totals[i], totals[i], earlier[i])
				}
			})
			stage(func(sum vec, totals, _ []vec, at address) { use(sum, totals, at) })
		}
		g.add(halfTotals, halfTotalsPitch)
	}
}

// storeHalves rounds the totals, unless the only run is its own total, and applies the epilogue.
func (g *generator) storeHalves(sums tile, spare []vec) {
	g.unless(halfHasTotals, equal, 0, func() {
		g.eachTotal(sums, spare, true, func(sum vec, totals []vec, _ address) { g.halves().narrow(sum, totals) })
	})

	done := g.listing.name("stored")
	g.when(gemmK, "tail", func() {
		g.epilogue(sums, 0, gemmK, gemmEnd, spare, true)
		g.jump(done)
	})
	g.epilogue(sums, 0, gemmK, gemmEnd, spare, false)
	g.label(done)
}
