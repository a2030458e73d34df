package main

// This file has the depth loop of a product whose multiply-adds take a factor from one lane of a vector, for any size of
// element and each kind of core.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A pipeline is a kind of core, named as package isa names it.
type pipeline string

const (
	outOfOrder pipeline = ""
	inOrder    pipeline = "InOrder"
	cortexA55  pipeline = "CortexA55"
	cortexA53  pipeline = "CortexA53"
)

// scheduleField writes the largest tile again for each of the target's pipelines, and returns the field of a descriptor
// that lists those. Body finds the pipeline in g.pipeline, and must give the same bits for all.
func (g *generator) scheduleField(name string, body func(rows, vectors int)) string {
	if len(g.pipelines) == 0 {
		return ""
	}

	var tiles strings.Builder
	for _, g.pipeline = range g.pipelines {
		scheduled := g.kernel(name+"_"+strings.ToLower(string(g.pipeline)), "tileArgs", func() {
			body(g.gemmTile.rows, g.gemmTile.vectors)
		})
		fmt.Fprintf(&tiles, "isa.%s: %s,\n", g.pipeline, scheduled)
	}
	g.pipeline = outOfOrder
	return fmt.Sprintf("schedules: [isa.NumPipelines]func(*tileArgs){\n%s},\n", &tiles)
}

// A laneProduct holds some depth steps of each row of A in a register, while the vectors of a panel pass through others.
type laneProduct struct {
	sums  tile
	spare []asm.Vec // one for each row, and at least two for the panel
	aStep int       // the bytes of a row of A in one depth step
	// before, which is optional, comes before each run of so many steps. If it overwrites the spare registers, it must then
	// call reload.
	before func(steps int, reload func())
	// flipsSigns inverts the top bit of each byte of A on its way to a register. Only the Cortex-A55's loop has a slot for
	// it.
	flipsSigns bool
}

func nothing() {}

// laneDepthLoop runs the depth steps of one tap, in the schedule for g.pipeline.
func (g *generator) laneDepthLoop(p laneProduct) {
	if p.before == nil {
		p.before = func(int, func()) {}
	}
	bStep := len(p.sums[0]) * g.size()
	multiply := func(steps int) {
		p.before(steps, nothing)
		g.multiplyByLane(p.sums, p.spare, steps)
	}

	if g.pipeline == cortexA53 || g.pipeline == cortexA55 {
		g.dualIssueLoop(p)
		g.restLoop(p.aStep, bStep, multiply)
		return
	}
	g.depthLoop(p.aStep, bStep, multiply)
}

// multiplyByLane adds some depth steps to a tile. It loads each vector of the panel one use ahead, since a core that runs
// in order would wait for it. A core that does not loads ahead by itself, and so its largest tile takes two vectors at a
// time.
func (g *generator) multiplyByLane(sums tile, spare []asm.Vec, steps int) {
	inputs, weights, vectors := spare[:len(sums)], spare[len(sums):], len(sums[0])
	atOnce, ahead := 1, 1
	if len(g.pipelines) > 0 && g.pipeline == outOfOrder && g.isLargest(sums) {
		atOnce, ahead = 2, 0
	}

	count, loaded := steps*vectors, 0
	loadThrough := func(last int) {
		for ; loaded <= last && loaded < count; loaded += atOnce {
			g.loadVectors(weights[loaded%len(weights):][:atOnce], asm.Address{Base: gemmPanel, Offset: loaded * g.size()})
		}
	}

	loadThrough(0)
	for i, input := range inputs {
		g.LoadFactors(input, rowOfA(i, 0), steps)
	}
	for n := range count {
		loadThrough(n + ahead)
		for i, row := range sums {
			g.MulAddLane(row[n%vectors], weights[n%len(weights)], inputs[i], n/vectors)
		}
	}
}

// isLargest reports whether a tile is the one that has a schedule for each pipeline.
func (g *generator) isLargest(t tile) bool { return tileShape{len(t), len(t[0])} == g.gemmTile }

// saveLowVectors makes take give out the LowVectors last, so that they are left for factors.
func (g *generator) saveLowVectors() {
	g.free = slices.Concat(g.free[asm.LowVectors:], g.free[:asm.LowVectors])
}

// depthLoopByPointers is depthLoop for 32-bit NEON, which cannot add gemmK to a row as it loads. The rows move instead,
// and are put back after the tap.
func (g *generator) depthLoopByPointers(sums tile, spare []asm.Vec) {
	g.bytes().AlongRows(len(sums), func() {
		g.Set(gemmEnd, g.p("unrolled"))
		g.Add(gemmK, gemmEnd)
		g.Add(gemmEnd, gemmFirstRow)
		g.below("depth", gemmFirstRow, gemmEnd, func() {
			g.prefetchNextPanel(len(sums[0]) * g.size())
			g.multiplyByPointers(sums, spare, gemmUnroll/4)
		})
		g.when(gemmEnd, "rest", func() {
			g.Add(gemmK, gemmEnd)
			g.Add(gemmEnd, gemmFirstRow)
			g.repeat("rest", gemmFirstRow, asm.Less, gemmEnd, func() { g.multiplyByPointers(sums, spare, 1) })
		})
	})
}

// multiplyByPointers adds some depth steps to a tile, and moves the rows and the panel past them. It loads each row of the
// panel a step ahead.
func (g *generator) multiplyByPointers(sums tile, spare []asm.Vec, steps int) {
	spare = slices.Sorted(slices.Values(spare))
	inputs, vectors := spare[:len(sums)], len(sums[0])
	weights := func(step int) []asm.Vec { return spare[len(sums)+step%2*vectors:][:vectors] }
	loadWeights := func(step int) {
		for j, w := range weights(step) {
			g.Load(w, asm.Address{Base: gemmPanel, Offset: 16 * (step*vectors + j)})
		}
	}

	loadWeights(0)
	for i, input := range inputs {
		g.LoadFactors(input, asm.Address{Base: gemmFirstRow + asm.Reg(i)}, steps)
		g.Add(gemmFirstRow+asm.Reg(i), 4*steps)
	}
	for step := range steps {
		if step+1 < steps {
			loadWeights(step + 1)
		}
		for i, row := range sums {
			for j, sum := range row {
				g.MulAddLane(sum, weights(step)[j], inputs[i], step)
			}
		}
	}
	g.Add(gemmPanel, 16*steps*vectors)
}
