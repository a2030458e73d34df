package main

// This file has the loops of the int8 kernels for NEON, in 64 and in 32 bits.

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) isNEON() bool {
	_, is := g.integers().(asm.NEONByteMachine)
	return is
}

func (g *generator) bytes() asm.NEONByteMachine { return g.integers().(asm.NEONByteMachine) }

// ifBit runs body if a bit of a register is set.
func (g *generator) ifBit(r asm.Reg, bit any, body func()) {
	end := g.NewLabel("skip")
	g.bytes().JumpIfClear(r, bit, end)
	body()
	g.Label(end)
}

// log2 is for powers of 2.
func log2(n int) int { return bits.TrailingZeros(uint(n)) }

// isForBigCores reports whether in-order cores have a kernel of their own for a tile. Those load 8 bytes in a cycle and
// wait for them, so that copying a register is quicker than loading it. The others load beside their arithmetic.
func (g *generator) isForBigCores(t tile) bool {
	return g.pipelines != nil && g.pipeline == outOfOrder && g.isLargest(t)
}

// loadInt32Bias is loadBias, by the way that suits the core.
func (g *generator) loadInt32Bias(sums tile) {
	if !g.isNEON() {
		g.loadBias(sums)
		return
	}
	g.Set(gemmK, g.p("bias"))
	for i, row := range sums {
		if i == 0 || g.pipeline == outOfOrder {
			g.bytes().LoadVectors(row, gemmK)
		} else {
			g.moveVectors(row, sums[0])
		}
	}
}

func (g *generator) moveVectors(ds, ss []asm.Vec) {
	for i, d := range ds {
		g.Apply(asm.Move, d, ss[i])
	}
}

// eachTurn runs turn along the rows for one tap: in a loop for whole vectors of them, and then once for each bit of the
// bytes that are left, down to the least. Layers of 8-bit models are often so shallow that those are a third of the depth.
func (g *generator) eachTurn(rows, least int, turn func(size int)) {
	g.bytes().AlongRows(rows, func() {
		g.Set(gemmEnd, g.p("unrolled"))
		g.Add(gemmEnd, gemmK)
		g.below("depth", gemmK, gemmEnd, func() { turn(gemmUnroll) })
		g.lastTurns(least, turn)
	})
}

func (g *generator) lastTurns(least int, turn func(size int)) {
	g.when(gemmEnd, "rest", func() {
		for size := gemmUnroll / 2; size >= least; size /= 2 {
			g.ifBit(gemmEnd, log2(size), func() { turn(size) })
		}
	})
}

func (g *generator) multiplyOnNEON(sums tile, spare []asm.Vec) {
	m, kr := g.bytes(), g.int8.kr
	if n, is64Bit := m.(asm.NEONIntegers); is64Bit {
		n.LoadsPairs = g.isForBigCores(sums)
		m = n
	}
	most := gemmUnroll
	if kr == 1 {
		most /= 2 // that fills a register, once it is widened
	}
	turn := func(size int) {
		if size == gemmUnroll {
			g.prefetchNextPanel(len(sums[0]) * g.lanes * kr)
		}
		for ; size > 0; size -= most {
			m.Dot(sums, spare, min(size, most)/kr)
		}
	}

	depth := func() { g.eachTurn(len(sums), kr, turn) }
	if g.pipeline == cortexA55 {
		depth = func() {
			dual := *g
			dual.Machine = m.(asm.NEONIntegers).WithSignedDots()
			dual.dualIssueLoop(laneProduct{
				sums: sums, spare: spare, aStep: kr, before: func(int, func()) {}, flipsSigns: true,
			})
			g.lastTurns(kr, turn)
		}
	}

	if g.name == "i8mm" || g.name == "bf16" {
		g.inPairsOfRows(sums, spare, func() { g.eachTap(depth) })
		return
	}
	g.loadInt32Bias(sums)
	g.eachTap(depth)
}

// inPairsOfRows runs body with two columns of two rows in each register, as I8MM has them. Sorting those back into rows
// moves each row to the registers of the one before, and the first to the last of the spare ones.
func (g *generator) inPairsOfRows(sums tile, spare []asm.Vec, body func()) {
	vectors := len(sums[0])
	unzip := func(upper, lower, first, second []asm.Vec) {
		for half, ds := range [][]asm.Vec{upper, lower} {
			for j, d := range ds {
				g.Encode("zip%d v%d.2d, v%d.2d, v%d.2d", 1+half, d, first[j], second[j])
			}
		}
	}

	bias := spare[:vectors]
	g.loadInt32Bias(tile{bias})
	for i := 0; i < len(sums); i += 2 {
		unzip(sums[i], sums[i+1], bias, bias)
	}

	body()

	last := spare[len(spare)-vectors:]
	free := slices.Clone(last)
	for i := 0; i < len(sums); i += 2 {
		unzip(free, sums[i], sums[i], sums[i+1])
		sums[i], sums[i+1], free = free, sums[i], sums[i+1]
	}
	copy(last, free)
}

// rowSumsField writes the kernels that sum the rows of A, and returns the field of a descriptor that has theirs.
func (g *generator) rowSumsField() string {
	var tiles strings.Builder
	for rows := 2; rows <= g.gemmTile.rows; rows += 2 {
		fmt.Fprintf(&tiles, "{%s}, ", g.kernel(fmt.Sprint("row_sums_", rows), "tileArgs", func() { g.sumRows(rows) }))
	}
	fields := fmt.Sprintf("A: U8, B: I8, C: I32,\nMR: %d, NR: 1, RowStep: 2, ColumnStep: 1, KR: %d, unroll: %d,\n"+
		"tiles: [][]func(*tileArgs){%s},\n", g.gemmTile.rows, g.int8.kr, gemmUnroll, &tiles)
	return "rowSums: &Kernel" + g.descriptor("Int8", fields)
}

func (g *generator) sumRows(rows int) {
	m, sums := g.bytes(), g.take(rows)
	spare := g.take(len(g.free))
	g.eachTile(rows, func() {
		g.Set(gemmK, g.p("bias"))
		g.Constant(sums[0], 0)
		m.LoadPart(sums[0], asm.Address{Base: gemmK}, 4)
		for _, sum := range sums[1:] {
			g.Apply(asm.Move, sum, sums[0])
		}

		g.eachTap(func() {
			g.eachTurn(rows, g.int8.kr, func(size int) { m.SumRows(sums, spare, size) })
		})

		for _, sum := range sums {
			m.AddLanes(sum)
		}
		g.storeRows(sums, 4)
	})
}

// tapGroup is the taps that one dot product sums.
const tapGroup = 4

// depthwiseByDot takes the taps four at a time, and those that are left one by one. On a Cortex-A76 a widening multiply-add
// has one of the two vector pipes, and these instructions have both.
func (g *generator) depthwiseByDot(sums tile, spare []asm.Vec) {
	unusedRow := gemmFirstRow + asm.Reg(g.gemmTile.rows)
	taps := []asm.Reg{gemmK, gemmAheadStep, unusedRow, unusedRow + 1}
	g.loadInt32Bias(sums)
	g.Set(gemmPanel, g.p("weights"))
	g.Set(gemmTap, g.p("taps"))

	g.Set(gemmEnd, g.p("tapsEnd"))
	g.Add(gemmEnd, -(tapGroup-1)*g.pointerSize)
	g.below("group", gemmTap, gemmEnd, func() {
		for i := 0; i < tapGroup; i += 2 {
			g.Encode("ldp x%d, x%d, [x%d], #16", taps[i], taps[i+1], gemmTap)
		}
		g.integers().(asm.NEONIntegers).DotChannels(sums, spare, taps)
	})

	g.Add(gemmEnd, (tapGroup-1)*g.pointerSize)
	g.below("tap", gemmTap, gemmEnd, func() {
		g.Fetch(gemmK, 0, asm.Address{Base: gemmTap})
		g.depthwiseTap(sums, spare)
		g.Add(gemmTap, g.pointerSize)
	})
}

// maxPoolOnNEON compares bytes, in the last register of each row, and widens only the largest.
func (g *generator) maxPoolOnNEON(largest tile, spare []asm.Vec) {
	m, vectors := g.bytes(), len(largest[0])
	last, size := vectors-1, vectors*g.lanes
	for _, row := range largest {
		g.Constant(row[last], 0)
	}
	g.eachTap(func() {
		for i, row := range largest {
			m.LoadPart(row[0], rowOfA(i, 0), size)
		}
		for _, row := range largest {
			m.ApplyToBytes(asm.Max, row[last], row[0], size)
		}
	})

	bias := spare[:vectors]
	g.loadInt32Bias(tile{bias})
	for _, row := range largest {
		m.Widen(row, row[last])
		for j, v := range row {
			g.Apply(asm.MaxInt, v, v, bias[j])
		}
	}
}
