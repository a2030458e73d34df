package main

// This file has the micro-kernels on 8-bit inputs: GEMM, depthwise convolution and max pooling. They share the loops of
// gemm.go, and accumulate in int32. What NEON does differently is in int8accumulate.go and int8store.go.

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) integers() asm.IntegerMachine {
	setup := asm.IntegerSetup{FirstRow: gemmFirstRow, K: gemmK, Panel: gemmPanel, HasSmallWeights: g.int8.hasSmallWeights}
	if g.base != "" {
		setup.Extension = g.name
	}
	return g.Integers(setup)
}

func (g *generator) int8Family() string {
	a := "U8"
	if g.int8.widensA {
		a = "U16"
	}
	fields := fmt.Sprintf("A: %s, B: I8, C: I32, AOffset: %d,\n", a, g.int8.aOffset)
	if g.isNEON() {
		return g.int8Descriptor("Int8", "gemm_int8", fields+g.rowSumsField(), g.int8.kr, g.multiplyOnNEON)
	}

	if g.int8.widensA {
		fields += g.smallWeightsField()
	}
	return g.int8Descriptor("Int8", "gemm_int8", fields, g.int8.kr, g.multiplyOnX86)
}

// smallWeightsField writes the kernels for matrix.Kernel.ForWeights.
func (g *generator) smallWeightsField() string {
	usual := g.int8
	defer func() { g.int8 = usual }()
	g.int8 = int8Shape{kr: 4, columnVectors: 1, hasSmallWeights: true}
	return "smallWeights: &Kernel" + g.int8Descriptor("Int8", "gemm_int7", "A: U8, B: I8, C: I32,\n", g.int8.kr, g.multiplyOnX86)
}

func (g *generator) multiplyOnX86(sums tile, spare []asm.Vec) {
	g.loadBias(sums)
	g.eachTap(func() {
		g.depthLoop(g.int8.aStep(), len(sums[0])*g.lanes*g.int8.kr, func(steps int) {
			g.integers().Dot(sums, spare, steps)
		})
	})
}

func (g *generator) int8DepthwiseFamily() string {
	const format, name, types = "Int8Depthwise", "depthwise_int8", "A: U8, B: I16, C: I32,\n"
	g.usePerChannelTile()
	if g.int8.groupsTaps {
		return g.int8Descriptor(format, name, types+fmt.Sprintf("tapGroup: %d,\n", tapGroup), 1, g.depthwiseByDot)
	}

	return g.int8Descriptor(format, name, types, 1, func(sums tile, spare []asm.Vec) {
		g.loadInt32Bias(sums)
		g.eachTap(func() { g.depthwiseTap(sums, spare) })
	})
}

func (g *generator) depthwiseTap(sums tile, spare []asm.Vec) {
	g.integers().MulAddChannels(sums, spare)
	g.Add(gemmPanel, 2*len(sums[0])*g.lanes)
}

func (g *generator) int8MaxPoolFamily() string {
	const format, name, types = "Int8MaxPool", "maxpool_int8", "A: U8, B: None, C: I32,\n"
	g.usePerChannelTile()
	if g.isNEON() {
		return g.int8Descriptor(format, name, types, 1, g.maxPoolOnNEON)
	}

	return g.int8Descriptor(format, name, types, 1, func(largest tile, spare []asm.Vec) {
		g.loadBias(largest)
		g.eachTap(func() {
			for i, row := range largest {
				for j, v := range row {
					g.integers().LoadBytes(spare[j], rowOfA(i, j*g.lanes), "")
					g.Apply(asm.MaxInt, v, v, spare[j])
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
func (g *generator) int8Descriptor(
	format, name, fields string, kr int, accumulate func(sums tile, spare []asm.Vec),
) string {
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
	// Wider vectors cover a small layer with one tile, and NEON's tiles hide more latency with two rows than with one.
	if !g.isNEON() && g.lanes == 8 && format != "Int8MaxPool" {
		gemv := g.kernel(name+"_row", "tileArgs", func() { g.int8GEMV(format == "Int8Depthwise", accumulate) })
		fields += fmt.Sprintf("gemv: %s, gemvPanels: 1,\n", gemv)
	}
	if provider := g.provider("requantise"); provider != "" {
		fields += fmt.Sprintf("requantisers: &requantisers_%s,\n", provider)
	}
	return g.descriptor(format, fields)
}

// int8GEMV multiplies one row by whole panels, one after another. The pitch of its output is that from panel to panel.
func (g *generator) int8GEMV(isChannelwise bool, accumulate func(sums tile, spare []asm.Vec)) {
	vectors := g.gemmTile.vectors
	spare := append(g.take(len(g.free)-vectors), g.tailMask...)
	sums := g.tile(1, vectors)

	g.Set(gemmAhead, g.p("weights")) // they are read in order, and need no prefetch
	g.Set(gemmAheadStep, 0)
	g.Set(gemmK, g.p("starts"))
	g.Set(gemmEnd, g.p("in"))
	g.Fetch(gemmFirstRow, gemmEnd, asm.Address{Base: gemmK})
	g.countdown(gemmK, "tiles", func() {
		accumulate(sums, spare)
		g.storeInt32(sums, spare)

		g.advance(gemmK, "weights", g.p("panelStep"))
		g.advance(gemmK, "bias", vectors*g.size())
		g.when(gemmK, "scale", func() {
			g.advance(gemmK, "scale", vectors*g.size())
			g.advance(gemmK, "shift", vectors*g.size())
		})
		if isChannelwise {
			g.Add(gemmFirstRow, g.columns(vectors))
		}
	})
}

// storeInt32 stores a tile as it is, or requantised if the argument has a scale.
func (g *generator) storeInt32(sums tile, spare []asm.Vec) {
	g.storeEither(gemmK, "scale", func() { g.storeRequantised(sums, spare) }, func() { g.storeAccumulators(sums) })
}

func (g *generator) storeAccumulators(sums tile) {
	g.eachOutputRow(sums, func(row []asm.Vec) {
		for j, v := range row {
			g.Store(asm.Address{Base: gemmK, Offset: j * g.size()}, v)
		}
	})
}

// eachOutputRow runs store with gemmK at each row of the output, and moves the output on.
func (g *generator) eachOutputRow(sums tile, store func(row []asm.Vec)) {
	g.Set(gemmK, g.p("out"))
	g.Set(gemmEnd, g.p("pitch"))
	for _, row := range sums {
		store(row)
		g.Add(gemmK, gemmEnd)
	}
	g.Save(g.p("out"), gemmK)
}

// storeRequantised gives what matrix.Requantised describes. It finds gemmK at the scales.
func (g *generator) storeRequantised(sums tile, spare []asm.Vec) {
	scale, shift, constant := spare[0], spare[1], spare[2]
	g.Set(gemmEnd, g.p("shift"))
	g.Splat(constant, g.p("high"))
	for j := range sums[0] {
		g.Load(scale, asm.Address{Base: gemmK, Offset: j * g.size()})
		g.Load(shift, asm.Address{Base: gemmEnd, Offset: j * g.size()})
		for _, row := range sums {
			g.Apply(asm.ToFloat, row[j], row[j])
			g.Apply(asm.MulAdd, row[j], row[j], scale, shift)
			g.Apply(asm.Min, row[j], constant, row[j])
		}
	}
	g.when(gemmK, "hasLow", func() {
		g.Splat(constant, g.p("low"))
		for _, v := range slices.Concat(sums...) {
			g.Apply(asm.Max, v, constant, v)
		}
	})

	g.Splat(constant, g.p("flip"))
	g.eachOutputRow(sums, func(row []asm.Vec) {
		for _, v := range row {
			g.Apply(asm.ToInt, v, v)
		}
		if len(row) == 3 {
			g.integers().StoreBytes(asm.Address{Base: gemmK, Offset: 2 * g.lanes}, row[2:], constant, "")
			row = row[:2]
		}
		g.integers().StoreBytes(asm.Address{Base: gemmK}, row, constant, "")
	})
}
