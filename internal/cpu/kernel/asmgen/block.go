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

// A blockFormat says what a quantised value stands for: itself, or an entry in a codebook.
type blockFormat struct {
	format, name string
	bits         int
	codebook     asm.LookUpMachine // or nil
}

func (g *generator) blockFamily() (descriptors string) {
	formats := []blockFormat{{"BlockInt4", "block4", 4, nil}, {"BlockInt8", "block8", 8, nil}}
	if m, ok := g.Machine.(asm.LookUpMachine); ok {
		formats = append(formats, blockFormat{"BlockCodebook", "codebook", 4, m})
	}

	for _, c := range formats {
		descriptors += g.descriptor(c.format, fmt.Sprintf(
			"A: F32, B: U%d, C: F32,\nMR: 1, NR: %d, RowStep: 1, ColumnStep: %[2]d, KR: %d,\n"+
				"blockGEMV: %s, dequantise: %s,\n",
			c.bits, g.columns(g.gemmTile.vectors), 32/c.bits,
			g.kernel("gemv_"+c.name, "blockArgs", func() { g.blockGEMV(c) }),
			g.kernel("dequantise_"+c.name, "blockArgs", func() { g.dequantise(c) })))
	}
	return descriptors
}

// eachBlock runs begin and end for each block of a panel, and between them body for each value in each word. Body gets a
// function that converts a vector of those values.
func (g *generator) eachBlock(c blockFormat, begin func(), body func(place int, convert func(d asm.Vec, j int)), end func()) {
	words, width := g.take(g.gemmTile.vectors), g.gemmTile.vectors*g.size()
	converter := g.integerConverter
	if c.codebook != nil {
		converter = g.codebookConverter
	}
	convertAt := converter(c, words)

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
			for place := range 32 / c.bits {
				body(place, convertAt(place))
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

// A converter readies the conversion of the values at a place in some words, and returns that of one vector of them.
type converter func(place int) func(d asm.Vec, j int)

// integerConverter leaves the values where they are in their word, but for the top one.
func (g *generator) integerConverter(c blockFormat, words []asm.Vec) converter {
	nextMask := g.temporaries(1, 2)
	return func(place int) func(asm.Vec, int) {
		top, mask := place == 32/c.bits-1, nextMask()
		if !top {
			g.Constant(mask, (1<<c.bits-1)<<(place*c.bits))
		}
		return func(d asm.Vec, j int) {
			if top {
				g.integers().ShiftRight(d, words[j], 32-c.bits)
			} else {
				g.Apply(asm.And, d, words[j], mask)
			}
			g.Apply(asm.ToFloat, d, d)
		}
	}
}

func (g *generator) codebookConverter(c blockFormat, words []asm.Vec) converter {
	table := g.take(c.codebook.TableVectors())
	g.Set(blockQuantised, g.p("codebook"))
	c.codebook.LoadTable(table, asm.Address{Base: blockQuantised})
	return func(place int) func(asm.Vec, int) {
		return func(d asm.Vec, j int) { c.codebook.LookUp(d, words[j], place*c.bits, table) }
	}
}

// blockGEMV keeps two sums for each vector within a block, to hide the latency of a multiply-add.
func (g *generator) blockGEMV(c blockFormat) {
	totals, sums := g.take(g.gemmTile.vectors), g.tile(2, g.gemmTile.vectors)
	nextFactor, nextSpare := g.temporaries(1, 2), g.temporaries(2, 4)
	for _, v := range totals {
		g.Constant(v, 0)
	}
	g.Set(blockIn, g.p("in"))
	g.Set(blockSums, g.p("sums"))
	g.eachBlock(c, func() {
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
		if place == 32/c.bits-1 {
			g.Add(blockIn, 4*32/c.bits)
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

func (g *generator) dequantise(c blockFormat) {
	scales, zeroPoints := g.take(g.gemmTile.vectors), g.take(g.gemmTile.vectors)
	nextFactor, nextWeight := g.temporaries(1, 2), g.temporaries(1, 6)
	g.eachBlock(c, func() {
		for j := range scales {
			g.Load(scales[j], asm.Address{Base: blockScales, Offset: j * g.size()})
			g.Load(zeroPoints[j], asm.Address{Base: blockZeroPoints, Offset: j * g.size()})
		}
	}, func(place int, convert func(asm.Vec, int)) {
		factor := nextFactor()
		if c.codebook == nil {
			g.Constant(factor, math.Float32bits(float32(math.Ldexp(1, -place*c.bits%(32-c.bits)))))
		}
		for j := range scales {
			v := nextWeight()
			convert(v, j)
			if c.codebook == nil {
				g.Apply(asm.Mul, v, v, factor)
			}
			g.Apply(asm.Sub, v, v, zeroPoints[j])
			g.Apply(asm.Mul, v, v, scales[j])
			g.Store(asm.Address{Base: blockOut, Offset: j * g.size()}, v)
		}
		g.Add(blockOut, g.p("pitch"))
	}, func() {})
}
