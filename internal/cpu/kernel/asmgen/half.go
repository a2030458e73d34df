package main

// This file has the kernels for half precision, other than the GEMM.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) halves() asm.NEONHalves { return g.Machine.(asm.NEONHalves) }

func (g *generator) storedHalves() asm.StoredHalvesMachine {
	return g.Machine.(asm.StoredHalvesMachine)
}

// halfWindowFamily leaves out the sums and means, which would overflow.
func (g *generator) halfWindowFamily() string {
	return "isForHalves: true,\n" + g.windowFields(windowKinds[:2])
}

func (g *generator) halfConvertFamily() string {
	return fmt.Sprintf("widenHalves: %s,\nnarrowFloats: %s,\n",
		g.kernel("widen_halves", "convertArgs", func() { g.convertHalves(false) }),
		g.kernel("narrow_floats", "convertArgs", func() { g.convertHalves(true) }))
}

// convertHalves takes the length of a row from the tail field. It reads each piece before it writes it, so that it can
// narrow in place.
func (g *generator) convertHalves(narrows bool) {
	m, vs := g.storedHalves(), g.take(8)
	in, out := asm.Address{Base: rowA}, asm.Address{Base: rowOut}
	halvesAt, floatsAt := rowA, rowOut
	if narrows {
		halvesAt, floatsAt = rowOut, rowA
	}
	convert := func(count int) {
		switch {
		case narrows && count == 1:
			g.LoadFactors(vs[0], in, 1)
			m.StoreHalf(out, vs[0])
		case narrows:
			g.loadVectors(vs[:count/g.lanes], in)
			m.StoreHalves(out, vs[:count/g.lanes])
		case count == 1:
			m.LoadHalf(vs[0], in)
			g.StoreOne(out, vs[0])
		default:
			m.LoadHalves(vs[:count/g.lanes], in)
			g.storeVectors(out, vs[:count/g.lanes])
		}
	}

	g.countdown(rowSpare, "rows", func() {
		g.Set(rowA, g.p("in"))
		g.Set(rowOut, g.p("out"))
		g.advance(rowSpare, "in", g.p("inPitch"))
		g.advance(rowSpare, "out", g.p("outPitch"))
		g.Set(rowLeft, g.p("tail"))
		for _, count := range []int{8 * g.lanes, 2 * g.lanes, g.lanes, 1} {
			g.unless(rowLeft, asm.Less, count, func() {
				g.repeat("sweep", rowLeft, asm.AtLeast, count, func() {
					convert(count)
					g.Add(halvesAt, 2*count)
					g.Add(floatsAt, 4*count)
					g.Add(rowLeft, -count)
				})
			})
		}
	})
}
