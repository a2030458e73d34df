package main

import (
	"fmt"
	"math"
)

func (g *generator) rowsFamily() string {
	return fmt.Sprintf("rows: [rowKinds]func(*rowArgs){\nSoftmax: %s,\nLayerNorm: %s,\nRowSum: %s,\nRowMax: %s,\n"+
		"RowMin: %s,\n},\n",
		g.kernel("row_softmax", "rowArgs", g.softmax), g.kernel("row_norm", "rowArgs", g.norm),
		g.kernel("row_sum", "rowArgs", func() { g.reduceRows(opAdd) }),
		g.kernel("row_max", "rowArgs", func() { g.reduceRows(opMaximum) }),
		g.kernel("row_min", "rowArgs", func() { g.reduceRows(opMinimum) }))
}

// identities has the value that each reduction starts from.
var identities = map[opcode]float64{opAdd: 0, opMax: math.Inf(-1), opMaximum: math.Inf(-1), opMinimum: math.Inf(1)}

// reduceRow sums a formula along a row, or finds an extreme value, and leaves that in every lane of a register. With
// keep it also stores the formula in the output row.
func (g *generator) reduceRow(op opcode, unroll int, formula *term, keep bool) vec {
	neutral := number(identities[op])
	partial := g.take(unroll)
	for _, v := range partial {
		g.constant(v, *neutral.bits)
	}
	g.sweep(unroll, []reg{rowOut, rowA}, func(count int, tail bool) {
		values := g.evaluate(formula, count, tail)
		if keep {
			g.writeOut(values, tail)
		}
		if tail {
			g.set(rowSpare, g.p("ones"))
			inside := g.evaluate(apply(opIfEqual, &term{from: rowSpare}, number(0), neutral, held(values...)), 1, true)
			g.release(values...)
			values = inside
		}
		for i, v := range values {
			g.apply(op, partial[i], partial[i], v)
		}
		g.release(values...)
	})
	for _, v := range partial[1:] {
		g.apply(op, partial[0], partial[0], v)
	}
	g.reduceLanes(op, partial[0], partial[1])
	g.release(partial[1:]...)
	g.rewind()
	return partial[0]
}

// update replaces a register by a formula.
func (g *generator) update(v vec, formula *term) vec {
	result := g.evaluate(formula, 1, false)[0]
	g.release(v)
	return result
}

func (g *generator) softmax() {
	x := &term{from: rowA}
	g.eachRow([]reg{rowOut, rowA}, func() {
		largest := g.reduceRow(opMax, 4, x, false) // a NaN that this misses still spoils the total
		total := g.reduceRow(opAdd, min(4, g.vectors/6), raisedExp(x.minus(held(largest))), true)
		scale := g.update(total, number(1).over(held(total)))
		g.mapRow(4, []reg{rowOut}, (&term{from: rowOut}).times(held(scale)))
	})
}

func (g *generator) norm() {
	x, pointers, given := &term{from: rowA}, []reg{rowOut, rowA, rowB, rowC}, g.take(3)
	meanScale, varianceScale, epsilon := given[0], given[1], given[2]
	g.splat(meanScale, g.p("x"))
	g.splat(varianceScale, g.p("y"))
	g.splat(epsilon, g.p("z"))
	g.eachRow(pointers, func() {
		var centred *term
		var scale vec
		g.keepingDenormals(func() {
			mean := g.reduceRow(opAdd, 4, x, false)
			// The RMS form has a meanScale of 0, and must not get NaN from an infinite sum.
			mean = g.update(mean, apply(opIfEqual, held(meanScale), number(0), number(0),
				held(mean).times(held(meanScale))))
			centred = x.minus(held(mean))
			squares := g.reduceRow(opAdd, 4, centred.times(centred), false)
			scale = g.update(squares,
				number(1).over(apply(opSqrt, held(squares).mulAdd(held(varianceScale), held(epsilon)))))
		})
		g.mapRow(2, pointers, centred.times(held(scale)).mulAdd(&term{from: rowB}, &term{from: rowC}))
	})
}

func (g *generator) reduceRows(op opcode) {
	divisor := g.take(1)[0]
	g.splat(divisor, g.p("x"))
	g.eachRow([]reg{rowOut, rowA}, func() {
		var result vec
		g.keepingDenormals(func() { result = g.reduceRow(op, 4, &term{from: rowA}, false) })
		if op == opAdd {
			g.apply(opDiv, result, result, divisor)
		}
		g.storeOne(address{base: rowOut}, result)
	})
}
