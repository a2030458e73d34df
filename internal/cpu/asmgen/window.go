package main

import (
	"fmt"
	"slices"
	"strings"
)

// windowVectors is the width of a window's tile: with tileRows pixels, enough sums to hide the latency.
const windowVectors = 2

func (g *generator) windows() string {
	var table strings.Builder
	for _, kind := range []struct {
		name string
		op   opcode
	}{{"Weighted", opMulAdd}, {"Largest", opMax}, {"Total", opAdd}} {
		table.WriteString(kind.name + ": {")
		for pixels := 1; pixels <= tileRows; pixels++ {
			name := fmt.Sprintf("window_%s_%d", strings.ToLower(kind.name), pixels)
			table.WriteString(g.kernel(name, "tileArgs", func() { g.window(kind.op, pixels) }) + ", ")
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("window: [windowKinds][TileRows]func(*tileArgs){\n%s},\n", &table)
}

// window folds the taps of tiles of pixels, a few vectors of channels at a time.
func (g *generator) window(op opcode, pixels int) {
	const column, tap, at, weight, firstPixel reg = 1, 2, 3, 4, 5
	all := g.tile(pixels, windowVectors)
	weights := g.take(windowVectors)
	spare := g.take(min(4, len(g.free)))
	// Pixel i is at the tap's address plus the distance in register firstPixel+i, so that a tap costs one addition.
	g.setTail(g.p("tail"))
	for i := 1; i < pixels; i++ {
		if g.set(firstPixel+reg(i), g.p("inPitch")); i > 1 {
			g.add(firstPixel+reg(i), firstPixel+reg(i-1))
		}
	}
	block := func(vectors int, tail bool) {
		sums := make(tile, pixels)
		for i := range sums {
			sums[i] = all[i][:vectors]
		}
		g.startWindow(op, sums, column, weight)
		g.set(firstPixel, g.p("in"))
		g.add(firstPixel, column)
		base := firstPixel + tileRows
		g.set(base, g.p("weights"))
		g.add(base, column)
		g.set(tap, g.p("taps"))
		g.repeat("tap", tap, less, g.p("tapsEnd"), func() {
			if g.element(at, firstPixel, address{base: tap}); op == opMulAdd {
				g.element(weight, base, address{base: tap, offset: 8})
				for j, w := range weights[:vectors] {
					g.load(w, address{base: weight, offset: j * g.size()})
				}
			}
			g.foldTap(op, sums, weights, spare, at, firstPixel, tail)
			g.add(tap, 16)
		})
		if op == opAdd {
			g.splat(weights[0], g.p("scale"))
			for _, v := range slices.Concat(sums...) {
				g.apply(opMul, v, v, weights[0])
			}
		}
		g.finishTile(sums, column, at, tap, weights, tail)
		g.add(column, vectors*g.size())
	}
	g.countdown(at, "tiles", func() {
		g.set(column, 0)
		g.below("wide", column, g.p("unrolled"), func() { block(windowVectors, false) })
		g.when(at, "rest", func() { block(1, false) })
		g.when(at, "tail", func() { block(1, true) })
		g.advance(at, "in", g.p("inStep"))
		g.nextTile(at)
	})
}

func (g *generator) startWindow(op opcode, sums tile, column, r reg) {
	if op == opMulAdd {
		g.set(r, g.p("bias"))
		g.add(r, column)
	}
	for i, row := range sums {
		for j, v := range row {
			switch {
			case i > 0:
				g.apply(opMove, v, sums[0][j])
			case op == opMulAdd:
				g.load(v, address{base: r, offset: j * g.size()})
			case op == opMax:
				g.splat(v, g.p("scale"))
			default:
				g.constant(v, 0)
			}
		}
	}
}

func (g *generator) foldTap(op opcode, sums tile, weights, spare []vec, at, firstPixel reg, tail bool) {
	n := 0
	for j := range sums[0] {
		for i, row := range sums {
			a, operand := address{base: at, index: firstPixel + reg(i), offset: j * g.size()}, row[j]
			if i == 0 {
				a.index = 0
			}
			if op == opMulAdd {
				operand = weights[j]
			}
			if g.byLane { // an address there has an index or an offset, not both
				a.offset = 0
			}
			g.combine(op, row[j], operand, a, spare[n%len(spare)], tail)
			n++
		}
		if g.byLane && j+1 < len(sums[0]) {
			g.add(at, g.size())
		}
	}
}
