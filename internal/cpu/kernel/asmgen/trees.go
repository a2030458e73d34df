package main

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// These are package vector's.
const (
	bitVectorShift  = 6 // a bit vector has 2⁶ bytes
	featuresAtATime = 4
)

func (g *generator) bitVectorFamily() string {
	return fmt.Sprintf("intersect: %s,\n", g.kernel("intersect", "intersectArgs", g.intersect))
}

// intersect is vector.Set.Intersect: it first writes the intersection of each block, and then searches the fields.
func (g *generator) intersect() {
	const list, stop, bins, choices, vectors, results, index, out, word asm.Reg = 1, 2, 3, 4, 5, 6, 7, 8, 9
	m := g.Machine.(asm.IndexMachine)
	sums, spare := g.take(1<<bitVectorShift/g.size()), g.take(1)[0]

	g.Set(list, g.p("features"))
	g.Set(bins, g.p("bins"))
	g.Set(choices, g.p("choices"))
	g.Set(vectors, g.p("vectors"))
	g.Set(results, g.p("results"))
	g.repeat("block", results, asm.Unequal, g.p("resultsEnd"), func() {
		for _, v := range sums {
			g.Constant(v, ^uint32(0))
		}
		m.FetchUint16(stop, asm.Address{Base: list})
		g.Add(list, 2)
		m.ShiftLeft(stop, 1)
		g.Add(stop, list)

		g.below("feature", list, stop, func() {
			for feature := range featuresAtATime {
				m.FetchUint16(index, asm.Address{Base: list, Offset: 2 * feature})
				m.FetchWord(index, asm.Address{Base: bins, Index: index})
				m.FetchUint16(index, asm.Address{Base: choices, Index: index})
				m.ShiftLeft(index, bitVectorShift)
				g.Add(index, vectors)
				for i, v := range sums {
					g.ApplyFrom(asm.And, v, v, asm.Address{Base: index, Offset: i * g.size()}, spare)
				}
			}
			g.Add(list, 2*featuresAtATime)
		})

		for i, v := range sums {
			g.Store(asm.Address{Base: results, Offset: i * g.size()}, v)
		}
		g.Add(results, 1<<bitVectorShift)
		g.Add(choices, 2)
	})

	g.Set(results, g.p("results"))
	g.Set(list, g.p("fields"))
	g.Set(stop, g.p("fieldsEnd"))
	g.Set(out, g.p("out"))
	search, next, done := g.NewLabel("search"), g.NewLabel("next"), g.NewLabel("done")
	g.repeat("field", list, asm.Unequal, stop, func() {
		m.FetchUint16(index, asm.Address{Base: list})
		g.Label(search)
		m.FetchWord(word, asm.Address{Base: results, Index: index})
		g.JumpIf(word, asm.Equal, 0, next)
		m.TrailingZeros(word)
		g.Pixels().AddShifted(word, index, 3)
		m.StoreUint16(asm.Address{Base: out}, word)
		g.Add(out, 2)
		g.Add(list, 2)
	})
	g.Jump(done)

	// Only a field of over 64 bits comes here.
	g.Label(next)
	g.Add(index, 8)
	g.Jump(search)
	g.Label(done)
}
