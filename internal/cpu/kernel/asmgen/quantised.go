package main

// This file has the element-wise kernels that take quantised bytes and give them.

import (
	"fmt"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func (g *generator) quantisedFamily() string {
	fields := fmt.Sprintf("quantisedSum: %s,\nquantisedProduct: %s,\n",
		g.kernel("quantised_sum", "quantisedArgs", func() { g.quantisedPair(false) }),
		g.kernel("quantised_product", "quantisedArgs", func() { g.quantisedPair(true) }))
	if m, ok := g.Machine.(asm.ByteTableMachine); ok {
		fields += fmt.Sprintf("lookUpBytes: %s, isTableDifferenced: %t,\n",
			g.kernel("look_up_bytes", "quantisedArgs", func() { g.lookUpBytes(m) }), m.IsTableDifferenced())
	}
	return fields
}

// quantisedPair adds or multiplies. It converts by way of float32 whose last place is 1, since the low bits of those are an
// integer.
func (g *generator) quantisedPair(isProduct bool) {
	g.SetTail(g.p("tail"))
	field := func(name string) asm.Vec { return g.argument(name).held[0] }
	toFloat, zeroPoints := field("toFloat"), []asm.Vec{field("inZeroPoint"), field("otherZeroPoint")}
	inScale, otherScale, low, high := field("inScale"), field("otherScale"), field("low"), field("high")
	rounder, toInteger, flip := g.evaluate(number(asm.RoundingOffset), 1, false)[0], field("toInteger"), field("flip")

	inputs := []stream{inputStream(1), {rowB, "other", 1, true}}
	g.walk(append([]stream{outputStream(1)}, inputs...), func() {}, func(count int, tail asm.Field) {
		var centred [2][]asm.Vec
		for i, s := range inputs {
			centred[i] = g.readBytes(s, count, tail)
			for _, v := range centred[i] {
				g.Apply(asm.Xor, v, v, toFloat)
				g.Apply(asm.Sub, v, v, zeroPoints[i])
			}
		}

		for i, v := range centred[0] {
			if isProduct {
				g.Apply(asm.Mul, v, v, centred[1][i])
			}
			g.Apply(asm.Mul, v, v, inScale)
			if !isProduct {
				g.Apply(asm.MulAdd, v, centred[1][i], otherScale, v)
			}
			g.Apply(asm.Max, v, low, v)
			g.Apply(asm.Min, v, high, v)
			g.Apply(asm.Add, v, v, rounder)
			g.Apply(asm.SubInt, v, v, toInteger)
		}
		g.release(centred[1]...)
		g.writeBytes(centred[0], flip, tail)
	})
}

// lookUpBytes takes whole vectors of bytes. To walk, an element is the four in a lane.
func (g *generator) lookUpBytes(m asm.ByteTableMachine) {
	const table = rowB
	held, in := g.take(m.ByteTableVectors()), inputStream(4)
	g.Set(table, g.p("other"))
	m.HoldByteTable(held, table)
	g.walk([]stream{outputStream(4), in}, func() {}, func(count int, tail asm.Field) {
		if tail != "" {
			return
		}
		results, spare := g.take(count), g.take(count)
		m.LookUpBytes(results, spare, held, asm.Address{Base: in.pointer}, table)
		g.writeOut(results, false)
		g.release(append(results, spare...)...)
	})
}
