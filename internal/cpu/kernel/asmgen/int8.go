package main

// This file has the micro-kernels on 8-bit inputs: GEMM, depthwise convolution and max pooling. They share the loops of
// gemm.go, and accumulate in int32. What NEON does differently is in int8neon.go and int8store.go.

import (
	"cmp"
	"fmt"
	"slices"
)

// An integerMachine emits the instructions for quantised values. Those that take a tile read its rows of A through the
// registers from gemmFirstRow on, at gemmK, and B at gemmPanel.
type integerMachine interface {
	// dot adds some depth steps of a product to a tile.
	dot(sums tile, spare []vec, steps int)
	// mulAddChannels adds to each accumulator the product of its own byte and the int16 of its column.
	mulAddChannels(sums tile, spare []vec)

	// loadBytes puts a byte in each lane. A tail is as long as the field says, and as was given to setTail.
	loadBytes(d vec, a address, tail field)
	// storeBytes stores one, two or four vectors of numbers up to 255, of which a negative one becomes 0, with the bits
	// of flip inverted. It overwrites the vectors.
	storeBytes(a address, vs []vec, flip vec, tail field)
	// loadShorts fills a vector with 16-bit numbers from bytes.
	loadShorts(d vec, a address)
	shiftRight(d, s vec, bits int)
}

func (g *generator) integers() integerMachine { return g.machine.integers(g.target) }

func (g *generator) int8Family() string {
	a := "U8"
	if g.int8.widensA {
		a = "U16"
	}
	fields := fmt.Sprintf("A: %s, B: I8, C: I32, AOffset: %d,\n", a, g.int8.aOffset)
	if g.isNEON() {
		return g.int8Descriptor("Int8", "gemm_int8", fields+g.rowSumsField(), g.int8.kr, g.multiplyOnNEON)
	}

	return g.int8Descriptor("Int8", "gemm_int8", fields, g.int8.kr, func(sums tile, spare []vec) {
		g.loadBias(sums)
		g.eachTap(func() {
			g.depthLoop(g.int8.aStep(), len(sums[0])*g.lanes*g.int8.kr, func(steps int) {
				g.integers().dot(sums, spare, steps)
			})
		})
	})
}

func (g *generator) int8DepthwiseFamily() string {
	const format, name, types = "Int8Depthwise", "depthwise_int8", "A: U8, B: I16, C: I32,\n"
	g.usePerChannelTile()
	if g.int8.groupsTaps {
		return g.int8Descriptor(format, name, types+fmt.Sprintf("tapGroup: %d,\n", tapGroup), 1, g.depthwiseByDot)
	}

	return g.int8Descriptor(format, name, types, 1, func(sums tile, spare []vec) {
		g.loadInt32Bias(sums)
		g.eachTap(func() { g.depthwiseTap(sums, spare) })
	})
}

func (g *generator) depthwiseTap(sums tile, spare []vec) {
	g.integers().mulAddChannels(sums, spare)
	g.add(gemmPanel, 2*len(sums[0])*g.lanes)
}

func (g *generator) int8MaxPoolFamily() string {
	const format, name, types = "Int8MaxPool", "maxpool_int8", "A: U8, B: None, C: I32,\n"
	g.usePerChannelTile()
	if g.isNEON() {
		return g.int8Descriptor(format, name, types, 1, g.maxPoolOnNEON)
	}

	return g.int8Descriptor(format, name, types, 1, func(largest tile, spare []vec) {
		g.loadBias(largest)
		g.eachTap(func() {
			for i, row := range largest {
				for j, v := range row {
					g.integers().loadBytes(spare[j], address{gemmFirstRow + reg(i), gemmK, j * g.lanes}, "")
					g.apply(opMaxInt, v, v, spare[j])
				}
			}
		})
	})
}

// usePerChannelTile changes the largest tile of this family, if the target has one for it.
func (g *generator) usePerChannelTile() {
	g.gemmTile = cmp.Or(g.int8.perChannelTile, g.gemmTile)
}

// int8Descriptor writes the kernels that let accumulate compute a tile, and store it. Accumulate may exchange the
// registers in its arguments. Tiles grow by two rows, which is what I8MM multiplies at once.
func (g *generator) int8Descriptor(format, name, fields string, kr int, accumulate func(sums tile, spare []vec)) string {
	store := g.storeInt32
	if g.isNEON() {
		store = g.storeOnNEON
		fields += "requantisesAll: true,\n"
	}

	body := func(rows, vectors int) {
		// The spare registers are the lowest, since NEON picks a 16-bit lane from only the first few.
		spare := append(g.take(len(g.free)-rows*vectors), g.tailMask...)
		sums := g.tile(rows, vectors)
		g.eachTile(rows, func() {
			accumulate(sums, spare)
			store(sums, spare)
		})
	}
	g.pipelines = g.int8.pipelines
	fields += g.tileFields(name, tileShape{2, g.int8.columnVectors}, kr, body) + g.scheduleField(name, body)
	if provider := g.provider("requantise"); provider != "" {
		fields += fmt.Sprintf("requantisers: &requantisers_%s,\n", provider)
	}
	return g.descriptor(format, fields)
}

// storeInt32 stores a tile as it is, or requantised if the argument has a scale.
func (g *generator) storeInt32(sums tile, spare []vec) {
	done := g.listing.name("stored")
	g.when(gemmK, "scale", func() {
		g.storeRequantised(sums, spare)
		g.jump(done)
	})
	g.storeAccumulators(sums)
	g.label(done)
}

func (g *generator) storeAccumulators(sums tile) {
	g.eachOutputRow(sums, func(row []vec) {
		for j, v := range row {
			g.store(address{base: gemmK, offset: j * g.size()}, v)
		}
	})
}

// eachOutputRow runs store with gemmK at each row of the output, and moves the output on.
func (g *generator) eachOutputRow(sums tile, store func(row []vec)) {
	g.set(gemmK, g.p("out"))
	g.set(gemmEnd, g.p("pitch"))
	for _, row := range sums {
		store(row)
		g.add(gemmK, gemmEnd)
	}
	g.save(g.p("out"), gemmK)
}

// storeRequantised gives what matrix.Requantised describes. It finds gemmK at the scales.
func (g *generator) storeRequantised(sums tile, spare []vec) {
	scale, shift, constant := spare[0], spare[1], spare[2]
	g.set(gemmEnd, g.p("shift"))
	g.splat(constant, g.p("high"))
	for j := range sums[0] {
		g.load(scale, address{base: gemmK, offset: j * g.size()})
		g.load(shift, address{base: gemmEnd, offset: j * g.size()})
		for _, row := range sums {
			g.apply(opToFloat, row[j], row[j])
			g.apply(opMulAdd, row[j], row[j], scale, shift)
			g.apply(opMin, row[j], constant, row[j])
		}
	}
	g.when(gemmK, "hasLow", func() {
		g.splat(constant, g.p("low"))
		for _, v := range slices.Concat(sums...) {
			g.apply(opMax, v, constant, v)
		}
	})

	g.splat(constant, g.p("flip"))
	g.eachOutputRow(sums, func(row []vec) {
		for _, v := range row {
			g.apply(opToInt, v, v)
		}
		if len(row) == 3 {
			g.integers().storeBytes(address{base: gemmK, offset: 2 * g.lanes}, row[2:], constant, "")
			row = row[:2]
		}
		g.integers().storeBytes(address{base: gemmK}, row, constant, "")
	})
}
