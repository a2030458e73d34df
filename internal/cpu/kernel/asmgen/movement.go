package main

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A quad is 16 bytes, which is as far as every instruction set can shuffle.
const quadSize = 16

// shuffleWindows is package vector's.
const shuffleWindows = 4

// movementFamily has each kernel but the shuffles for whole vectors, and again for single quads where a vector is longer.
func (g *generator) movementFamily() string {
	var table strings.Builder
	table.WriteString("movers: []movers{\n")
	for _, quads := range []int{g.size() / quadSize, 1} {
		kernel := func(name string, body func()) string {
			return g.kernel(fmt.Sprintf("%s_by%d", name, quads*quadSize), "moveArgs", body)
		}
		fmt.Fprintf(&table, "{\nsize: %d,\ncopyRows: %s,\nfillRows: byWidth{", quads*quadSize, kernel("copy", func() { g.copyRows(quads) }))
		for _, width := range []int{1, 2, 4, 8} {
			fmt.Fprintf(&table, "%d: %s, ", width, kernel(fmt.Sprint("fill", 8*width), func() { g.fillRows(quads, width) }))
		}
		table.WriteString("},\ntranspose: byWidth{")
		for _, width := range []int{1, 2, 8} {
			fmt.Fprintf(&table, "%d: %s, ", width, kernel(fmt.Sprint("transpose", 8*width), func() { g.transposeElements(quads, width) }))
		}
		table.WriteString("},\n},\n")
		if quads == 1 {
			break
		}
	}

	table.WriteString("},\nshuffles: [shuffleWindows]func(*moveArgs){")
	for windows := 1; windows <= shuffleWindows; windows++ {
		fmt.Fprintf(&table, "%s, ", g.kernel(fmt.Sprint("shuffle", windows), "moveArgs", func() { g.shuffleRows(windows) }))
	}
	return table.String() + "},\n"
}

// loadQuads loads a whole vector or its first quad, and storeQuads stores that.
func (g *generator) loadQuads(d asm.Vec, a asm.Address, quads int) {
	if quads == 1 {
		g.LoadQuad(d, 0, a)
	} else {
		g.Load(d, a)
	}
}

func (g *generator) storeQuads(a asm.Address, s asm.Vec, quads int) {
	if quads == 1 {
		g.StoreQuad(a, s, 0)
	} else {
		g.Store(a, s)
	}
}

// eachMovedRow runs body with two registers at the start of each row of the input and of the output.
func (g *generator) eachMovedRow(body func(in, out asm.Reg)) {
	const in, out, rows asm.Reg = 1, 2, 3
	g.Set(in, g.p("in"))
	g.Set(out, g.p("out"))
	g.Set(rows, g.p("rows"))
	g.repeat("row", rows, asm.Unequal, 0, func() {
		body(in, out)
		g.Add(in, g.p("inPitch"))
		g.Add(out, g.p("outPitch"))
		g.Add(rows, -1)
	})
}

// coverRow runs body for four vectors of a row at a time and then for one, with two registers at the first of them. The last
// vector may overlap the one before.
func (g *generator) coverRow(in, out asm.Reg, quads int, body func(from, to asm.Reg, count int)) {
	const from, to, left asm.Reg = 4, 5, 6
	size := quads * quadSize
	g.Set(from, in)
	g.Set(to, out)
	g.Set(left, g.p("last"))
	for _, count := range []int{4, 1} {
		least := (count-1)*size + 1
		g.unless(left, asm.Less, least, func() {
			g.repeat("vector", left, asm.AtLeast, least, func() {
				body(from, to, count)
				g.Add(from, count*size)
				g.Add(to, count*size)
				g.Add(left, -count*size)
			})
		})
	}
	g.Add(from, left)
	g.Add(to, left)
	body(from, to, 1)
}

func (g *generator) copyRows(quads int) {
	vs := g.take(4)
	g.eachMovedRow(func(in, out asm.Reg) {
		g.coverRow(in, out, quads, func(from, to asm.Reg, count int) {
			for i, v := range vs[:count] {
				g.loadQuads(v, asm.Address{Base: from, Offset: i * quads * quadSize}, quads)
			}
			for i, v := range vs[:count] {
				g.storeQuads(asm.Address{Base: to, Offset: i * quads * quadSize}, v, quads)
			}
		})
	})
}

func (g *generator) fillRows(quads, width int) {
	v := g.take(1)[0]
	g.eachMovedRow(func(in, out asm.Reg) {
		g.Machine.(asm.MovementMachine).LoadRepeated(v, asm.Address{Base: in}, width)
		g.coverRow(in, out, quads, func(_, to asm.Reg, count int) {
			for i := range count {
				g.storeQuads(asm.Address{Base: to, Offset: i * quads * quadSize}, v, quads)
			}
		})
	})
}

// shuffleRows makes each quad of the output from the bytes of some windows on the input.
func (g *generator) shuffleRows(windows int) {
	const from, to, left, firstWindow asm.Reg = 4, 5, 6, 7
	m, tables := g.Pixels(), g.take(windows)
	loaded, picked, result := g.take(windows), g.take(1)[0], g.take(1)[0]
	g.Set(from, g.p("tables"))
	for i, table := range tables {
		g.LoadQuad(table, 0, asm.Address{Base: from, Offset: i * quadSize})
		g.Set(firstWindow+asm.Reg(i), asm.Field(fmt.Sprintf("(%s+%d)", g.p("windows"), i*g.pointerSize)))
	}

	g.eachMovedRow(func(in, out asm.Reg) {
		g.Set(from, in)
		g.Set(to, out)
		g.Set(left, g.p("count"))
		g.repeat("quad", left, asm.Unequal, 0, func() {
			for i, v := range loaded {
				g.LoadQuad(v, 0, asm.Address{Base: from, Index: firstWindow + asm.Reg(i)})
			}
			m.BinaryOp(asm.ShuffleBytes, result, loaded[0], tables[0])
			for i := 1; i < windows; i++ {
				m.BinaryOp(asm.ShuffleBytes, picked, loaded[i], tables[i])
				m.BinaryOp(asm.OrBits, result, result, picked)
			}
			g.StoreQuad(asm.Address{Base: to}, result, 0)
			g.Add(from, g.p("inStep"))
			g.Add(to, g.p("outStep"))
			g.Add(left, -1)
		})
	})
}

// transposeElements takes strips of rows, a quad of columns at a time. Each quad of a register is loaded from another square
// of the strip, and log₂(side) perfect shuffles transpose all those squares.
//
// A square of bytes would need seventeen registers. Its first shuffle is therefore made twice, keeping the low results and
// then the high ones, which the other shuffles never mix.
func (g *generator) transposeElements(quads, width int) {
	const column, to, left, at, firstSquare asm.Reg = 4, 5, 6, 7, 7
	m, side := g.Machine.(asm.MovementMachine), quadSize/width
	for i := 1; i < quads; i++ {
		g.Set(firstSquare+asm.Reg(i), 0)
		for range i {
			g.Add(firstSquare+asm.Reg(i), g.p("squarePitch"))
		}
	}

	loadRow := func() asm.Vec {
		v := g.take(1)[0]
		g.LoadQuad(v, 0, asm.Address{Base: at})
		for i := 1; i < quads; i++ {
			g.LoadQuad(v, i, asm.Address{Base: at, Index: firstSquare + asm.Reg(i)})
		}
		g.Add(at, g.p("inStep"))
		return v
	}
	zip := func(a, b asm.Vec) []asm.Vec {
		low, high, free := m.Zip(a, b, g.take(1)[0], width)
		g.release(free)
		return []asm.Vec{low, high}
	}
	transpose := func(half int) {
		g.Set(at, column)
		rows := make([]asm.Vec, min(side, 8))
		for i := range rows {
			rows[i] = loadRow()
		}
		for i := range side - len(rows) {
			zipped := zip(rows[i], loadRow())
			rows[i] = zipped[half]
			g.release(zipped[1-half])
		}

		for done := 1; done < len(rows); done *= 2 {
			var shuffled []asm.Vec
			for i := range len(rows) / 2 {
				shuffled = append(shuffled, zip(rows[i], rows[i+len(rows)/2])...)
			}
			rows = shuffled
		}
		for _, v := range rows {
			g.storeQuads(asm.Address{Base: to}, v, quads)
			g.Add(to, g.p("outStep"))
		}
		g.release(rows...)
	}

	g.eachMovedRow(func(in, out asm.Reg) {
		g.Set(column, in)
		g.Set(to, out)
		g.Set(left, g.p("count"))
		g.repeat("quad", left, asm.Unequal, 0, func() {
			for half := range max(1, side/8) {
				transpose(half)
			}
			g.Add(column, quadSize)
			g.Add(left, -1)
		})
	})
}
