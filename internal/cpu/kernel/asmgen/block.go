package main

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The general registers of the kernels for block-quantised weights.
const (
	blockQuantised asm.Reg = iota + 1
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
			"A: F32, B: U%d, C: F32,\nMR: 1, NR: %d, RowStep: 1, ColumnStep: %[2]d, KR: %d,\n"+
				"blockGEMV: %s, dequantise: %s,\n",
			bits, nr, 32/bits,
			g.kernel(fmt.Sprint("gemv_block", bits), "blockArgs", func() { g.blockGEMV(bits) }),
			g.kernel(fmt.Sprint("dequantise_block", bits), "blockArgs", func() { g.dequantise(bits) })))
	}
	return descriptors
}

// eachBlock runs begin and end for each block of a panel, and between them body for each value in each word. Body gets a
// function that converts a vector of those values, which are left where they are in their word, but for the top one.
func (g *generator) eachBlock(bits int, begin func(), body func(place int, convert func(d asm.Vec, j int)), end func()) {
	words, nextMask, width := g.take(g.gemmTile.vectors), g.temporaries(1, 2), g.gemmTile.vectors*g.size()
	g.Set(blockQuantised, g.p("quantised"))
	g.Set(blockScales, g.p("scales"))
	g.Set(blockZeroPoints, g.p("zeroPoints"))
	g.Set(blockOut, g.p("out"))
	g.Set(blocksLeft, g.p("blocks"))
	g.repeat("block", blocksLeft, asm.Unequal, 0, func() {
		begin()
		g.Set(wordsLeft, g.p("words"))
		g.repeat("word", wordsLeft, asm.Unequal, 0, func() {
			for j, w := range words {
				g.Load(w, asm.Address{Base: blockQuantised, Offset: j * g.size()})
				if j*g.size()%cacheLine == 0 {
					g.Prefetch(asm.Address{Base: blockQuantised, Offset: j*g.size() + blockAhead}, asm.ToL1)
				}
			}
			for place := range 32 / bits {
				top, mask := place == 32/bits-1, nextMask()
				if !top {
					g.Constant(mask, (1<<bits-1)<<(place*bits))
				}
				body(place, func(d asm.Vec, j int) {
					if top {
						g.integers().ShiftRight(d, words[j], 32-bits)
					} else {
						g.Apply(asm.And, d, words[j], mask)
					}
					g.Apply(asm.ToFloat, d, d)
				})
			}
			g.Add(blockQuantised, width)
			g.Add(wordsLeft, -1)
		})
		end()
		g.Add(blockScales, width)
		g.Add(blockZeroPoints, g.p("zeroPointsStep"))
		g.Add(blocksLeft, -1)
	})
}

// blockGEMV keeps two sums for each vector within a block, to hide the latency of a multiply-add.
func (g *generator) blockGEMV(bits int) {
	totals, sums := g.take(g.gemmTile.vectors), g.tile(2, g.gemmTile.vectors)
	nextFactor, nextSpare := g.temporaries(1, 2), g.temporaries(2, 4)
	for _, v := range totals {
		g.Constant(v, 0)
	}
	g.Set(blockIn, g.p("in"))
	g.Set(blockSums, g.p("sums"))
	g.eachBlock(bits, func() {
		factor := nextFactor()
		g.LoadOne(factor, asm.Address{Base: blockSums})
		g.Add(blockSums, 4)
		for j := range totals {
			g.ApplyFrom(asm.Mul, sums[0][j], factor, asm.Address{Base: blockZeroPoints, Offset: j * g.size()}, nextSpare())
			g.Constant(sums[1][j], 0)
		}
	}, func(place int, convert func(asm.Vec, int)) {
		factor := nextFactor()
		g.LoadOne(factor, asm.Address{Base: blockIn, Offset: 4 * place})
		for j, sum := range sums[place%2] {
			weight := nextSpare()
			convert(weight, j)
			g.Apply(asm.MulAdd, sum, weight, factor, sum)
		}
		if place == 32/bits-1 {
			g.Add(blockIn, 4*32/bits)
		}
	}, func() {
		for j, total := range totals {
			g.Apply(asm.Add, sums[0][j], sums[0][j], sums[1][j])
			g.ApplyFrom(asm.MulAdd, total, sums[0][j], asm.Address{Base: blockScales, Offset: j * g.size()}, nextSpare())
		}
	})
	for j, v := range totals {
		g.Store(asm.Address{Base: blockOut, Offset: j * g.size()}, v)
	}
}

func (g *generator) dequantise(bits int) {
	scales, zeroPoints := g.take(g.gemmTile.vectors), g.take(g.gemmTile.vectors)
	nextFactor, nextWeight := g.temporaries(1, 2), g.temporaries(1, 6)
	g.eachBlock(bits, func() {
		for j := range scales {
			g.Load(scales[j], asm.Address{Base: blockScales, Offset: j * g.size()})
			g.Load(zeroPoints[j], asm.Address{Base: blockZeroPoints, Offset: j * g.size()})
		}
	}, func(place int, convert func(asm.Vec, int)) {
		factor := nextFactor()
		g.Constant(factor, math.Float32bits(float32(math.Ldexp(1, -place*bits%(32-bits)))))
		for j := range scales {
			v := nextWeight()
			convert(v, j)
			g.Apply(asm.Mul, v, v, factor)
			g.Apply(asm.Sub, v, v, zeroPoints[j])
			g.Apply(asm.Mul, v, v, scales[j])
			g.Store(asm.Address{Base: blockOut, Offset: j * g.size()}, v)
		}
		g.Add(blockOut, g.p("pitch"))
	}, func() {})
}
