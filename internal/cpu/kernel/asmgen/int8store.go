package main

// This file has the epilogue of NEON's int8 kernels, which makes either of matrix's outputs that are bytes in registers.
// Each stage is done for the whole tile before the next, so that no instruction waits for the one before it.

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The general registers of that epilogue, which the loops no longer need.
const (
	storeAt     = gemmK
	storePitch  = gemmEnd
	storeStages = gemmPanel
	storeTail   = gemmTap
	storeFirst  = gemmFirstRow // where the first row is
)

// storeOnNEON is storeInt32 with all the stages that the argument may ask for.
func (g *generator) storeOnNEON(sums tile, spare []asm.Vec) {
	m, done := g.bytes(), g.NewLabel("stored")
	g.Set(storeAt, g.p("scale"))
	g.unless(storeAt, asm.Unequal, 0, func() {
		g.storeAccumulators(sums)
		g.Jump(done)
	})

	g.Set(storeStages, g.p("stages"))
	g.ifBit(storeStages, "const_stageZeroPoints", func() { g.subtractZeroPoints(sums, spare) })
	if g.isForBigCores(sums) {
		g.scaleRows(sums, spare)
	} else {
		g.scaleColumns(sums, spare)
	}
	g.ifBit(storeStages, "const_stageSum", func() {
		g.rescale(slices.Concat(sums...), spare)
		g.ifBit(storeStages, "const_stageResidual", func() { g.addResidual(sums, spare) })
	})

	m.PrepareRounding(spare[0])
	m.RoundToInt(slices.Concat(sums...), spare[0])
	m.Narrow(sums)
	g.storeByteRows(sums, spare)
	g.Label(done)
}

func (g *generator) subtractZeroPoints(sums tile, spare []asm.Vec) {
	m, vectors := g.bytes(), len(sums[0])
	zeroPoints, rowSums := spare[:vectors], spare[vectors:][:2]
	g.Set(storeFirst, g.p("zeroPoints"))
	m.LoadVectors(zeroPoints, storeFirst)

	g.Set(storeFirst, g.p("rowSums"))
	g.Set(storePitch, g.p("rowSumsPitch"))
	m.SplatRow(rowSums[0], storeFirst, storePitch)
	for i, row := range sums {
		if i+1 < len(sums) {
			m.SplatRow(rowSums[(i+1)%2], storeFirst, storePitch)
		}
		for j, v := range row {
			m.SubtractProduct(v, zeroPoints[j], rowSums[i%2])
		}
	}
	g.Save(g.p("rowSums"), storeFirst)
}

// scaleColumns gives what matrix.Dequantised describes, for as many columns at once as the registers allow. It finds
// storeAt at the scales.
func (g *generator) scaleColumns(sums tile, spare []asm.Vec) {
	rows, vectors := len(sums), len(sums[0])
	atOnce := min(len(spare)/(2+rows), 2)
	scales, shifts, floats := spare[:atOnce], spare[atOnce:][:atOnce], spare[2*atOnce:]
	g.Set(storePitch, g.p("shift"))
	for first := 0; first < vectors; first += atOnce {
		each := func(stage func(j int, sum, float asm.Vec)) {
			for n := range atOnce * rows {
				stage(n/rows, sums[n%rows][first+n/rows], floats[n])
			}
		}
		for j := range atOnce {
			g.Load(shifts[j], asm.Address{Base: storePitch, Offset: (first + j) * g.size()})
			g.Load(scales[j], asm.Address{Base: storeAt, Offset: (first + j) * g.size()})
		}
		each(func(_ int, sum, float asm.Vec) { g.Apply(asm.ToFloat, float, sum) })
		each(func(j int, sum, _ asm.Vec) { g.Apply(asm.Move, sum, shifts[j]) })
		each(func(j int, sum, float asm.Vec) { g.Apply(asm.MulAdd, sum, float, scales[j], sum) })
	}
}

// scaleRows is scaleColumns with each row's copy of the shifts loaded, which spares the vector pipes a move.
func (g *generator) scaleRows(sums tile, spare []asm.Vec) {
	m, vectors := g.bytes(), len(sums[0])
	scales, floats := spare[:vectors], spare[vectors:]
	m.LoadVectors(scales, storeAt)
	g.Set(storePitch, g.p("shift"))
	for _, row := range sums {
		for j, sum := range row {
			g.Apply(asm.ToFloat, floats[j], sum)
		}
		m.LoadVectors(row, storePitch)
		for j, sum := range row {
			g.Apply(asm.MulAdd, sum, floats[j], scales[j], sum)
		}
	}
}

// rescale clamps and rounds values, and applies the scale and the shift of a matrix.QuantisedAdd.
func (g *generator) rescale(values, spare []asm.Vec) {
	g.Splat(spare[0], g.p("low"))
	g.Splat(spare[1], g.p("high"))
	for _, v := range values {
		g.Apply(asm.Max, v, spare[0], v)
	}
	for _, v := range values {
		g.Apply(asm.Min, v, spare[1], v)
	}

	scale, shift, helper, rounded := spare[0], spare[1], spare[2], spare[3:7]
	g.Splat(scale, g.p("sumScale"))
	g.Splat(shift, g.p("sumShift"))
	g.bytes().PrepareRounding(helper)
	for group := range slices.Chunk(values, len(rounded)) {
		g.bytes().Round(rounded, group, helper)
		for _, v := range group {
			g.Apply(asm.Move, v, shift)
		}
		for i, v := range group {
			g.Apply(asm.MulAdd, v, rounded[i], scale, v)
		}
	}
}

// addResidual takes two rows at a time, since the registers hold no more.
func (g *generator) addResidual(sums tile, spare []asm.Vec) {
	m, vectors := g.bytes(), len(sums[0])
	scale, bytes, floats := spare[0], spare[1:3], spare[3:][:vectors]
	g.Splat(scale, g.p("residualScale"))
	g.Set(storeFirst, g.p("residual"))
	g.Set(storePitch, g.p("residualPitch"))
	g.Set(storeTail, g.p("tail"))
	for pair := range slices.Chunk(sums, len(bytes)) {
		g.loadByteRows(bytes, vectors*g.lanes)
		for i, row := range pair {
			m.Widen(floats, bytes[i])
			for _, v := range floats {
				g.Apply(asm.ToFloat, v, v)
			}
			for j, v := range row {
				g.Apply(asm.MulAdd, v, floats[j], scale, v)
			}
		}
	}
	g.Save(g.p("residual"), storeFirst)
}

// halfRow is the bytes by which a tile grows. A tail is a part of the last so many.
const halfRow = 8

// loadByteRows loads rows from storeFirst on, and moves that past them. It gathers a row with a tail from its end, in parts
// that each push those before them back.
func (g *generator) loadByteRows(rows []asm.Vec, size int) {
	m, done := g.bytes(), g.NewLabel("loaded")
	loadAll := func(size int, from asm.Reg) {
		for _, v := range rows {
			m.LoadRow(v, size, from, storePitch)
		}
	}
	g.unless(storeTail, asm.Unequal, 0, func() {
		loadAll(size, storeFirst)
		g.Jump(done)
	})

	prepend := func(part int) {
		for _, v := range rows {
			m.Rotate(v, g.size()-part)
		}
		g.Add(storeFirst, -part)
		g.Set(storeAt, storeFirst)
		loadAll(part, storeAt)
	}
	g.Add(storeFirst, storeTail)
	g.Add(storeFirst, size-halfRow)
	for part := 1; part < halfRow; part *= 2 {
		g.ifBit(storeTail, log2(part), func() { prepend(part) })
	}
	for range (size - halfRow) / 4 {
		prepend(4)
	}
	for range rows {
		g.Add(storeFirst, storePitch)
	}
	g.Label(done)
}

// storeByteRows clamps the bytes in the first register of each row, flips their signs and stores them.
func (g *generator) storeByteRows(sums tile, spare []asm.Vec) {
	m, size := g.bytes(), len(sums[0])*g.lanes
	var rows []asm.Vec
	for _, row := range sums {
		rows = append(rows, row[0])
	}
	combine := func(stage string, op asm.Opcode, operand string) {
		g.ifBit(storeStages, "const_"+stage, func() {
			g.Splat(spare[0], g.p(operand))
			for _, v := range rows {
				m.ApplyToBytes(op, v, spare[0], size)
			}
		})
	}
	combine("stageLow", asm.Max, "lowBytes")
	combine("stageHigh", asm.Min, "highBytes")
	combine("stageFlip", asm.Xor, "flip")

	g.storeEither(storeTail, "tail", func() { g.storeTails(rows, size) }, func() { g.storeRows(rows, size) })
}

// storeRows stores the first bytes of each vector as a row of the output, and moves the output on.
func (g *generator) storeRows(rows []asm.Vec, size int) {
	g.Set(storeAt, g.p("out"))
	g.Set(storePitch, g.p("pitch"))
	for _, v := range rows {
		g.bytes().StoreRow(v, size, storeAt, storePitch)
	}
	g.Save(g.p("out"), storeAt)
}

// storeTails is storeRows for rows that end in a tail. It stores a part for each bit of their length.
func (g *generator) storeTails(rows []asm.Vec, size int) {
	m := g.bytes()
	storePart := func(part int) {
		g.Set(storeAt, storeFirst)
		for _, v := range rows {
			m.StoreRow(v, part, storeAt, storePitch)
			if part > 1 {
				m.Rotate(v, part)
			}
		}
		g.Add(storeFirst, part)
	}

	g.Set(storeFirst, g.p("out"))
	g.Set(storePitch, g.p("pitch"))
	if size > halfRow {
		storePart(halfRow)
	}
	for part := halfRow / 2; part > 0; part /= 2 {
		g.ifBit(storeTail, log2(part), func() { storePart(part) })
	}
	g.advance(storeAt, "out", g.p("outStep"))
}
