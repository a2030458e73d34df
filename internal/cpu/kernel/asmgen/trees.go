package main

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// These are package vector's.
const (
	bitVectorShift           = 6 // a bit vector has 2⁶ bytes
	featuresAtATime          = 4
	walkLanes                = 8
	columnOffset, nextOffset = 16, 20 // in bytes, from the cut of a node
)

func (g *generator) treeFamily() string {
	return fmt.Sprintf("intersect: %s,\nwalkRows: %s,\nwalkTrees: %s,\n", g.kernel("intersect", "intersectArgs", g.intersect),
		g.kernel("walk_rows", "walkArgs", func() { g.walkPaths(true) }), g.kernel("walk_trees", "walkArgs", func() { g.walkPaths(false) }))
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
				m.FetchUnaligned(index, asm.Address{Base: bins, Index: index})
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
		m.FetchUnaligned(word, asm.Address{Base: results, Index: index})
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

// walkPaths is vector.Set.WalkRows or WalkTrees. Each path has a register, after those of the three pointers.
func (g *generator) walkPaths(byRows bool) {
	const words, keys, list, spare, firstPath asm.Reg = 1, 2, 3, 4, 5
	// A test for the end costs a fifth of a step. With two steps between tests, half a step is wasted.
	const stepsPerTest = 2
	m := g.Machine.(asm.IndexMachine)
	eachPath := func(body func(lane int, at asm.Reg)) {
		for lane := range walkLanes {
			body(lane, g.withinBudget(firstPath+asm.Reg(lane)))
		}
	}
	part := func(at asm.Reg, offset int) asm.Word { return asm.Word{Base: words, Index: at, Offset: offset} }
	step := func(lane int, at asm.Reg) {
		m.FetchUint32(spare, part(at, columnOffset))
		if byRows {
			g.Add(spare, asm.Field(fmt.Sprintf("(%s+%d)", g.p("rows"), 8*lane)))
		}
		m.FetchWord(spare, asm.Word{Base: keys, Index: spare})
		m.FetchSuccessor(at, part(at, nextOffset), spare, part(at, 0))
	}

	g.Set(words, g.p("words"))
	g.Set(keys, g.p("keys"))
	g.repeat("paths", list, asm.Unequal, g.p("outEnd"), func() {
		g.Set(list, g.p("roots"))
		if byRows {
			eachPath(func(_ int, at asm.Reg) { m.FetchUint32(at, asm.Word{Base: list}) })
		} else {
			eachPath(func(lane int, at asm.Reg) { m.FetchUint32(at, asm.Word{Base: list, Offset: 4 * lane}) })
			g.advance(list, "roots", 4*walkLanes)
		}

		g.repeat("steps", spare, asm.Unequal, 0, func() {
			for range stepsPerTest {
				eachPath(step)
			}
			g.Set(spare, 0)
			eachPath(func(_ int, at asm.Reg) { m.OrUint32(spare, part(at, columnOffset)) })
		})

		g.Set(list, g.p("out"))
		eachPath(func(lane int, at asm.Reg) {
			m.FetchWord(spare, part(at, 0))
			m.StoreWord(asm.Word{Base: list, Offset: 8 * lane}, spare)
		})
		if byRows {
			g.Add(keys, g.p("keysStep"))
		}
		g.advance(list, "out", 8*walkLanes)
	})
}
