package main

// This file has the loop and the table of package pointwise. The formulas are in elementary.go, floating.go, integers.go
// and casts.go.

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// An element is a type in memory, by its name in package tensor.
type element struct {
	name              string
	size              int
	isFloat, isSigned bool
}

var (
	boolType     = element{name: "Bool", size: 1}
	uint8Type    = element{name: "Uint8", size: 1}
	uint16Type   = element{name: "Uint16", size: 2}
	uint32Type   = element{name: "Uint32", size: 4}
	int8Type     = element{name: "Int8", size: 1, isSigned: true}
	int16Type    = element{name: "Int16", size: 2, isSigned: true}
	int32Type    = element{name: "Int32", size: 4, isSigned: true}
	int64Type    = element{name: "Int64", size: 8, isSigned: true}
	bfloat16Type = element{name: "BFloat16", size: 2} // which is loaded and stored as its bits
	float32Type  = element{name: "Float32", size: 4, isFloat: true}
	float64Type  = element{name: "Float64", size: 8, isFloat: true}
)

// at returns the elements at a pointer, extended or converted to the size of a lane.
func (e element) at(pointer asm.Reg) *term { return &term{from: pointer, element: &e} }

// operands returns the three operands of a function, all of this type.
func (e element) operands() (a, b, c *term) { return e.at(rowA), e.at(rowB), e.at(rowC) }

// A pointwiseKernel stores a formula of up to three operands.
type pointwiseKernel struct {
	table       string // a field of pointwise.Set
	row, column string // its indices, as Go source
	laneSize    int
	out         element
	formula     *term
	// guard is a mask of the lanes for which the formula holds, or nil if it always does.
	guard       *term
	marks       bool // the other lanes get a NaN
	needsFusion bool // it is exact only with a fused multiply-add
}

// function returns the kernel of an ir.Func, in lanes that have the size of its operands.
func function(name string, of element, formula *term) pointwiseKernel {
	return pointwiseKernel{
		table: "functions", row: "tensor." + of.name, column: "ir." + name, laneSize: of.size, out: of, formula: formula,
	}
}

// comparison returns the kernel of a function that is true where a mask is set.
func comparison(name string, of element, mask *term) pointwiseKernel {
	k := function(name, of, mask.and(integer(1)))
	k.out = boolType
	return k
}

func where(of element) pointwiseKernel {
	_, yes, no := of.operands()
	return function("Where", of, boolType.at(rowA).equalsInt(integer(0)).selects(no, yes))
}

// onlyWhere marks the results outside a guard, so that Go computes only those again.
func (k pointwiseKernel) onlyWhere(guard *term) pointwiseKernel {
	k.guard, k.marks = guard, true
	return k
}

// exactWhere is for a formula that gives what Go does, which may therefore compute all the results again.
func (k pointwiseKernel) exactWhere(guard *term) pointwiseKernel {
	k.guard = guard
	return k
}

// guardKind returns its name in package pointwise.
func (k pointwiseKernel) guardKind() string {
	switch {
	case k.guard == nil:
		return "unguarded"
	case k.marks:
		return "marking"
	}
	return "allOrNone"
}

func (k pointwiseKernel) inLanesOf(size int) pointwiseKernel {
	k.laneSize = size
	return k
}

// stored returns the formula with its marks, and without the bits that a narrow integer has no room for.
func (k pointwiseKernel) stored() *term {
	formula := k.formula
	if k.marks {
		formula = k.guard.selects(formula, integer(-1)) // which is a NaN
	}
	if k.out.size < min(4, k.laneSize) && k.out != boolType {
		formula = formula.and(integer(1<<(8*k.out.size) - 1))
	}
	return formula
}

func (g *generator) pointwiseFamily() string {
	tables := map[string]map[string]string{"functions": {}, "casts": {}, "quantisers": {}}
	for _, k := range slices.Concat(integerKernels(), floatingKernels(), elementaryKernels(), castKernels()) {
		if !g.hasLanes(k.laneSize) || k.needsFusion && g.basicFloat {
			continue
		}
		unqualified := strings.NewReplacer("tensor.", "", "ir.", "")
		name := strings.ToLower(unqualified.Replace(k.table[:len(k.table)-1] + "_" + k.row + "_" + k.column))
		count := g.pointwiseUnroll(k)
		name = g.kernel(name, "args", func() { g.inLanes(k.laneSize, func() { g.pointwise(k, count) }) })
		tables[k.table][k.row] += fmt.Sprintf("%s: {%s, %d, %s},\n", k.column, name, count*g.size()/k.laneSize, k.guardKind())
	}

	var source strings.Builder
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		fmt.Fprintf(&source, "%s: %sTable{\n", table, table[:len(table)-1])
		for _, row := range slices.Sorted(maps.Keys(tables[table])) {
			fmt.Fprintf(&source, "%s: {\n%s},\n", row, tables[table][row])
		}
		source.WriteString("},\n")
	}
	return source.String()
}

// pointwiseUnroll returns the vectors in a block: as many as the registers allow, up to a limit. Longer blocks would send
// more short rows through the staging buffers.
func (g *generator) pointwiseUnroll(k pointwiseKernel) int {
	const shortDepth, mostElements, mostBytes = 4, 64, 128
	count := min(4, mostBytes/g.size(), mostElements*k.laneSize/g.size())
	if k.stored().depth() > shortDepth {
		count = min(count, 2)
	}
	available := g.vectors + len(g.tailMask)
	if k.guard != nil {
		available--
	}
	fits := func(t *term) bool { return t == nil || g.registersFor(t, k.laneSize, count) <= available }
	for count > 1 && (!fits(k.stored()) || !k.marks && !fits(k.guard)) {
		count /= 2
	}
	return count
}

// registersFor evaluates a formula into a listing that is thrown away, and returns how many vector registers that took.
func (g *generator) registersFor(formula *term, laneSize, count int) int {
	trial := &generator{target: g.target, Listing: asm.NewListing(g.arch)}
	trial.Machine = g.machine(trial.Listing)
	for v := range asm.Vec(256) {
		trial.release(v)
	}
	trial.inLanes(laneSize, func() { trial.evaluate(formula, count, false) })
	return int(trial.highestTaken) + 1
}

// loads returns the size of the elements at each pointer that a formula reads.
func (t *term) loads() map[asm.Reg]int {
	sizes, seen := map[asm.Reg]int{}, map[*term]bool{}
	var visit func(t *term)
	visit = func(t *term) {
		if t.element != nil {
			sizes[t.from] = t.element.size
		}
		for _, o := range t.operands {
			if !seen[o] {
				seen[o] = true
				visit(o)
			}
		}
	}
	visit(t)
	return sizes
}

// pointwise computes whole blocks of each row. With a guard, it leaves a mask of the lanes in which that always held.
func (g *generator) pointwise(k pointwiseKernel, count int) {
	g.release(g.tailMask...)
	formula, valid := k.stored(), asm.Vec(0)
	if k.guard != nil {
		valid = g.take(1)[0]
		g.typed().Literal(valid, ^uint64(0))
	}

	sizes := formula.loads()
	sizes[rowOut] = k.out.size
	pointers := slices.Sorted(maps.Keys(sizes))
	g.alongRows(pointers, func() {
		g.Set(rowLeft, g.p("blocks"))
		g.repeat("block", rowLeft, asm.Unequal, 0, func() {
			if k.guard != nil && !k.marks {
				g.noteGuard(valid, k.guard, count)
			}
			results := g.evaluateExactly(formula, count, false)
			if k.marks {
				g.noteMarks(valid, results)
			}
			g.storeElements(results, k.out)
			g.release(results...)
			for _, r := range pointers {
				g.Add(r, count*g.size()/k.laneSize*sizes[r])
			}
			g.Add(rowLeft, -1)
		})
	})

	if k.guard != nil {
		g.Set(rowSpare, g.p("valid"))
		g.Store(asm.Address{Base: rowSpare}, valid)
	}
}

// noteGuard clears the lanes of a mask in which a guard does not hold.
func (g *generator) noteGuard(valid asm.Vec, guard *term, count int) {
	holds := g.evaluate(guard, count, false)
	for _, v := range holds[1:] {
		g.Apply(asm.And, holds[0], holds[0], v)
	}
	g.Apply(asm.And, valid, valid, holds[0])
	g.release(holds...)
}

// noteMarks clears the lanes of a mask in which a result is a NaN.
func (g *generator) noteMarks(valid asm.Vec, results []asm.Vec) {
	spare := g.take(1)[0]
	for _, v := range results {
		g.Apply(asm.MaskEqual, spare, v, v)
		g.Apply(asm.And, valid, valid, spare)
	}
	g.release(spare)
}

// loadElements loads the ith vector of a term that has an element.
func (g *generator) loadElements(d asm.Vec, t *term, i int) {
	e := t.element
	a := asm.Address{Base: t.from, Offset: i * g.size() / g.laneSize * e.size}
	switch {
	case e.size == g.laneSize:
		g.Load(d, a)
	case e.isFloat:
		g.typed().LoadSingles(d, a)
	default:
		g.typed().LoadExtended(d, a, e.size, e.isSigned)
	}
}

func (g *generator) storeElements(results []asm.Vec, e element) {
	switch {
	case e.size == g.laneSize:
		g.writeOut(results, false)
	case e.isFloat:
		for i, v := range results {
			g.typed().StoreSingles(asm.Address{Base: rowOut, Offset: i * g.size() / 2}, v)
		}
	default:
		g.typed().StoreTruncated(asm.Address{Base: rowOut}, results, e.size)
	}
}
