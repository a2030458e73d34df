package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A foldType is the elements of a vector.Fold, and the totals that it keeps of them. Sizes are in bytes.
type foldType struct {
	name                string // of the constant in package vector
	size, totalSize     int
	isFloat, isUnsigned bool
}

// A fold is one operation on one type.
type fold struct {
	foldType
	opName   string
	op       asm.Opcode
	identity uint64
}

func folds() (all []fold) {
	for _, t := range []foldType{{"Float32", 4, 8, true, false}, {"Float64", 8, 8, true, false}} {
		all = append(all, fold{t, "Sum", asm.Add, 0}, fold{t, "Squares", asm.Add, 0}, fold{t, "Magnitudes", asm.Add, 0},
			fold{t, "Product", asm.Mul, math.Float64bits(1)})
	}
	for _, t := range []foldType{
		{"Uint8", 1, 4, false, true}, {"Int8", 1, 4, false, false}, {"Int32", 4, 8, false, false}, {"Int64", 8, 8, false, false},
	} {
		all = append(all, fold{t, "Sum", asm.AddInt, 0})
	}

	addExtremes := func(name string, size int, isFloat bool, lowest, highest uint64) {
		t, greater, lesser := foldType{name: name, size: size, totalSize: size, isFloat: isFloat}, asm.MaxInt, asm.MinInt
		if isFloat {
			greater, lesser = asm.Maximum, asm.Minimum
		}
		all = append(all, fold{t, "Max", greater, lowest}, fold{t, "Min", lesser, highest})
	}
	addExtremes("Float32", 4, true, 0xff800000, 0x7f800000)
	addExtremes("Float64", 8, true, math.Float64bits(math.Inf(-1)), math.Float64bits(math.Inf(1)))
	addExtremes("Uint8", 1, false, 0, math.MaxUint8)
	addExtremes("Int32", 4, false, 1<<31, math.MaxInt32)
	addExtremes("Int64", 8, false, 1<<63, math.MaxInt64)
	return all
}

// foldFamily leaves floating point to Go on a target that flushes denormal numbers.
func (g *generator) foldFamily() string {
	_, flushes := g.Machine.(asm.FlushingMachine)
	var table strings.Builder
	var finder string // which a minimum shares with the maximum before it
	for _, f := range folds() {
		if !g.hasLanes(f.totalSize) || f.isFloat && flushes {
			continue
		}
		kernel := func(kind string, body func()) string {
			name := strings.ToLower(fmt.Sprintf("%s_%s_%s", kind, f.opName, f.name))
			return g.kernel(name, "foldArgs", func() { g.inLanes(f.totalSize, body) })
		}
		fmt.Fprintf(&table, "{op: Fold%s, element: fold%s, totalSize: %d, rows: %s, columns: %s", f.opName, f.name, f.totalSize,
			kernel("rows", func() { g.foldRows(f) }), kernel("columns", func() { g.foldColumns(f, false) }))
		if (f.opName == "Max" || f.opName == "Min") && f.size > 1 {
			if f.opName == "Max" {
				finder = kernel("find", func() { g.findInColumns(f) })
			}
			fmt.Fprintf(&table, ", find: %s", finder)
		}
		if (f.opName == "Sum" || f.opName == "Product") && f.size > 1 {
			fmt.Fprintf(&table, ", scan: %s", kernel("scan", func() { g.foldColumns(f, true) }))
		}
		table.WriteString("},\n")
	}
	return fmt.Sprintf("folds: []foldKernels{\n%s},\n", &table)
}

// foldUnroll is the vectors of totals that are kept at once, so that the latency of each is hidden.
const foldUnroll = 4

// foldStep returns the bytes of the elements that go into a vector of totals.
func (g *generator) foldStep(f fold) int { return g.size() / f.totalSize * f.size }

// foldInto combines a vector with the totals, and may overwrite it.
func (g *generator) foldInto(f fold, totals, v, spare asm.Vec) {
	switch {
	case g.typed().Has(f.op):
		g.Apply(f.op, totals, totals, v)
		return
	case f.op == asm.MaxInt:
		g.Apply(asm.MaskLessInt, spare, totals, v)
	default:
		g.Apply(asm.MaskLessInt, spare, v, totals)
	}
	g.Apply(asm.Select, totals, spare, v, totals)
}

// foldElements combines consecutive elements with some vectors of totals.
func (g *generator) foldElements(f fold, totals []asm.Vec, from asm.Reg) {
	loaded, spare := g.take(len(totals)), g.take(1)
	for i, v := range loaded {
		a := asm.Address{Base: from, Offset: i * g.foldStep(f)}
		switch {
		case f.size == f.totalSize:
			g.Load(v, a)
		case f.isFloat:
			g.typed().LoadSingles(v, a)
		default:
			g.typed().LoadExtended(v, a, f.size, !f.isUnsigned)
		}
	}
	if f.opName == "Magnitudes" {
		g.typed().Literal(spare[0], math.MaxInt64)
	}
	for i, v := range loaded {
		switch f.opName {
		case "Squares":
			g.Apply(asm.Mul, v, v, v)
		case "Magnitudes":
			g.Apply(asm.And, v, v, spare[0])
		}
		g.foldInto(f, totals[i], v, spare[0])
	}
	g.release(append(loaded, spare...)...)
}

// eachFoldGroup runs body until the vectors of a row are used up: for foldUnroll at a time, and then for one.
func (g *generator) eachFoldGroup(left asm.Reg, body func(count int)) {
	g.Set(left, g.p("vectors"))
	for _, count := range []int{foldUnroll, 1} {
		g.unless(left, asm.Less, count, func() {
			g.repeat("group", left, asm.AtLeast, count, func() {
				body(count)
				g.Add(left, -count)
			})
		})
	}
}

// foldRows stores a vector of totals for each row.
func (g *generator) foldRows(f fold) {
	const row, from, to, rows, left asm.Reg = 1, 2, 3, 4, 5
	totals, spare := g.take(foldUnroll), g.take(1)[0]
	g.Set(row, g.p("in"))
	g.Set(to, g.p("totals"))
	g.Set(rows, g.p("rows"))
	g.repeat("row", rows, asm.Unequal, 0, func() {
		for _, v := range totals {
			g.typed().Literal(v, f.identity)
		}
		g.Set(from, row)
		g.eachFoldGroup(left, func(count int) {
			g.foldElements(f, totals[:count], from)
			g.Add(from, count*g.foldStep(f))
		})

		for _, v := range totals[1:] {
			g.foldInto(f, totals[0], v, spare)
		}
		g.Store(asm.Address{Base: to}, totals[0])
		g.Add(to, g.size())
		g.Add(row, g.p("inPitch"))
		g.Add(rows, -1)
	})
}

// foldColumns combines all the rows with the totals. A scan also stores those after each row.
func (g *generator) foldColumns(f fold, scans bool) {
	const column, from, totalsAt, rows, left, outColumn, to asm.Reg = 1, 2, 3, 4, 5, 6, 7
	all := g.take(foldUnroll)
	g.Set(column, g.p("in"))
	g.Set(totalsAt, g.p("totals"))
	g.Set(outColumn, g.p("out"))
	g.eachFoldGroup(left, func(count int) {
		totals := all[:count]
		for i, v := range totals {
			g.Load(v, asm.Address{Base: totalsAt, Offset: i * g.size()})
		}

		g.Set(from, column)
		g.Set(to, outColumn)
		g.Set(rows, g.p("rows"))
		g.repeat("row", rows, asm.Unequal, 0, func() {
			g.foldElements(f, totals, from)
			if scans {
				g.storeScanned(f, to, totals)
				g.Add(to, g.p("outPitch"))
			}
			g.Add(from, g.p("inPitch"))
			g.Add(rows, -1)
		})

		for i, v := range totals {
			g.Store(asm.Address{Base: totalsAt, Offset: i * g.size()}, v)
		}
		g.Add(totalsAt, count*g.size())
		g.Add(column, count*g.foldStep(f))
		g.Add(outColumn, count*g.foldStep(f))
	})
}

// findInColumns stores the number of the last row in which each column has its total, or a NaN.
func (g *generator) findInColumns(f fold) {
	const column, from, totalsAt, rows, left, to asm.Reg = 1, 2, 3, 4, 5, 6
	allTotals, allPlaces, row := g.take(foldUnroll), g.take(foldUnroll), g.take(1)[0]
	g.Set(column, g.p("in"))
	g.Set(totalsAt, g.p("totals"))
	g.Set(to, g.p("out"))
	g.eachFoldGroup(left, func(count int) {
		totals, places := allTotals[:count], allPlaces[:count]
		for i := range count {
			g.Load(totals[i], asm.Address{Base: totalsAt, Offset: i * g.size()})
		}

		g.typed().Literal(row, 0)
		g.Set(from, column)
		g.Set(rows, g.p("rows"))
		g.repeat("row", rows, asm.Unequal, 0, func() {
			spare := g.take(2)
			x, mask := spare[0], spare[1]
			for i := range count {
				g.Load(x, asm.Address{Base: from, Offset: i * g.size()})
				if f.isFloat {
					g.Apply(asm.MaskEqual, mask, x, x)
					g.Apply(asm.Select, places[i], mask, places[i], row)
					g.Apply(asm.MaskEqual, mask, x, totals[i])
				} else {
					g.Apply(asm.MaskEqualInt, mask, x, totals[i])
				}
				g.Apply(asm.Select, places[i], mask, row, places[i])
			}
			g.typed().Literal(x, 1)
			g.Apply(asm.AddInt, row, row, x)
			g.release(spare...)
			g.Add(from, g.p("inPitch"))
			g.Add(rows, -1)
		})

		for i, v := range places {
			g.Store(asm.Address{Base: to, Offset: i * g.size()}, v)
		}
		for _, r := range []asm.Reg{totalsAt, column, to} {
			g.Add(r, count*g.size())
		}
	})
}

// storeScanned stores vectors of totals in the type of the elements, and leaves them as they are.
func (g *generator) storeScanned(f fold, to asm.Reg, totals []asm.Vec) {
	if f.size == f.totalSize {
		for i, v := range totals {
			g.Store(asm.Address{Base: to, Offset: i * g.size()}, v)
		}
		return
	}

	copies := g.take(len(totals))
	for i, v := range copies {
		g.Apply(asm.Move, v, totals[i])
		if f.isFloat {
			g.typed().StoreSingles(asm.Address{Base: to, Offset: i * g.foldStep(f)}, v)
		}
	}
	if !f.isFloat {
		g.typed().StoreTruncated(asm.Address{Base: to}, copies, f.size)
	}
	g.release(copies...)
}
