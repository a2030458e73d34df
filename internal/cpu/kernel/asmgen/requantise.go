package main

import (
	"fmt"
	"strings"
)

var (
	scaleStream     = stream{3, "scale", 4, false}
	shiftStream     = stream{4, "shift", 4, false}
	zeroPointStream = stream{7, "zeroPoints", 4, false}
	residualStream  = stream{8, "residual", 1, true}
)

// An output is a matrix.Output.
type output int

const (
	accumulated output = iota
	dequantised
	requantised
	requantisedSum
)

var outputNames = []string{"Accumulated", "Dequantised", "Requantised", "RequantisedSum"}

// requantiseFamily adds no descriptor. It declares a table to which the int8 descriptors point.
func (g *generator) requantiseFamily() string {
	kernels := func(suffix string, hasZeroPoints bool) string {
		var list strings.Builder
		for o, name := range outputNames {
			fmt.Fprintf(&list, "%s: %s,\n", name, g.kernel("output_"+strings.ToLower(name)+suffix, "requantiseArgs", func() {
				g.requantise(output(o), hasZeroPoints)
			}))
		}
		return "[outputs]func(*requantiseArgs){\n" + list.String() + "}"
	}
	symmetric, asymmetric := kernels("", false), kernels("_asymmetric", true)
	fmt.Fprintf(g.declarations, "\nvar requantisers_%s = requantisers{\nlanes: %d,\nsymmetric: %s,\nasymmetric: %s,\n}\n\n",
		g.target.name, g.lanes, symmetric, asymmetric)
	return ""
}

// requantise turns accumulators into an output. All but the residual and the output are padded to whole vectors.
func (g *generator) requantise(o output, hasZeroPoints bool) {
	g.setTail(g.p("tail"))
	streams, value, begin := []stream{outputStream(4), inputStream(4)}, inputStream(4).term(), func() {}
	if hasZeroPoints {
		rowSum := g.take(1)[0]
		streams = append(streams, zeroPointStream)
		value = apply(opSubInt, value, apply(opMulInt, zeroPointStream.term(), held(rowSum)))
		begin = func() {
			g.set(rowLeft, g.p("rowSums"))
			g.loadOne(rowSum, address{base: rowLeft})
			g.advance(rowSpare, "rowSums", g.p("rowSumsPitch"))
		}
	}
	if o >= dequantised {
		streams = append(streams, scaleStream, shiftStream)
		value = apply(opToFloat, value).mulAdd(scaleStream.term(), shiftStream.term())
	}
	if o <= dequantised {
		g.walk(streams, begin, func(count int, tail field) {
			results := g.evaluate(value, count, false)
			g.writeOut(results, tail != "")
			g.release(results...)
		})
		return
	}

	streams[0] = outputStream(1)
	value = value.clamp(g.argument("low"), g.argument("high"))
	flip := g.argument("flip").held[0]
	round := g.byteRounding()
	integers := func(count int, _ field) []vec { return g.evaluate(round(opToInt, value), count, false) }
	if o == requantisedSum {
		streams = append(streams, residualStream)
		integers = g.quantisedAdd(round(opRound, value), round)
	}
	g.walk(streams, begin, func(count int, tail field) { g.writeBytes(integers(count, tail), flip, tail) })
}

// roundingOffset is so large that a sum with it is rounded to a whole number, which then stands in the low bits.
const roundingOffset = 3 << 22

// A rounding applies opRound or opToInt.
type rounding func(op opcode, t *term) *term

// byteRounding returns the quickest for numbers from 0 to 255. 32-bit NEON has neither opcode for whole vectors.
func (g *generator) byteRounding() rounding {
	if g.arch != "arm" {
		return func(op opcode, t *term) *term { return apply(op, t) }
	}

	offset := held(g.evaluate(number(roundingOffset), 1, false)...)
	return func(op opcode, t *term) *term {
		if op == opRound {
			return t.plus(offset).minus(offset)
		}
		return apply(opSubInt, offset, offset.minus(t)) // in this order a NaN is negative, and is stored as 0
	}
}

// quantisedAdd loads the constants of a matrix.QuantisedAdd. It returns a function that applies them to the next vectors.
func (g *generator) quantisedAdd(quantised *term, round rounding) func(count int, tail field) []vec {
	scaled := quantised.mulAdd(g.argument("sumScale"), g.argument("sumShift"))
	residualScale, low, high := g.argument("residualScale").held[0], g.argument("sumLow").held[0], g.argument("sumHigh").held[0]
	return func(count int, tail field) []vec {
		sums, residuals := g.evaluate(scaled, count, false), g.readBytes(residualStream, count, tail)
		for i, v := range sums {
			g.apply(opToFloat, residuals[i], residuals[i])
			g.apply(opMulAdd, v, residuals[i], residualScale, v)
			g.apply(opMax, v, low, v)
			g.apply(opMin, v, high, v)
			sum := &term{owned: []vec{v}}
			sums[i] = g.evaluateAll([]*term{round(opToInt, sum)}, []*term{sum})[0]
		}
		g.release(residuals...)
		return sums
	}
}
