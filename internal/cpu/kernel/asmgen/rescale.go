package main

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) rescaleFamily() string {
	return fmt.Sprintf("rescaleSums: %s,\nrescaleProducts: %s,\n",
		g.kernel("rescale_sums", "rescaleArgs", func() { g.rescaleInts(asm.AddInt) }),
		g.kernel("rescale_products", "rescaleArgs", func() { g.rescaleInts(asm.MulInt) }))
}

// rescaleInts combines a with b, multiplies that by a fixed-point number, adds c and clamps.
func (g *generator) rescaleInts(combine asm.Opcode) {
	m := g.Machine.(asm.FixedPointMachine)
	g.SetTail(g.p("tail"))
	for _, r := range rowPointers {
		g.Set(r, g.p(rowFields[r]))
	}
	gain, mantissa := g.argument("gain"), g.argument("mantissa").held[0]
	away := g.argument("away").held[0]
	low, high := g.argument("low"), g.argument("high")
	shift := g.take(m.ShiftVectors())
	m.PrepareShift(shift, g.p("shift"))

	g.sweep(2, rowPointers, func(count int, tail bool) {
		vs := g.evaluate(apply(asm.MulInt, apply(combine, &term{from: rowA}, &term{from: rowB}), gain), count, tail)
		spare := g.take(2 * count)
		for i, v := range vs {
			m.Rescale(v, mantissa, away, shift, spare[2*i:])
		}
		g.release(spare...)

		sums := apply(asm.AddInt, held(vs...), &term{from: rowC})
		results := g.evaluate(apply(asm.MinInt, apply(asm.MaxInt, sums, low), high), count, tail)
		g.writeOut(results, tail)
		g.release(append(results, vs...)...)
	})
}
