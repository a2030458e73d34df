package main

import (
	"fmt"
	"strings"
)

// gemmUnroll is the steps of depth in one turn of the main loop: a vector of factors on NEON.
const gemmUnroll = 4

const (
	cacheLine  = 64
	gemvPanels = 4 // as in package kernel
)

func (g *generator) gemms() string {
	var table strings.Builder
	for rows := 1; rows <= tileRows; rows++ {
		table.WriteString("{")
		for vectors := 1; vectors <= g.tileVectors; vectors++ {
			table.WriteString(g.kernel(fmt.Sprintf("gemm_%dx%d", rows, vectors*g.lanes), "tileArgs", func() {
				g.gemm(rows, vectors)
			}) + ", ")
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("gemm: [TileRows][]func(*tileArgs){\n%s},\ngemv: %s,\npeak: %s,\n", &table,
		g.kernel("gemv", "tileArgs", g.gemv), g.kernel("peak", "tileArgs", g.peak))
}

// gemm multiplies tiles of rows, which it reads in place, by one packed panel.
func (g *generator) gemm(rows, vectors int) {
	const k, end, panel, tap, ahead, aheadStep, firstRow reg = 1, 2, 3, 4, 5, 6, 7
	sums := g.tile(rows, vectors)
	// One vector for each row is too few sums to hide the latency, and so odd steps get their own.
	odd := sums
	if vectors == 1 && !g.byLane {
		odd = g.tile(rows, vectors)
	}
	spare := g.take(len(g.free))
	width := vectors * g.size()
	multiply := func(steps int) {
		if g.byLane {
			g.multiplyByLane(sums, spare, firstRow, k, panel, steps)
		} else {
			g.multiplyByBroadcast([2]tile{sums, odd}, spare, firstRow, k, panel, steps)
		}
		g.add(panel, steps*width)
		g.add(k, 4*steps)
	}
	g.setTail(g.p("tail"))
	g.set(ahead, g.p("ahead"))
	g.set(aheadStep, g.p("aheadStep"))
	g.countdown(k, "tiles", func() {
		g.set(k, g.p("starts"))
		g.set(end, g.p("in"))
		for i := range rows {
			g.element(firstRow+reg(i), end, address{base: k, offset: 8 * i})
		}
		g.add(k, 8*rows)
		g.save(g.p("starts"), k)
		g.when(k, "residual", func() {
			for range rows {
				for offset := 0; offset < width; offset += cacheLine {
					g.prefetch(address{base: k, offset: offset}, true)
				}
				g.add(k, g.p("residualPitch"))
			}
		})
		g.set(k, g.p("bias"))
		for i, row := range sums {
			for j, v := range row {
				g.load(v, address{base: k, offset: j * g.size()})
				if odd[i][j] != v {
					g.constant(odd[i][j], 0)
				}
			}
		}
		g.set(panel, g.p("weights"))
		g.set(tap, g.p("taps"))
		g.repeat("tap", tap, less, g.p("tapsEnd"), func() {
			g.element(k, 0, address{base: tap})
			g.set(end, k)
			g.add(end, g.p("unrolled"))
			g.below("depth", k, end, func() {
				// Each turn reads four rows of this panel, and asks for up to one row of the next.
				for offset := 0; offset < width; offset += cacheLine {
					g.prefetch(address{base: ahead, offset: offset}, false)
				}
				g.add(ahead, aheadStep)
				multiply(gemmUnroll)
			})
			g.add(end, g.p("rest"))
			g.below("rest", k, end, func() { multiply(1) })
			g.add(tap, 8)
		})
		for i, row := range sums {
			if odd[i][0] != row[0] {
				g.apply(opAdd, row[0], row[0], odd[i][0])
			}
		}
		done := g.listing.name("stored")
		g.when(k, "tail", func() {
			g.finishTile(sums, 0, k, end, spare, true)
			g.jump(done)
		})
		g.finishTile(sums, 0, k, end, spare, false)
		g.label(done)
		g.nextTile(k)
	})
	g.save(g.p("ahead"), ahead)
}

// gemv multiplies one row by groups of whole panels. One panel alone has too few sums to hide the latency of a
// multiply-add, and reading several at once also draws more from memory.
func (g *generator) gemv() {
	const k, end, tap, row, firstPanel reg = 1, 2, 3, 4, 5
	sums, factor, spare := g.tile(1, gemvPanels*g.tileVectors), g.take(1)[0], g.take(4)
	g.set(k, g.p("starts"))
	g.set(end, g.p("in"))
	g.element(row, end, address{base: k})
	g.countdown(k, "tiles", func() {
		g.set(k, g.p("bias"))
		for j, v := range sums[0] {
			g.load(v, address{base: k, offset: j * g.size()})
		}
		g.advance(k, "bias", len(sums[0])*g.size())
		g.set(k, g.p("weights"))
		for i := range reg(gemvPanels) {
			g.set(firstPanel+i, k)
			g.add(k, g.p("inStep"))
		}
		g.save(g.p("weights"), k)
		g.set(tap, g.p("taps"))
		g.repeat("tap", tap, less, g.p("tapsEnd"), func() {
			g.element(k, row, address{base: tap})
			g.set(end, k)
			g.add(end, g.p("unrolled"))
			g.add(end, g.p("rest"))
			g.below("depth", k, end, func() {
				g.loadOne(factor, address{base: k})
				for j, sum := range sums[0] {
					from := address{base: firstPanel + reg(j/g.tileVectors), offset: j % g.tileVectors * g.size()}
					g.applyFrom(opMulAdd, sum, factor, from, spare[j%len(spare)])
				}
				for i := range reg(gemvPanels) {
					g.add(firstPanel+i, g.tileVectors*g.size())
				}
				g.add(k, 4)
			})
			g.add(tap, 8)
		})
		g.finishTile(sums, 0, k, end, spare, false)
		g.nextTile(k)
	})
}

// multiplyByBroadcast holds a row of the panel, and spreads each factor over a vector.
func (g *generator) multiplyByBroadcast(sums [2]tile, spare []vec, firstRow, k, panel reg, steps int) {
	vectors := len(sums[0][0])
	weights, factors := spare[:vectors], spare[vectors:]
	for step := range steps {
		for j, w := range weights {
			g.load(w, address{base: panel, offset: (step*vectors + j) * g.size()})
		}
		for i, row := range sums[step%2] {
			factor := factors[i%len(factors)]
			if x, ok := g.machine.(avx512); ok && vectors == 1 {
				x.mulAddOne(row[0], weights[0], address{firstRow + reg(i), k, 4 * step})
				continue
			}
			g.loadFactors(factor, address{firstRow + reg(i), k, 4 * step}, 1)
			for j, sum := range row {
				g.mulAddLane(sum, weights[j], factor, 0)
			}
		}
	}
}

// multiplyByLane holds the factors of all rows, and loads each vector of the panel one use ahead, for cores that run
// in order.
func (g *generator) multiplyByLane(sums tile, spare []vec, firstRow, k, panel reg, steps int) {
	vectors := len(sums[0])
	factors, weights := spare[:len(sums)], spare[len(sums):]
	g.load(weights[0], address{base: panel})
	for i, factor := range factors {
		g.loadFactors(factor, address{base: firstRow + reg(i), index: k}, steps)
	}
	for n := range steps * vectors {
		if n+1 < steps*vectors {
			g.load(weights[(n+1)%len(weights)], address{base: panel, offset: (n + 1) * g.size()})
		}
		for i, row := range sums {
			g.mulAddLane(row[n%vectors], weights[n%len(weights)], factors[i], n/vectors)
		}
	}
}

// peak does nothing but the multiply-adds of the widest tile.
func (g *generator) peak() {
	const turns reg = 1
	all := g.take(tileRows*g.tileVectors + 2)
	for i, v := range all {
		g.constant(v, 0x3a000001+uint32(i)*0x12345)
	}
	g.set(turns, g.p("tiles"))
	g.repeat("turn", turns, unequal, 0, func() {
		for _, sum := range all[2:] {
			g.mulAddLane(sum, all[0], all[1], 0)
		}
		g.add(turns, -1)
	})
}
