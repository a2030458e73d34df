package main

// This file has the float32 GEMM micro-kernels, and the loops that those of every format share. A kernel is the rank-1
// update loop of Goto and van de Geijn (2008), over rows of A that it reads in place.

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// gemmUnroll is the bytes of a row of A in one turn of the main loop: a vector on NEON.
const gemmUnroll = 16

const cacheLine = 64

// The general registers of a GEMM kernel. There is one for each row of A, from gemmFirstRow on.
const (
	gemmK asm.Reg = iota + 1 // the byte of each row that is read next; outside the depth loop it is spare, as gemmEnd is
	gemmEnd
	gemmPanel
	gemmTap
	gemmAhead // where the prefetch has got to
	gemmAheadStep
	gemmFirstRow
)

// rowOfA returns the address of some byte in a row of A, counted from gemmK.
func rowOfA(row, offset int) asm.Address {
	return asm.Address{Base: gemmFirstRow + asm.Reg(row), Index: gemmK, Offset: offset}
}

// descriptor returns a matrix.Kernel as Go source.
func (g *generator) descriptor(format, fields string) string {
	return fmt.Sprintf("{\nName: %q, Format: %s, Needs: %s,\n%s},\n", g.name, format, g.needs, fields)
}

// tileFields writes a kernel for each size of tile, and returns the fields of a descriptor that describe those.
func (g *generator) tileFields(name string, step tileShape, kr int, body func(rows, vectors int)) string {
	var tiles strings.Builder
	for rows := step.rows; rows <= g.gemmTile.rows; rows += step.rows {
		tiles.WriteString("{")
		for vectors := step.vectors; vectors <= g.gemmTile.vectors; vectors += step.vectors {
			sized := fmt.Sprintf("%s_%dx%d", name, rows, g.columns(vectors))
			tiles.WriteString(g.kernel(sized, "tileArgs", func() { body(rows, vectors) }) + ", ")
		}
		tiles.WriteString("},\n")
	}
	return fmt.Sprintf("MR: %d, NR: %d, RowStep: %d, ColumnStep: %d, KR: %d, unroll: %d,\n"+
		"tiles: [][]func(*tileArgs){\n%s},\n",
		g.gemmTile.rows, g.columns(g.gemmTile.vectors), step.rows, g.columns(step.vectors), kr, gemmUnroll, &tiles)
}

// eachTile runs body for each tile, with the registers from gemmFirstRow on at its rows.
func (g *generator) eachTile(rows int, body func()) {
	g.Set(gemmAhead, g.p("ahead"))
	g.Set(gemmAheadStep, g.p("aheadStep"))
	g.countdown(gemmK, "tiles", func() {
		g.Set(gemmK, g.p("starts"))
		g.Set(gemmEnd, g.p("in"))
		for i := range rows {
			g.Fetch(gemmFirstRow+asm.Reg(i), gemmEnd, asm.Address{Base: gemmK, Offset: i * g.pointerSize})
		}
		g.Add(gemmK, rows*g.pointerSize)
		g.Save(g.p("starts"), gemmK)
		body()
	})
	g.Save(g.p("ahead"), gemmAhead)
}

// loadBias starts each row of accumulators from the bias.
func (g *generator) loadBias(sums tile) {
	g.Set(gemmK, g.p("bias"))
	for _, row := range sums {
		g.loadVectors(row, asm.Address{Base: gemmK})
	}
}

// eachTap runs body with gemmK at each tap. Body moves gemmPanel past the weights that it uses.
func (g *generator) eachTap(body func()) {
	g.Set(gemmPanel, g.p("weights"))
	g.Set(gemmTap, g.p("taps"))
	g.repeat("tap", gemmTap, asm.Less, g.p("tapsEnd"), func() {
		g.Fetch(gemmK, 0, asm.Address{Base: gemmTap})
		body()
		g.Add(gemmTap, g.pointerSize)
	})
}

// depthLoop runs multiply for the depth steps of one tap. A step takes aStep bytes of each row and bStep of the panel.
func (g *generator) depthLoop(aStep, bStep int, multiply func(steps int)) {
	g.Set(gemmEnd, gemmK)
	g.Add(gemmEnd, g.p("unrolled"))
	g.below("depth", gemmK, gemmEnd, func() {
		g.prefetchNextPanel(bStep)
		g.depthSteps(gemmUnroll/aStep, aStep, bStep, multiply)
	})
	g.restLoop(aStep, bStep, multiply)
}

// prefetchNextPanel prefetches up to one step of the next panel, for a turn that reads several steps of this one.
func (g *generator) prefetchNextPanel(bStep int) {
	for offset := 0; offset < bStep; offset += cacheLine {
		g.Prefetch(asm.Address{Base: gemmAhead, Offset: offset}, asm.ToL2)
	}
	g.Add(gemmAhead, gemmAheadStep)
}

// restLoop runs the steps that the main loop has left, one at a time.
func (g *generator) restLoop(aStep, bStep int, multiply func(steps int)) {
	g.Add(gemmEnd, g.p("rest"))
	g.below("rest", gemmK, gemmEnd, func() { g.depthSteps(1, aStep, bStep, multiply) })
}

func (g *generator) depthSteps(steps, aStep, bStep int, multiply func(steps int)) {
	multiply(steps)
	g.Add(gemmPanel, steps*bStep)
	g.Add(gemmK, steps*aStep)
}

func (g *generator) float32Family() string {
	tiles := g.tileFields("gemm_f32", tileShape{1, 1}, 1, g.gemm) + g.scheduleField("gemm_f32", g.gemm)
	return g.descriptor("Float32", fmt.Sprintf("A: F32, B: F32, C: F32,\n%sgemv: %s, gemvPanels: %d, peak: %s,\n", tiles,
		g.kernel("gemv_f32", "tileArgs", g.gemv), g.gemvPanels, g.kernel("peak_f32", "tileArgs", g.peak)))
}

// gemm multiplies tiles of rows by one panel.
func (g *generator) gemm(rows, vectors int) {
	_, isNEON32 := g.Machine.(asm.NEON32)
	if isNEON32 {
		g.saveLowVectors()
	}
	sums := g.tile(rows, vectors)
	// One vector for each row is too few accumulators to hide the latency, and so odd steps get their own.
	hasOddSums := vectors == 1 && !g.byLane
	odd := sums
	if hasOddSums {
		odd = g.tile(rows, vectors)
	}
	spare, width := g.take(len(g.free)), vectors*g.size()

	g.SetTail(g.p("tail"))
	g.eachTile(rows, func() {
		g.prefetchResidual(rows, width)
		g.loadBias(sums)
		for i := 0; hasOddSums && i < rows; i++ {
			g.Constant(odd[i][0], 0)
		}

		g.eachTap(func() {
			switch {
			case isNEON32:
				g.depthLoopByPointers(sums, spare)
			case g.byLane:
				g.laneDepthLoop(laneProduct{sums: sums, spare: spare, aStep: 4})
			default:
				g.depthLoop(4, width, func(steps int) { g.multiplyByBroadcast([2]tile{sums, odd}, spare, steps) })
			}
		})
		for i := 0; hasOddSums && i < rows; i++ {
			g.Apply(asm.Add, sums[i][0], sums[i][0], odd[i][0])
		}

		g.gemmEpilogue(sums, spare)
		g.nextTile(gemmK)
	})
}

// gemmEpilogue is epilogue for a tile whose last vector is a tail if the argument says so.
func (g *generator) gemmEpilogue(sums tile, spare []asm.Vec) {
	epilogue := func(tail bool) { g.epilogue(sums, 0, gemmK, gemmEnd, spare, tail) }
	g.storeEither(gemmK, "tail", func() { epilogue(true) }, func() { epilogue(false) })
}

func (g *generator) prefetchResidual(rows, width int) {
	g.when(gemmK, "residual", func() {
		for range rows {
			for offset := 0; offset < width; offset += cacheLine {
				g.Prefetch(asm.Address{Base: gemmK, Offset: offset}, asm.ToL1)
			}
			g.Add(gemmK, g.p("residualPitch"))
		}
	})
}

// multiplyByBroadcast holds a row of the panel, and broadcasts each element of A over a vector.
func (g *generator) multiplyByBroadcast(sums [2]tile, spare []asm.Vec, steps int) {
	vectors := len(sums[0][0])
	weights, inputs := spare[:vectors], spare[vectors:]
	for step := range steps {
		for j, w := range weights {
			g.Load(w, asm.Address{Base: gemmPanel, Offset: (step*vectors + j) * g.size()})
		}
		for i, row := range sums[step%2] {
			from, input := rowOfA(i, 4*step), inputs[i%len(inputs)]
			if x, ok := g.Machine.(asm.AVX512); ok && vectors == 1 {
				x.MulAddOne(row[0], weights[0], from)
				continue
			}
			g.LoadFactors(input, from, 1)
			for j, sum := range row {
				g.MulAddLane(sum, weights[j], input, 0)
			}
		}
	}
}

// gemv multiplies one row by groups of whole panels. One panel alone has too few accumulators to hide the latency of a
// multiply-add, and reading several at once also draws more from memory.
func (g *generator) gemv() {
	const k, end, tap, row, firstPanel asm.Reg = 1, 2, 3, 4, 5
	vectors, panels := g.gemmTile.vectors, asm.Reg(g.gemvPanels)
	sums, input, spare := g.tile(1, g.gemvPanels*vectors), g.take(1)[0], g.take(4)
	step := func() {
		g.LoadOne(input, asm.Address{Base: k})
		for j, sum := range sums[0] {
			from := asm.Address{Base: firstPanel + asm.Reg(j/vectors), Offset: j % vectors * g.size()}
			if _, hasPairs := g.Machine.(asm.PairMachine); !hasPairs {
				g.ApplyFrom(asm.MulAdd, sum, input, from, spare[j%len(spare)])
				continue
			}
			if j%vectors == 0 {
				g.loadVectors(spare[:vectors], from)
			}
			g.Apply(asm.MulAdd, sum, input, spare[j%vectors], sum)
		}
		for i := range panels {
			g.Add(firstPanel+i, vectors*g.size())
		}
		g.Add(k, 4)
	}

	g.Set(k, g.p("starts"))
	g.Set(end, g.p("in"))
	g.Fetch(row, end, asm.Address{Base: k})
	g.countdown(k, "tiles", func() {
		g.loadBias(sums)
		g.advance(k, "bias", len(sums[0])*g.size())
		g.Set(k, g.p("weights"))
		for i := range panels {
			g.Set(firstPanel+i, k)
			g.Add(k, g.p("panelStep"))
		}
		g.Save(g.p("weights"), k)

		g.Set(tap, g.p("taps"))
		g.repeat("tap", tap, asm.Less, g.p("tapsEnd"), func() {
			g.Fetch(k, row, asm.Address{Base: tap})
			g.Set(end, k)
			g.Add(end, g.p("unrolled"))
			g.Add(end, g.p("rest"))
			g.below("depth", k, end, step)
			g.Add(tap, g.pointerSize)
		})

		g.epilogue(sums, 0, k, end, spare, false)
		g.nextTile(k)
	})
}

// peak does nothing but the multiply-adds of the largest tile.
func (g *generator) peak() {
	const turns asm.Reg = 1
	all := g.take(g.gemmTile.rows*g.gemmTile.vectors + 2)
	for i, v := range all {
		g.Constant(v, 0x3a000001+uint32(i)*0x12345) // small numbers with many bits set, as real data has
	}
	g.Set(turns, g.p("tiles"))
	g.repeat("turn", turns, asm.Unequal, 0, func() {
		for _, sum := range all[2:] {
			g.MulAddLane(sum, all[0], all[1], 0)
		}
		g.Add(turns, -1)
	})
}
