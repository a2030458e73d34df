package main

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) overlapFamily() string {
	return fmt.Sprintf("overlap: %s,\n", g.kernel("overlap", "overlapArgs", g.overlap))
}

// overlap is vector.Set.Overlap.
func (g *generator) overlap() {
	const boxes, end, out asm.Reg = 1, 2, 3
	sides := []*term{g.argument("top"), g.argument("bottom"), g.argument("left"), g.argument("right")}
	most := g.take(1)[0]
	g.Constant(most, math.Float32bits(float32(math.Inf(-1))))
	g.Set(boxes, g.p("boxes"))
	g.Set(end, g.p("end"))

	g.below("group", boxes, end, func() {
		fields := g.take(len(sides) + 1)
		for i, v := range fields {
			g.Load(v, asm.Address{Base: boxes, Offset: i * g.size()})
		}
		shared := func(low int) *term {
			length := apply(asm.Min, sides[low+1], held(fields[low+1])).minus(apply(asm.Max, sides[low], held(fields[low])))
			return apply(asm.Max, number(0), length)
		}
		result := g.evaluate(shared(0).times(shared(2)).plus(held(fields[len(sides)])), 1, false)[0]
		g.Apply(asm.Maximum, most, most, result)
		g.release(append(fields, result)...)
		g.Add(boxes, len(fields)*g.size())
	})

	g.ReduceLanes(asm.Maximum, most, g.take(1)[0])
	g.Set(out, g.p("out"))
	g.StoreOne(asm.Address{Base: out}, most)
}
