package main

import "slices"

// saveLowVectors makes take give out the lowVectors last, so that they are left for factors.
func (g *generator) saveLowVectors() {
	g.free = slices.Concat(g.free[lowVectors:], g.free[:lowVectors])
}

// depthLoopByPointers is depthLoop for neon32, which cannot add gemmK to a row as it loads. The rows move instead, and are
// put back after the tap.
func (g *generator) depthLoopByPointers(n neon32, sums tile, spare []vec) {
	for i := range sums {
		g.add(gemmFirstRow+reg(i), gemmK)
	}

	g.set(gemmEnd, g.p("unrolled"))
	g.add(gemmK, gemmEnd)
	g.add(gemmEnd, gemmFirstRow)
	g.below("depth", gemmFirstRow, gemmEnd, func() {
		g.prefetch(address{base: gemmAhead}, toL2)
		g.add(gemmAhead, gemmAheadStep)
		n.multiply(sums, spare, gemmUnroll/4)
	})
	g.when(gemmEnd, "rest", func() {
		g.add(gemmK, gemmEnd)
		g.add(gemmEnd, gemmFirstRow)
		g.repeat("rest", gemmFirstRow, less, gemmEnd, func() { n.multiply(sums, spare, 1) })
	})

	for i := range sums {
		n.operate("SUB", gemmK, n.r(gemmFirstRow+reg(i)))
	}
}

// multiply adds some depth steps to a tile, and moves the rows and the panel past them. It loads each row of the panel a step
// ahead.
func (n neon32) multiply(sums tile, spare []vec, steps int) {
	spare = slices.Sorted(slices.Values(spare))
	inputs, vectors := spare[:len(sums)], len(sums[0])
	weights := func(step int) []vec { return spare[len(sums)+step%2*vectors:][:vectors] }
	loadWeights := func(step int) {
		for j, w := range weights(step) {
			n.load(w, address{base: gemmPanel, offset: 16 * (step*vectors + j)})
		}
	}

	loadWeights(0)
	for i, input := range inputs {
		n.loadFactors(input, address{base: gemmFirstRow + reg(i)}, steps)
		n.add(gemmFirstRow+reg(i), 4*steps)
	}
	for step := range steps {
		if step+1 < steps {
			loadWeights(step + 1)
		}
		for i, row := range sums {
			for j, sum := range row {
				n.mulAddLane(sum, weights(step)[j], inputs[i], step)
			}
		}
	}
	n.add(gemmPanel, 16*steps*vectors)
}
