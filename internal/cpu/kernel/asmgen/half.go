package main

// This file has the kernels for half precision, other than the GEMM.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) halves() asm.NEONHalves { return g.Machine.(asm.NEONHalves) }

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
	n, halves, floats := g.halves(), g.take(4), g.take(8)
	halvesAt, floatsAt := rowA, rowOut
	if narrows {
		halvesAt, floatsAt = rowOut, rowA
	}
	eights := func(count int) {
		for i := range count {
			if narrows {
				g.loadVectors(floats[2*i:][:2], asm.Address{Base: floatsAt, Offset: 32 * i})
			} else {
				g.Load(halves[i], asm.Address{Base: halvesAt, Offset: 16 * i})
			}
		}
		for i := range count {
			if narrows {
				n.Narrow(halves[i], floats[2*i:])
			} else {
				n.Widen(floats[2*i:], halves[i])
			}
		}
		for i := range count {
			if narrows {
				g.Store(asm.Address{Base: halvesAt, Offset: 16 * i}, halves[i])
			} else {
				g.storeVectors(asm.Address{Base: floatsAt, Offset: 32 * i}, floats[2*i:][:2])
			}
		}
	}
	one := func() {
		from, to := "h", "s"
		if narrows {
			from, to = to, from
		}
		g.Encode("ldr %s0, [x%d]", from, rowA)
		g.Encode("fcvt %s0, %s0", to, from)
		g.Encode("str %s0, [x%d]", to, rowOut)
	}

	g.countdown(rowSpare, "rows", func() {
		g.Set(rowA, g.p("in"))
		g.Set(rowOut, g.p("out"))
		g.advance(rowSpare, "in", g.p("inPitch"))
		g.advance(rowSpare, "out", g.p("outPitch"))
		g.Set(rowLeft, g.p("tail"))
		for _, count := range []int{32, 8, 1} {
			g.unless(rowLeft, asm.Less, count, func() {
				g.repeat("sweep", rowLeft, asm.AtLeast, count, func() {
					if count == 1 {
						one()
					} else {
						eights(count / 8)
					}
					g.Add(halvesAt, 2*count)
					g.Add(floatsAt, 4*count)
					g.Add(rowLeft, -count)
				})
			})
		}
	})
}
