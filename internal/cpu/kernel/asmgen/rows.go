package main

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) rowsFamily() string {
	return fmt.Sprintf("rows: [rowKinds]func(*rowArgs){\nSoftmax: %s,\nLayerNorm: %s,\nStandardise: %s,\nRowSum: %s,\nRowMax: %s,\n"+
		"RowMin: %s,\nrowExponentials: %s,\nrowShift: %s,\n},\n",
		g.kernel("row_softmax", "rowArgs", g.softmax), g.kernel("row_norm", "rowArgs", func() { g.norm(true) }),
		g.kernel("row_standardise", "rowArgs", func() { g.norm(false) }),
		g.kernel("row_sum", "rowArgs", func() { g.reduceRows(asm.Add) }),
		g.kernel("row_max", "rowArgs", func() { g.reduceRows(asm.Maximum) }),
		g.kernel("row_min", "rowArgs", func() { g.reduceRows(asm.Minimum) }),
		g.kernel("row_exponentials", "rowArgs", g.rowExponentials), g.kernel("row_shift", "rowArgs", g.rowShift))
}

// identities has the value that each reduction starts from.
var identities = map[asm.Opcode]float64{
	asm.Add: 0, asm.Max: math.Inf(-1), asm.Maximum: math.Inf(-1), asm.Minimum: math.Inf(1),
}

// reduceRow sums a formula along a row, or finds an extreme value, and leaves that in every lane of a register. With
// keep it also stores the formula in the output row.
func (g *generator) reduceRow(op asm.Opcode, unroll int, formula *term, keep bool) asm.Vec {
	neutral := number(identities[op])
	partial := g.take(unroll)
	for _, v := range partial {
		g.Constant(v, *neutral.bits)
	}
	g.sweep(unroll, []asm.Reg{rowOut, rowA}, func(count int, tail bool) {
		values := g.evaluate(formula, count, tail)
		if keep {
			g.writeOut(values, tail)
		}
		if tail {
			g.Set(rowSpare, g.p("ones"))
			inside := g.evaluate(apply(asm.IfEqual, &term{from: rowSpare}, number(0), neutral, held(values...)), 1, true)
			g.release(values...)
			values = inside
		}
		for i, v := range values {
			g.Apply(op, partial[i], partial[i], v)
		}
		g.release(values...)
	})
	for _, v := range partial[1:] {
		g.Apply(op, partial[0], partial[0], v)
	}
	g.ReduceLanes(op, partial[0], partial[1])
	g.release(partial[1:]...)
	g.rewind()
	return partial[0]
}

// update replaces a register by a formula.
func (g *generator) update(v asm.Vec, formula *term) asm.Vec {
	result := g.evaluate(formula, 1, false)[0]
	g.release(v)
	return result
}

func (g *generator) softmax() {
	x := &term{from: rowA}
	g.eachRow([]asm.Reg{rowOut, rowA}, func() {
		largest := g.reduceRow(asm.Max, 4, x, false) // a NaN that this misses still spoils the total
		total := g.reduceRow(asm.Add, min(4, g.vectors/6), raisedExp(x.minus(held(largest))), true)
		scale := g.update(total, number(1).over(held(total)))
		g.mapRow(4, []asm.Reg{rowOut}, (&term{from: rowOut}).times(held(scale)))
	})
}

// rowExponentials stores three numbers for each row: its largest element, how many equal that, and the sum of the others'
// terms in a softmax.
func (g *generator) rowExponentials() {
	x := &term{from: rowA}
	g.eachRow([]asm.Reg{rowOut, rowA}, func() {
		largest := g.reduceRow(asm.Max, 4, x, false) // a NaN that this misses still spoils the sum
		below := x.minus(held(largest))
		ties := g.reduceRow(asm.Add, 2, apply(asm.IfEqual, below, number(0), number(1), number(0)), false)
		g.StoreOne(asm.Address{Base: rowOut}, largest)
		g.StoreOne(asm.Address{Base: rowOut, Offset: 4}, ties)
		g.release(ties)

		others := g.reduceRow(asm.Add, min(4, g.vectors/6), apply(asm.IfEqual, below, number(0), number(0), raisedExp(below)), false)
		others = g.update(others, held(others).times(number(1.0/(1<<denormalBits))))
		g.StoreOne(asm.Address{Base: rowOut, Offset: 8}, others)
	})
}

// rowShift subtracts two numbers from each row, one after the other.
func (g *generator) rowShift() {
	shifts := g.take(2)
	g.eachRow([]asm.Reg{rowOut, rowA, rowB}, func() {
		g.LoadOne(shifts[0], asm.Address{Base: rowB})
		g.LoadOne(shifts[1], asm.Address{Base: rowB, Offset: 4})
		g.mapRow(4, []asm.Reg{rowOut, rowA}, (&term{from: rowA}).minus(held(shifts[0])).minus(held(shifts[1])))
	})
}

func (g *generator) norm(isAffine bool) {
	x, pointers, given := &term{from: rowA}, rowPointers[:2], g.take(3)
	if isAffine {
		pointers = rowPointers
	}
	meanScale, varianceScale, epsilon := given[0], given[1], given[2]
	g.Splat(meanScale, g.p("x"))
	g.Splat(varianceScale, g.p("y"))
	g.Splat(epsilon, g.p("z"))
	g.eachRow(pointers, func() {
		var centred *term
		var scale asm.Vec
		g.keepingDenormals(func() {
			mean := g.reduceRow(asm.Add, 4, x, false)
			// The RMS form has a meanScale of 0, and must not get NaN from an infinite sum.
			mean = g.update(mean, apply(asm.IfEqual, held(meanScale), number(0), number(0),
				held(mean).times(held(meanScale))))
			centred = x.minus(held(mean))
			squares := g.reduceRow(asm.Add, 4, centred.times(centred), false)
			scale = g.update(squares,
				number(1).over(apply(asm.Sqrt, held(squares).mulAdd(held(varianceScale), held(epsilon)))))
		})
		if isAffine {
			g.mapRow(2, pointers, centred.times(held(scale)).mulAdd(&term{from: rowB}, &term{from: rowC}))
		} else {
			g.mapRow(4, pointers, centred.times(held(scale)))
		}
	})
}

func (g *generator) reduceRows(op asm.Opcode) {
	divisor := g.take(1)[0]
	g.Splat(divisor, g.p("x"))
	g.eachRow([]asm.Reg{rowOut, rowA}, func() {
		var result asm.Vec
		g.keepingDenormals(func() { result = g.reduceRow(op, 4, &term{from: rowA}, false) })
		if op == asm.Add {
			g.Apply(asm.Div, result, result, divisor)
		}
		g.StoreOne(asm.Address{Base: rowOut}, result)
	})
}
