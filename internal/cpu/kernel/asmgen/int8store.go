package main

// This file has the epilogue of NEON's int8 kernels, which makes either of matrix's outputs that are bytes in registers.
// Each stage is done for the whole tile before the next, so that no instruction waits for the one before it.

import "slices"

// The general registers of that epilogue, which the loops no longer need.
const (
	storeAt     = gemmK
	storePitch  = gemmEnd
	storeStages = gemmPanel
	storeTail   = gemmTap
	storeFirst  = gemmFirstRow // where the first row is
)

// storeOnNEON is storeInt32 with all the stages that the argument may ask for.
func (g *generator) storeOnNEON(sums tile, spare []vec) {
	m, done := g.bytes(), g.listing.name("stored")
	g.set(storeAt, g.p("scale"))
	g.unless(storeAt, unequal, 0, func() {
		g.storeAccumulators(sums)
		g.jump(done)
	})

	g.set(storeStages, g.p("stages"))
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

	m.prepareRounding(spare[0])
	m.roundToInt(slices.Concat(sums...), spare[0])
	m.narrow(sums)
	g.storeByteRows(sums, spare)
	g.label(done)
}

func (g *generator) subtractZeroPoints(sums tile, spare []vec) {
	m, vectors := g.bytes(), len(sums[0])
	zeroPoints, rowSums := spare[:vectors], spare[vectors:][:2]
	g.set(storeFirst, g.p("zeroPoints"))
	m.loadVectors(zeroPoints, storeFirst)

	g.set(storeFirst, g.p("rowSums"))
	g.set(storePitch, g.p("rowSumsPitch"))
	m.splatRow(rowSums[0], storeFirst, storePitch)
	for i, row := range sums {
		if i+1 < len(sums) {
			m.splatRow(rowSums[(i+1)%2], storeFirst, storePitch)
		}
		for j, v := range row {
			m.subtractProduct(v, zeroPoints[j], rowSums[i%2])
		}
	}
	g.save(g.p("rowSums"), storeFirst)
}

// scaleColumns gives what matrix.Dequantised describes, for as many columns at once as the registers allow. It finds
// storeAt at the scales.
func (g *generator) scaleColumns(sums tile, spare []vec) {
	rows, vectors := len(sums), len(sums[0])
	atOnce := min(len(spare)/(2+rows), 2)
	scales, shifts, floats := spare[:atOnce], spare[atOnce:][:atOnce], spare[2*atOnce:]
	g.set(storePitch, g.p("shift"))
	for first := 0; first < vectors; first += atOnce {
		each := func(stage func(j int, sum, float vec)) {
			for n := range atOnce * rows {
				stage(n/rows, sums[n%rows][first+n/rows], floats[n])
			}
		}
		for j := range atOnce {
			g.load(shifts[j], address{base: storePitch, offset: (first + j) * g.size()})
			g.load(scales[j], address{base: storeAt, offset: (first + j) * g.size()})
		}
		each(func(_ int, sum, float vec) { g.apply(opToFloat, float, sum) })
		each(func(j int, sum, _ vec) { g.apply(opMove, sum, shifts[j]) })
		each(func(j int, sum, float vec) { g.apply(opMulAdd, sum, float, scales[j], sum) })
	}
}

// scaleRows is scaleColumns with each row's copy of the shifts loaded, which spares the vector pipes a move.
func (g *generator) scaleRows(sums tile, spare []vec) {
	m, vectors := g.bytes(), len(sums[0])
	scales, floats := spare[:vectors], spare[vectors:]
	m.loadVectors(scales, storeAt)
	g.set(storePitch, g.p("shift"))
	for _, row := range sums {
		for j, sum := range row {
			g.apply(opToFloat, floats[j], sum)
		}
		m.loadVectors(row, storePitch)
		for j, sum := range row {
			g.apply(opMulAdd, sum, floats[j], scales[j], sum)
		}
	}
}

// rescale clamps and rounds values, and applies the scale and the shift of a matrix.QuantisedAdd.
func (g *generator) rescale(values, spare []vec) {
	g.splat(spare[0], g.p("low"))
	g.splat(spare[1], g.p("high"))
	for _, v := range values {
		g.apply(opMax, v, spare[0], v)
	}
	for _, v := range values {
		g.apply(opMin, v, spare[1], v)
	}

	scale, shift, helper, rounded := spare[0], spare[1], spare[2], spare[3:7]
	g.splat(scale, g.p("sumScale"))
	g.splat(shift, g.p("sumShift"))
	g.bytes().prepareRounding(helper)
	for group := range slices.Chunk(values, len(rounded)) {
		g.bytes().round(rounded, group, helper)
		for _, v := range group {
			g.apply(opMove, v, shift)
		}
		for i, v := range group {
			g.apply(opMulAdd, v, rounded[i], scale, v)
		}
	}
}

// addResidual takes two rows at a time, since the registers hold no more.
func (g *generator) addResidual(sums tile, spare []vec) {
	m, vectors := g.bytes(), len(sums[0])
	scale, bytes, floats := spare[0], spare[1:3], spare[3:][:vectors]
	g.splat(scale, g.p("residualScale"))
	g.set(storeFirst, g.p("residual"))
	g.set(storePitch, g.p("residualPitch"))
	g.set(storeTail, g.p("tail"))
	for pair := range slices.Chunk(sums, len(bytes)) {
		g.loadByteRows(bytes, vectors*g.lanes)
		for i, row := range pair {
			m.widen(floats, bytes[i])
			for _, v := range floats {
				g.apply(opToFloat, v, v)
			}
			for j, v := range row {
				g.apply(opMulAdd, v, floats[j], scale, v)
			}
		}
	}
	g.save(g.p("residual"), storeFirst)
}

// halfRow is the bytes by which a tile grows. A tail is a part of the last so many.
const halfRow = 8

// loadByteRows loads rows from storeFirst on, and moves that past them. It gathers a row with a tail from its end, in parts
// that each push those before them back.
func (g *generator) loadByteRows(rows []vec, size int) {
	m, done := g.bytes(), g.listing.name("loaded")
	loadAll := func(size int, from reg) {
		for _, v := range rows {
			m.loadRow(v, size, from, storePitch)
		}
	}
	g.unless(storeTail, unequal, 0, func() {
		loadAll(size, storeFirst)
		g.jump(done)
	})

	prepend := func(part int) {
		for _, v := range rows {
			m.rotate(v, g.size()-part)
		}
		g.add(storeFirst, -part)
		g.set(storeAt, storeFirst)
		loadAll(part, storeAt)
	}
	g.add(storeFirst, storeTail)
	g.add(storeFirst, size-halfRow)
	for part := 1; part < halfRow; part *= 2 {
		g.ifBit(storeTail, log2(part), func() { prepend(part) })
	}
	for range (size - halfRow) / 4 {
		prepend(4)
	}
	for range rows {
		g.add(storeFirst, storePitch)
	}
	g.label(done)
}

// storeByteRows clamps the bytes in the first register of each row, flips their signs and stores them.
func (g *generator) storeByteRows(sums tile, spare []vec) {
	m, size := g.bytes(), len(sums[0])*g.lanes
	var rows []vec
	for _, row := range sums {
		rows = append(rows, row[0])
	}
	combine := func(stage string, op opcode, operand string) {
		g.ifBit(storeStages, "const_"+stage, func() {
			g.splat(spare[0], g.p(operand))
			for _, v := range rows {
				m.applyToBytes(op, v, spare[0], size)
			}
		})
	}
	combine("stageLow", opMax, "lowBytes")
	combine("stageHigh", opMin, "highBytes")
	combine("stageFlip", opXor, "flip")

	done := g.listing.name("stored")
	g.when(storeTail, "tail", func() {
		g.storeTails(rows, size)
		g.jump(done)
	})
	g.storeRows(rows, size)
	g.label(done)
}

// storeRows stores the first bytes of each vector as a row of the output, and moves the output on.
func (g *generator) storeRows(rows []vec, size int) {
	g.set(storeAt, g.p("out"))
	g.set(storePitch, g.p("pitch"))
	for _, v := range rows {
		g.bytes().storeRow(v, size, storeAt, storePitch)
	}
	g.save(g.p("out"), storeAt)
}

// storeTails is storeRows for rows that end in a tail. It stores a part for each bit of their length.
func (g *generator) storeTails(rows []vec, size int) {
	m := g.bytes()
	storePart := func(part int) {
		g.set(storeAt, storeFirst)
		for _, v := range rows {
			m.storeRow(v, part, storeAt, storePitch)
			if part > 1 {
				m.rotate(v, part)
			}
		}
		g.add(storeFirst, part)
	}

	g.set(storeFirst, g.p("out"))
	g.set(storePitch, g.p("pitch"))
	if size > halfRow {
		storePart(halfRow)
	}
	for part := halfRow / 2; part > 0; part /= 2 {
		g.ifBit(storeTail, log2(part), func() { storePart(part) })
	}
	g.advance(storeAt, "out", g.p("outStep"))
}
