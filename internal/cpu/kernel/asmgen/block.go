package main

import (
	"fmt"
	"math"
)

// The general registers of the kernels for block-quantised weights.
const (
	blockQuantised reg = iota + 1
	blockScales
	blockZeroPoints
	blockIn
	wordsLeft
	blocksLeft
	blockSums
	blockOut
)

// blockAhead is how far ahead, in bytes, the weights are prefetched: about what memory delivers within its own latency.
const blockAhead = 2048

func (g *generator) blockFamily() (descriptors string) {
	nr := g.gemmTile.vectors * g.lanes
	for _, bits := range []int{4, 8} {
		descriptors += g.descriptor(fmt.Sprint("BlockInt", bits), fmt.Sprintf(
			"A: F32, B: U%d, C: F32,\nMR: 1, NR: %d, RowStep: 1, ColumnStep: %[2]d, KR: %d,\nblockGEMV: %s, dequantise: %s,\n",
			bits, nr, 32/bits,
			g.kernel(fmt.Sprint("gemv_block", bits), "blockArgs", func() { g.blockGEMV(bits) }),
			g.kernel(fmt.Sprint("dequantise_block", bits), "blockArgs", func() { g.dequantise(bits) })))
	}
	return descriptors
}

// eachBlock runs begin and end for each block of a panel, and between them body for each value in each word. Body gets a
// function that converts a vector of those values, which are left where they are in their word, but for the top one.
func (g *generator) eachBlock(bits int, begin func(), body func(place int, convert func(d vec, j int)), end func()) {
	words, nextMask, width := g.take(g.gemmTile.vectors), g.temporaries(1, 2), g.gemmTile.vectors*g.size()
	g.set(blockQuantised, g.p("quantised"))
	g.set(blockScales, g.p("scales"))
	g.set(blockZeroPoints, g.p("zeroPoints"))
	g.set(blockOut, g.p("out"))
	g.set(blocksLeft, g.p("blocks"))
	g.repeat("block", blocksLeft, unequal, 0, func() {
		begin()
		g.set(wordsLeft, g.p("words"))
		g.repeat("word", wordsLeft, unequal, 0, func() {
			for j, w := range words {
				g.load(w, address{base: blockQuantised, offset: j * g.size()})
				if j*g.size()%cacheLine == 0 {
					g.prefetch(address{base: blockQuantised, offset: j*g.size() + blockAhead}, toL1)
				}
			}
			for place := range 32 / bits {
				top, mask := place == 32/bits-1, nextMask()
				if !top {
					g.constant(mask, (1<<bits-1)<<(place*bits))
				}
				body(place, func(d vec, j int) {
					if top {
						g.integers().shiftRight(d, words[j], 32-bits)
					} else {
						g.apply(opAnd, d, words[j], mask)
					}
					g.apply(opToFloat, d, d)
				})
			}
			g.add(blockQuantised, width)
			g.add(wordsLeft, -1)
		})
		end()
		g.add(blockScales, width)
		g.add(blockZeroPoints, g.p("zeroPointsStep"))
		g.add(blocksLeft, -1)
	})
}

// blockGEMV keeps two sums for each vector within a block, to hide the latency of a multiply-add.
func (g *generator) blockGEMV(bits int) {
	totals, sums := g.take(g.gemmTile.vectors), g.tile(2, g.gemmTile.vectors)
	nextFactor, nextSpare := g.temporaries(1, 2), g.temporaries(2, 4)
	for _, v := range totals {
		g.constant(v, 0)
	}
	g.set(blockIn, g.p("in"))
	g.set(blockSums, g.p("sums"))
	g.eachBlock(bits, func() {
		factor := nextFactor()
		g.loadOne(factor, address{base: blockSums})
		g.add(blockSums, 4)
		for j := range totals {
			g.applyFrom(opMul, sums[0][j], factor, address{base: blockZeroPoints, offset: j * g.size()}, nextSpare())
			g.constant(sums[1][j], 0)
		}
	}, func(place int, convert func(vec, int)) {
		factor := nextFactor()
		g.loadOne(factor, address{base: blockIn, offset: 4 * place})
		for j, sum := range sums[place%2] {
			weight := nextSpare()
			convert(weight, j)
			g.apply(opMulAdd, sum, weight, factor, sum)
		}
		if place == 32/bits-1 {
			g.add(blockIn, 4*32/bits)
		}
	}, func() {
		for j, total := range totals {
			g.apply(opAdd, sums[0][j], sums[0][j], sums[1][j])
			g.applyFrom(opMulAdd, total, sums[0][j], address{base: blockScales, offset: j * g.size()}, nextSpare())
		}
	})
	for j, v := range totals {
		g.store(address{base: blockOut, offset: j * g.size()}, v)
	}
}

func (g *generator) dequantise(bits int) {
	scales, zeroPoints := g.take(g.gemmTile.vectors), g.take(g.gemmTile.vectors)
	nextFactor, nextWeight := g.temporaries(1, 2), g.temporaries(1, 6)
	g.eachBlock(bits, func() {
		for j := range scales {
			g.load(scales[j], address{base: blockScales, offset: j * g.size()})
			g.load(zeroPoints[j], address{base: blockZeroPoints, offset: j * g.size()})
		}
	}, func(place int, convert func(vec, int)) {
		factor := nextFactor()
		g.constant(factor, math.Float32bits(float32(math.Ldexp(1, -place*bits%(32-bits)))))
		for j := range scales {
			v := nextWeight()
			convert(v, j)
			g.apply(opMul, v, v, factor)
			g.apply(opSub, v, v, zeroPoints[j])
			g.apply(opMul, v, v, scales[j])
			g.store(address{base: blockOut, offset: j * g.size()}, v)
		}
		g.add(blockOut, g.p("pitch"))
	}, func() {})
}
