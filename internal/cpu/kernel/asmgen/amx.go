package main

// This file has the products on AMX. Its eight tiles are 2 × 2 of sums, two of A and two of B.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

const (
	amxPanelTiles = 2                                // across a panel of B
	amxPanelPitch = amxPanelTiles * asm.TileRowBytes // of its rows, and the bytes of its sums in a row of C
)

func (g *generator) amxFamily() string {
	m := g.Machine.(asm.AVX512)
	configure, release := g.kernel("configure", "amxArgs", func() { m.ConfigureTiles(1) }), g.kernel("release", "amxArgs", m.ReleaseTiles)
	fields := func(name string, multiply tileProduct) string {
		product := func(tileRows int) string {
			sized := fmt.Sprintf("gemm_%s_%dx32", name, tileRows*asm.TileRows)
			return g.kernel(sized, "amxArgs", func() { g.multiplyOnAMX(m, multiply, tileRows) })
		}
		return fmt.Sprintf("MR: AMXRows, NR: amxColumns, RowStep: 1, ColumnStep: amxColumns,\n"+
			"amx: &amxKernels{configure: %s, release: %s, multiply: [2]func(*amxArgs){%s, %s}},\n", configure, release, product(1), product(2))
	}

	ofBytes := fmt.Sprintf("A: U8, B: I8, C: I32, KR: 4,\nrequantisers: &requantisers_%s,\n", g.provider("requantise"))
	ofPairs := fmt.Sprintf("A: U32, B: U32, C: F32, KR: 1,\nround: %s, roundLanes: %d,\n", g.kernel("round", "roundArgs", g.roundToBFloat16), g.lanes)
	return g.descriptor("Int8AMX", ofBytes+fields("int8", m.MultiplyByteTiles)) +
		g.descriptor("BFloat16AMX", ofPairs+fields("bf16", m.MultiplyPairTiles))
}

// A tileProduct adds the product of two tiles to a third.
type tileProduct func(sums, a, b asm.Tile)

// multiplyOnAMX multiplies one or two tiles of rows by each of some panels. A stays in L1, while B streams from L2.
func (g *generator) multiplyOnAMX(m asm.AVX512, multiply tileProduct, tileRows int) {
	const upperA, lowerA, aPitch, b, bPitch, bias, c, cPitch, steps, ahead, spare asm.Reg = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	const firstA, firstB asm.Tile = 4, 6
	rowsOfA, rowsOfC := []asm.Reg{upperA, lowerA}, []asm.Reg{c, spare}
	eachSum := func(visit func(sum asm.Tile, i, j int)) {
		for n := range tileRows * amxPanelTiles {
			visit(asm.Tile(n), n/amxPanelTiles, n%amxPanelTiles)
		}
	}

	g.Set(aPitch, g.p("aPitch"))
	g.Set(b, g.p("b"))
	g.Set(bPitch, amxPanelPitch)
	g.Set(bias, g.p("bias"))
	g.Set(c, g.p("c"))
	g.Set(cPitch, g.p("cPitch"))
	g.Set(ahead, g.p("ahead"))
	g.countdown(spare, "panels", func() {
		g.Set(spare, 0) // as a pitch, which repeats the bias
		eachSum(func(sum asm.Tile, _, j int) {
			m.LoadTile(sum, asm.Address{Base: bias, Index: spare, Offset: j * asm.TileRowBytes})
		})

		g.Set(upperA, g.p("a"))
		g.Set(lowerA, g.p("lowerA"))
		g.Set(steps, g.p("steps"))
		g.repeat("step", steps, asm.Unequal, 0, func() {
			eachSum(func(sum asm.Tile, i, j int) {
				if j == 0 {
					m.LoadTile(firstA+asm.Tile(i), asm.Address{Base: rowsOfA[i], Index: aPitch})
					g.Add(rowsOfA[i], asm.TileRowBytes)
				}
				if i == 0 {
					m.StreamTile(firstB+asm.Tile(j), asm.Address{Base: b, Index: bPitch, Offset: j * asm.TileRowBytes})
				}
				multiply(sum, firstA+asm.Tile(i), firstB+asm.Tile(j))
			})
			g.Add(b, asm.TileRows*amxPanelPitch)
			g.prefetchAhead(ahead, spare)
			g.Add(steps, -1)
		})

		g.Set(spare, c)
		g.Add(spare, g.p("lowerC"))
		eachSum(func(sum asm.Tile, i, j int) {
			m.StoreTile(asm.Address{Base: rowsOfC[i], Index: cPitch, Offset: j * asm.TileRowBytes}, sum)
		})
		g.Add(bias, amxPanelPitch)
		g.Add(c, amxPanelPitch)
	})
}

// prefetchAhead moves a pointer on by the argument's aheadStep, and brings the lines that it passes to L2.
func (g *generator) prefetchAhead(ahead, end asm.Reg) {
	g.Set(end, ahead)
	g.Add(end, g.p("aheadStep"))
	g.below("prefetch", ahead, end, func() {
		g.Prefetch(asm.Address{Base: ahead}, asm.ToL2)
		g.Prefetch(asm.Address{Base: ahead, Offset: cacheLine}, asm.ToL2)
		g.Add(ahead, 2*cacheLine)
	})
}
