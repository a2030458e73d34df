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
	integers := func(count int, _ field) []vec { return g.evaluate(apply(opToInt, value), count, false) }
	if o == requantisedSum {
		streams = append(streams, residualStream)
		integers = g.quantisedAdd(apply(opRound, value))
	}
	g.walk(streams, begin, func(count int, tail field) { g.writeBytes(integers(count, tail), flip, tail) })
}

// quantisedAdd loads the constants of a matrix.QuantisedAdd. It returns a function that applies them to the next vectors.
func (g *generator) quantisedAdd(quantised *term) func(count int, tail field) []vec {
	scaled := quantised.mulAdd(g.argument("sumScale"), g.argument("sumShift"))
	residualScale, low, high := g.argument("residualScale").held[0], g.argument("sumLow").held[0], g.argument("sumHigh").held[0]
	return func(count int, tail field) []vec {
		sums, residuals := g.evaluate(scaled, count, false), g.readBytes(residualStream, count, tail)
		for i, v := range sums {
			g.apply(opToFloat, residuals[i], residuals[i])
			g.apply(opMulAdd, v, residuals[i], residualScale, v)
			g.apply(opMax, v, low, v)
			g.apply(opMin, v, high, v)
			g.apply(opToInt, v, v)
		}
		g.release(residuals...)
		return sums
	}
}
