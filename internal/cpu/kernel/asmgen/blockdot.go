package main

// This file has the kernels that multiply blocks of int8 by block-quantised weights, and the one that makes those blocks
// from float32. matrix/blockdot.go describes the layout of both operands.

import (
	"fmt"
	"math"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The general registers of a block-wise dot product.
const (
	dotIn asm.Reg = iota + 1
	dotWeights
	dotStepsLeft // outside the loop over blocks it is spare, as dotBlocksLeft is
	dotBlocksLeft
	dotSteps
	dotHasZeroPoints
	dotHasHalfScales
)

func (g *generator) blockMachine(setup asm.BlockSetup) asm.BlockMachine {
	if g.base != "" {
		setup.Extension = g.name
	}
	return asm.NewBlockMachine(g.Machine, setup)
}

func (g *generator) blockDotFamily() (descriptors string) {
	quantiser := g.kernel("quantise_blocks", "quantiseArgs", g.quantiseBlocks)
	kr := 4 * g.blockMachine(asm.BlockSetup{}).RowsPerVector()
	_, readsHalves := g.Machine.(asm.StoredHalvesMachine)
	for _, bits := range []int{4, 8} {
		var tiles []string
		for rows := 1; rows <= g.dotTile.rows; rows++ {
			name := fmt.Sprintf("dot_block%d_%dx%d", bits, rows, g.columns(g.dotTile.vectors))
			tiles = append(tiles, g.kernel(name, "dotArgs", func() { g.blockDot(bits, rows) }))
		}

		b := fmt.Sprint("U", bits)
		if bits == 8 && g.isNEON() {
			b = "I8"
		}
		descriptors += g.descriptor(fmt.Sprint("BlockDotInt", bits), fmt.Sprintf(
			"A: I8, B: %s, C: F32, ReadsHalfScales: %t,\nMR: %d, NR: %d, RowStep: 1, ColumnStep: %[4]d, KR: %d,\n"+
				"dotTiles: []func(*dotArgs){\n%s,\n},\nquantiseBlocks: %s,\n",
			b, readsHalves, g.dotTile.rows, g.columns(g.dotTile.vectors), kr, strings.Join(tiles, ",\n"), quantiser))
	}
	return descriptors
}

// A dotKernel writes the product of one tile of rows with a run of panels.
type dotKernel struct {
	*generator
	blocks     asm.BlockMachine
	bits, rows int
	sums       tile // of one block, in int32
	totals     tile // of the blocks so far, in float32
	spare      []asm.Vec
}

func (g *generator) blockDot(bits, rows int) {
	m := g.blockMachine(asm.BlockSetup{Bits: bits, Rows: rows, In: dotIn, Weights: dotWeights})
	height, width := (rows-1)/m.RowsPerVector()+1, g.dotTile.vectors*m.RowsPerVector()
	k := dotKernel{generator: g, blocks: m, bits: bits, rows: rows, sums: g.tile(height, width), totals: g.tile(height, width)}
	k.spare = m.LoadConstants(append(g.take(len(g.free)), g.tailMask...))

	g.Set(dotWeights, g.p("weights"))
	g.Set(dotSteps, g.p("steps"))
	g.Set(dotHasZeroPoints, g.p("hasZeroPoints"))
	g.Set(dotHasHalfScales, g.p("hasHalfScales"))
	g.countdown(dotStepsLeft, "panels", func() {
		k.startTotals()
		g.Set(dotIn, g.p("in"))
		g.Set(dotBlocksLeft, g.p("blocks"))
		g.repeat("block", dotBlocksLeft, asm.Unequal, 0, func() {
			k.startSums()
			k.multiplyBlock()
			k.scaleSums()
			g.Add(dotBlocksLeft, -1)
		})
		g.epilogue(m.ByRows(k.totals, k.sums), 0, dotStepsLeft, dotBlocksLeft, k.spare, false)
		g.nextTile(dotStepsLeft)
	})
}

// loadColumns loads a value for each column of the panel, as the accumulators want them.
func (k dotKernel) loadColumns(vs []asm.Vec, from asm.Reg, load func([]asm.Vec, asm.Address)) {
	load(vs[:k.dotTile.vectors], asm.Address{Base: from})
	k.blocks.SpreadColumns(vs)
}

func (k dotKernel) loadZeroPoints(vs []asm.Vec, a asm.Address) {
	for _, v := range vs {
		k.blocks.LoadZeroPoints(v, a)
		a.Offset += k.lanes
	}
}

// loadRows loads the activations' 32-bit values for one row of accumulators.
func (k dotKernel) loadRows(d asm.Vec, i int) {
	first := i * k.blocks.RowsPerVector()
	k.blocks.SpreadRows(d, asm.Address{Base: dotIn, Offset: 4 * first}, min(k.blocks.RowsPerVector(), k.rows-first))
}

// The distances in bytes at which a tile of few rows prefetches its weights, since it goes at the speed of memory. L2 can wait
// for several times as many lines as L1 can. On Emerald Rapids a core gets about a fifth more that way.
const dotAheadToL2, dotAheadToL1 = 8192, 1024

// passWeights moves past so many bytes for each column, and prefetches as many. The largest tile mostly finds them in L2,
// and 32-bit NEON has one kind of prefetch.
func (k dotKernel) passWeights(size int) {
	bytes := size * k.columns(k.dotTile.vectors)
	for offset := 0; offset < bytes; offset += cacheLine {
		prefetch := func(ahead int, to asm.CacheLevel) {
			k.Prefetch(asm.Address{Base: dotWeights, Offset: offset + ahead}, to)
		}
		if k.rows == k.dotTile.rows || k.arch == "arm" {
			prefetch(blockAhead, asm.ToL1)
			continue
		}
		prefetch(dotAheadToL2, asm.ToL2)
		prefetch(dotAheadToL1, asm.ToL1)
	}
	k.Add(dotWeights, bytes)
}

func (k dotKernel) startTotals() {
	k.Set(dotStepsLeft, k.p("bias"))
	for _, row := range k.totals {
		k.loadColumns(row, dotStepsLeft, k.loadVectors)
	}
	k.advance(dotStepsLeft, "bias", k.dotTile.vectors*k.size())
}

// startSums starts from what the weights' zero points take away.
func (k dotKernel) startSums() {
	k.either("started", dotHasZeroPoints, func() {
		zeroPoints := k.spare[:len(k.sums[0])]
		k.loadColumns(zeroPoints, dotWeights, k.loadZeroPoints)
		k.passWeights(1)
		for i, row := range k.sums {
			negatedSums := row[len(row)-1]
			k.loadRows(negatedSums, i)
			for j, sum := range row {
				k.blocks.MultiplyShorts(sum, zeroPoints[j], negatedSums)
			}
		}
	}, func() {
		for i, row := range k.sums {
			k.loadRows(row[0], i)
		}
		for _, row := range k.sums {
			for _, sum := range row[1:] {
				k.Apply(asm.Move, sum, row[0])
			}
		}
	})
	k.Add(dotIn, 4*k.rows)
}

func (k dotKernel) multiplyBlock() {
	k.Set(dotStepsLeft, dotSteps)
	k.repeat("step", dotStepsLeft, asm.Unequal, 0, func() {
		k.blocks.Dot(k.sums, k.spare)
		k.passWeights(asm.DotStep * k.bits / 8)
		k.Add(dotIn, asm.DotStep*k.rows)
		k.Add(dotStepsLeft, -1)
	})
}

// scaleSums adds the sums to the totals, times the scales of both operands. It does each operation for all the
// accumulators before the next, so that a core which runs in order does not wait.
func (k dotKernel) scaleSums() {
	width := len(k.sums[0])
	columnScales, rowScales := k.spare[:width], k.spare[width:]
	loadScales := func(size int, load func([]asm.Vec, asm.Address)) func() {
		return func() {
			k.loadColumns(columnScales, dotWeights, load)
			k.passWeights(size)
		}
	}
	if m, readsHalves := k.Machine.(asm.StoredHalvesMachine); readsHalves {
		k.either("loaded", dotHasHalfScales, loadScales(2, m.LoadHalves), loadScales(4, k.loadVectors))
	} else {
		loadScales(4, k.loadVectors)()
	}

	for _, row := range k.sums {
		for _, sum := range row {
			k.Apply(asm.ToFloat, sum, sum)
		}
	}
	for i, row := range k.sums {
		rowScale := rowScales[i%len(rowScales)]
		k.loadRows(rowScale, i)
		for _, sum := range row {
			k.Apply(asm.Mul, sum, sum, rowScale)
		}
	}
	for i, row := range k.totals {
		for j, total := range row {
			k.Apply(asm.MulAdd, total, k.sums[i][j], columnScales[j], total)
		}
	}
	k.Add(dotIn, 4*k.rows)
}

// The general registers of the kernel that quantises.
const (
	quantiseIn asm.Reg = iota + 1
	quantiseScan
	quantiseEnd // of the block
	quantiseValues
	quantiseRunStep
	quantiseSums
	quantiseScales
	quantiseBlocksLeft
)

// quantiseBlocks goes over each block twice: for its largest magnitude, and then to round it.
func (g *generator) quantiseBlocks() {
	m := g.blockMachine(asm.BlockSetup{})
	values, registers := g.take(asm.DotStep/g.lanes), g.take(3)
	largest, sum, spare := registers[0], registers[1], registers[2]
	constant := func(bits uint32) asm.Vec {
		v := g.take(1)[0]
		g.Constant(v, bits)
		return v
	}
	magnitude, limit, perLevel := constant(math.MaxInt32), constant(math.Float32bits(127)), constant(math.Float32bits(1./127))
	least, factor := g.argument("least").held[0], g.argument("sumFactor").held[0]
	round := func(v asm.Vec) { g.Apply(asm.ToInt, v, v) }
	if g.basicFloat {
		offset := constant(math.Float32bits(asm.RoundingOffset))
		round = func(v asm.Vec) {
			g.Apply(asm.Add, v, v, offset)
			g.Apply(asm.SubInt, v, v, offset)
		}
	}
	eachStep := func(stem string, from asm.Reg, body func()) {
		g.repeat(stem, from, asm.Less, quantiseEnd, func() {
			g.loadVectors(values, asm.Address{Base: from})
			g.Add(from, 4*asm.DotStep)
			body()
		})
	}

	g.Set(quantiseIn, g.p("in"))
	g.Set(quantiseValues, g.p("values"))
	g.Set(quantiseRunStep, g.p("runStep"))
	g.Set(quantiseSums, g.p("sums"))
	g.Set(quantiseScales, g.p("scales"))
	g.Set(quantiseBlocksLeft, g.p("blocks"))
	g.repeat("block", quantiseBlocksLeft, asm.Unequal, 0, func() {
		g.Set(quantiseScan, quantiseIn)
		g.Set(quantiseEnd, quantiseIn)
		g.Add(quantiseEnd, g.p("inStep"))

		// As integers, magnitudes keep their order, and a NaN is the largest.
		g.Apply(asm.Move, largest, least)
		eachStep("scan", quantiseScan, func() {
			for _, v := range values {
				g.Apply(asm.And, v, v, magnitude)
				g.Apply(asm.MaxInt, largest, largest, v)
			}
		})
		g.ReduceLanes(asm.MaxInt, largest, spare)
		g.Apply(asm.Sub, spare, largest, largest) // which makes the scale of an infinity NaN
		g.Apply(asm.MulAdd, spare, largest, perLevel, spare)
		g.StoreOne(asm.Address{Base: quantiseScales}, spare)

		g.Apply(asm.Div, spare, limit, largest)
		g.Constant(sum, 0)
		eachStep("round", quantiseIn, func() {
			for _, v := range values {
				g.Apply(asm.Mul, v, v, spare)
				round(v)
				g.Apply(asm.SubInt, sum, sum, v)
			}
			m.StoreRuns(values, quantiseValues, quantiseRunStep)
		})
		g.Apply(asm.ToFloat, sum, sum)
		g.ReduceLanes(asm.Add, sum, spare)
		round(sum)
		g.Apply(asm.MulInt, sum, sum, factor)
		g.StoreOne(asm.Address{Base: quantiseSums}, sum)

		g.Add(quantiseValues, quantiseRunStep) // past these scales and the next sums
		g.Add(quantiseSums, g.p("outStep"))
		g.Add(quantiseScales, g.p("outStep"))
		g.Add(quantiseBlocksLeft, -1)
	})
}
