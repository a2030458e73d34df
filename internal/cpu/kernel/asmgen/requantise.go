package main

import (
	"fmt"
	"strings"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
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
			fmt.Fprintf(&list, "%s: %s,\n", name,
				g.kernel("output_"+strings.ToLower(name)+suffix, "requantiseArgs", func() {
					g.requantise(output(o), hasZeroPoints)
				}))
		}
		return "[outputs]func(*requantiseArgs){\n" + list.String() + "}"
	}
	symmetric, asymmetric := kernels("", false), kernels("_asymmetric", true)
	fmt.Fprintf(g.declarations, "\nvar requantisers_%s = requantisers{\nlanes: %d,\nsymmetric: %s,\nasymmetric: %s,\n}\n\n",
		g.name, g.lanes, symmetric, asymmetric)
	return ""
}

// requantise turns accumulators into an output. All but the residual and the output are padded to whole vectors.
func (g *generator) requantise(o output, hasZeroPoints bool) {
	g.SetTail(g.p("tail"))
	streams, value, begin := []stream{outputStream(4), inputStream(4)}, inputStream(4).term(), func() {}
	if hasZeroPoints {
		rowSum := g.take(1)[0]
		streams = append(streams, zeroPointStream)
		value = apply(asm.SubInt, value, apply(asm.MulInt, zeroPointStream.term(), held(rowSum)))
		begin = func() {
			g.Set(rowLeft, g.p("rowSums"))
			g.LoadOne(rowSum, asm.Address{Base: rowLeft})
			g.advance(rowSpare, "rowSums", g.p("rowSumsPitch"))
		}
	}
	if o >= dequantised {
		streams = append(streams, scaleStream, shiftStream)
		value = apply(asm.ToFloat, value).mulAdd(scaleStream.term(), shiftStream.term())
	}
	if o <= dequantised {
		g.walk(streams, begin, func(count int, tail asm.Field) {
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
	integers := func(count int, _ asm.Field) []asm.Vec { return g.evaluate(round(asm.ToInt, value), count, false) }
	if o == requantisedSum {
		streams = append(streams, residualStream)
		integers = g.quantisedAdd(round(asm.Round, value), round)
	}
	g.walk(streams, begin, func(count int, tail asm.Field) { g.writeBytes(integers(count, tail), flip, tail) })
}

// A rounding applies Round or ToInt.
type rounding func(op asm.Opcode, t *term) *term

// byteRounding returns the quickest for numbers from 0 to 255. 32-bit NEON has neither opcode for whole vectors.
func (g *generator) byteRounding() rounding {
	if g.arch != "arm" {
		return func(op asm.Opcode, t *term) *term { return apply(op, t) }
	}

	offset := held(g.evaluate(number(asm.RoundingOffset), 1, false)...)
	return func(op asm.Opcode, t *term) *term {
		if op == asm.Round {
			return t.plus(offset).minus(offset)
		}
		return apply(asm.SubInt, offset, offset.minus(t)) // in this order a NaN is negative, and is stored as 0
	}
}

// quantisedAdd loads the constants of a matrix.QuantisedAdd. It returns a function that applies them to the next vectors.
func (g *generator) quantisedAdd(quantised *term, round rounding) func(count int, tail asm.Field) []asm.Vec {
	scaled := quantised.mulAdd(g.argument("sumScale"), g.argument("sumShift"))
	residualScale := g.argument("residualScale").held[0]
	low, high := g.argument("sumLow").held[0], g.argument("sumHigh").held[0]
	return func(count int, tail asm.Field) []asm.Vec {
		sums, residuals := g.evaluate(scaled, count, false), g.readBytes(residualStream, count, tail)
		for i, v := range sums {
			g.Apply(asm.ToFloat, residuals[i], residuals[i])
			g.Apply(asm.MulAdd, v, residuals[i], residualScale, v)
			g.Apply(asm.Max, v, low, v)
			g.Apply(asm.Min, v, high, v)
			sum := &term{owned: []asm.Vec{v}}
			sums[i] = g.evaluateAll([]*term{round(asm.ToInt, sum)}, []*term{sum})[0]
		}
		g.release(residuals...)
		return sums
	}
}
