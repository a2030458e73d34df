package main

// This file has the loops of the int8 kernels for NEON, in 64 and in 32 bits.

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// A neonByteMachine is the integerMachine of a NEON target. Its dot and sumRows also move gemmK and gemmPanel past what they
// read. A size is in bytes, and a power of 2.
type neonByteMachine interface {
	integerMachine

	// alongRows runs body, in which dot and sumRows read the rows in order from gemmK on.
	alongRows(rows int, body func())
	// sumRows is dot for one column of zeros and ones. It spreads the sum of each row over the lanes of a vector.
	sumRows(sums, spare []vec, size int)
	// addLanes leaves the sum of the int32 in the first lane.
	addLanes(v vec)

	// jumpIfClear tests the bit of a number, which is an int or one of go_asm.h's constants.
	jumpIfClear(r reg, bit any, to string)
	loadPart(d vec, a address, size int)
	// loadVectors loads consecutive registers.
	loadVectors(vs []vec, from reg)
	// loadRow and storeRow move the first bytes of a vector, and splatRow loads an int32 into every lane. All three then
	// add the pitch to the address. A loadRow of under 8 bytes leaves the others as they are.
	loadRow(d vec, size int, from, pitch reg)
	storeRow(s vec, size int, to, pitch reg)
	splatRow(d vec, from, pitch reg)

	// rotate brings a byte of a vector to the front, and those before it to the back.
	rotate(v vec, bytes int)
	// applyToBytes combines the first 8 or 16 unsigned bytes of d with those of s, by opMax, opMin or opXor.
	applyToBytes(op opcode, d, s vec, size int)
	// subtractProduct takes a · b from d, in int32.
	subtractProduct(d, a, b vec)
	// prepareRounding fills the register that the next two need. They round to the nearest, or to even.
	prepareRounding(helper vec)
	// round takes and gives float32 from 0 to 255.
	round(ds, ss []vec, helper vec)
	// roundToInt is exact from 0 to 255. Beyond that it keeps the side, and it takes a NaN as below.
	roundToInt(vs []vec, helper vec)
	// narrow saturates the int32 of each row to unsigned bytes, in the first register of the row.
	narrow(t tile)
	// widen fills a row of int32 from unsigned bytes, which may be in its last register.
	widen(row []vec, bytes vec)
}

func (g *generator) isNEON() bool {
	_, is := g.integers().(neonByteMachine)
	return is
}

func (g *generator) bytes() neonByteMachine { return g.integers().(neonByteMachine) }

// ifBit runs body if a bit of a register is set.
func (g *generator) ifBit(r reg, bit any, body func()) {
	end := g.listing.name("skip")
	g.bytes().jumpIfClear(r, bit, end)
	body()
	g.label(end)
}

// log2 is for powers of 2.
func log2(n int) int { return bits.TrailingZeros(uint(n)) }

// isForBigCores reports whether in-order cores have a kernel of their own for a tile. Those load 8 bytes in a cycle and wait
// for them, so that copying a register is quicker than loading it. The others load beside their arithmetic.
func (g *generator) isForBigCores(t tile) bool {
	return g.pipelines != nil && g.pipeline == outOfOrder && g.isLargest(t)
}

// loadInt32Bias is loadBias, by the way that suits the core.
func (g *generator) loadInt32Bias(sums tile) {
	if !g.isNEON() {
		g.loadBias(sums)
		return
	}
	g.set(gemmK, g.p("bias"))
	for i, row := range sums {
		if i == 0 || g.pipeline == outOfOrder {
			g.bytes().loadVectors(row, gemmK)
		} else {
			g.moveVectors(row, sums[0])
		}
	}
}

func (g *generator) moveVectors(ds, ss []vec) {
	for i, d := range ds {
		g.apply(opMove, d, ss[i])
	}
}

// eachTurn runs turn along the rows for one tap: in a loop for whole vectors of them, and then once for each bit of the
// bytes that are left, down to the least. Layers of 8-bit models are often so shallow that those are a third of the depth.
func (g *generator) eachTurn(rows, least int, turn func(size int)) {
	g.bytes().alongRows(rows, func() {
		g.set(gemmEnd, g.p("unrolled"))
		g.add(gemmEnd, gemmK)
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

func (g *generator) multiplyOnNEON(sums tile, spare []vec) {
	m, kr := g.bytes(), g.int8.kr
	if n, is64Bit := m.(neonIntegers); is64Bit {
		n.loadsPairs = g.isForBigCores(sums)
		m = n
	}
	most := gemmUnroll
	if kr == 1 {
		most /= 2 // that fills a register, once it is widened
	}
	turn := func(size int) {
		if size == gemmUnroll {
			for offset := 0; offset < len(sums[0])*g.lanes*kr; offset += cacheLine {
				g.prefetch(address{base: gemmAhead, offset: offset}, toL2)
			}
			g.add(gemmAhead, gemmAheadStep)
		}
		for ; size > 0; size -= most {
			m.dot(sums, spare, min(size, most)/kr)
		}
	}

	depth := func() { g.eachTurn(len(sums), kr, turn) }
	if g.pipeline == cortexA55 {
		depth = func() {
			dual := *g
			dual.machine = signedDots{g.machine.(neon)}
			dual.dualIssueLoop(laneProduct{sums: sums, spare: spare, aStep: kr, before: func(int, func()) {}, flipsSigns: true})
			g.lastTurns(kr, turn)
		}
	}

	if g.target.name == "i8mm" {
		g.inPairsOfRows(sums, spare, func() { g.eachTap(depth) })
		return
	}
	g.loadInt32Bias(sums)
	g.eachTap(depth)
}

// inPairsOfRows runs body with two columns of two rows in each register, as I8MM has them. Sorting those back into rows
// moves each row to the registers of the one before, and the first to the last of the spare ones.
func (g *generator) inPairsOfRows(sums tile, spare []vec, body func()) {
	vectors := len(sums[0])
	unzip := func(upper, lower, first, second []vec) {
		for half, ds := range [][]vec{upper, lower} {
			for j, d := range ds {
				g.encode("zip%d v%d.2d, v%d.2d, v%d.2d", 1+half, d, first[j], second[j])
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
		g.set(gemmK, g.p("bias"))
		g.constant(sums[0], 0)
		m.loadPart(sums[0], address{base: gemmK}, 4)
		for _, sum := range sums[1:] {
			g.apply(opMove, sum, sums[0])
		}

		g.eachTap(func() {
			g.eachTurn(rows, g.int8.kr, func(size int) { m.sumRows(sums, spare, size) })
		})

		for _, sum := range sums {
			m.addLanes(sum)
		}
		g.storeRows(sums, 4)
	})
}

// tapGroup is the taps that one dot product sums.
const tapGroup = 4

// depthwiseByDot takes the taps four at a time, and those that are left one by one. On a Cortex-A76 a widening multiply-add
// has one of the two vector pipes, and these instructions have both.
func (g *generator) depthwiseByDot(sums tile, spare []vec) {
	unusedRow := gemmFirstRow + reg(g.gemmTile.rows)
	taps := []reg{gemmK, gemmAheadStep, unusedRow, unusedRow + 1}
	g.loadInt32Bias(sums)
	g.set(gemmPanel, g.p("weights"))
	g.set(gemmTap, g.p("taps"))

	g.set(gemmEnd, g.p("tapsEnd"))
	g.add(gemmEnd, -(tapGroup-1)*g.pointerSize)
	g.below("group", gemmTap, gemmEnd, func() {
		for i := 0; i < tapGroup; i += 2 {
			g.encode("ldp x%d, x%d, [x%d], #16", taps[i], taps[i+1], gemmTap)
		}
		g.integers().(neonIntegers).dotChannels(sums, spare, taps)
	})

	g.add(gemmEnd, (tapGroup-1)*g.pointerSize)
	g.below("tap", gemmTap, gemmEnd, func() {
		g.fetch(gemmK, 0, address{base: gemmTap})
		g.depthwiseTap(sums, spare)
		g.add(gemmTap, g.pointerSize)
	})
}

// maxPoolOnNEON compares bytes, in the last register of each row, and widens only the largest.
func (g *generator) maxPoolOnNEON(largest tile, spare []vec) {
	m, vectors := g.bytes(), len(largest[0])
	last, size := vectors-1, vectors*g.lanes
	for _, row := range largest {
		g.constant(row[last], 0)
	}
	g.eachTap(func() {
		for i, row := range largest {
			m.loadPart(row[0], address{base: gemmFirstRow + reg(i), index: gemmK}, size)
		}
		for _, row := range largest {
			m.applyToBytes(opMax, row[last], row[0], size)
		}
	})

	bias := spare[:vectors]
	g.loadInt32Bias(tile{bias})
	for _, row := range largest {
		m.widen(row, row[last])
		for j, v := range row {
			g.apply(opMaxInt, v, v, bias[j])
		}
	}
}
