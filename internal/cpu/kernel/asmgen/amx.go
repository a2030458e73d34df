package main

// This file has the product of bytes on AMX. Its eight tiles are 2 × 2 of sums, two of A and two of B.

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
	product := func(tileRows int) string {
		return g.kernel(fmt.Sprintf("gemm_int8_%dx32", tileRows*asm.TileRows), "amxArgs", func() { g.multiplyOnAMX(m, tileRows) })
	}
	return g.descriptor("Int8AMX", fmt.Sprintf(
		"A: U8, B: I8, C: I32,\nMR: AMXRows, NR: amxColumns, RowStep: 1, ColumnStep: amxColumns, KR: 4,\n"+
			"amx: &amxKernels{configure: %s, release: %s, multiply: [2]func(*amxArgs){%s, %s}},\nrequantisers: &requantisers_%s,\n",
		g.kernel("configure", "amxArgs", func() { m.ConfigureTiles(1) }), g.kernel("release", "amxArgs", m.ReleaseTiles),
		product(1), product(2), g.provider("requantise")))
}

// multiplyOnAMX multiplies one or two tiles of rows by each of some panels. A stays in L1, while B streams from L2.
func (g *generator) multiplyOnAMX(m asm.AVX512, tileRows int) {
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
				m.MultiplyByteTiles(sum, firstA+asm.Tile(i), firstB+asm.Tile(j))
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
