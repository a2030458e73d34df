package main

// This file has the formulas of package pointwise that change the type of an element.

import "github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"

// cast returns a kernel whose lanes have the size of the larger type.
func cast(from, to element, formula func(x *term) *term) pointwiseKernel {
	return pointwiseKernel{
		table: "casts", row: "tensor." + from.name, column: "tensor." + to.name,
		laneSize: max(from.size, to.size), out: to, formula: formula(from.at(rowA)),
	}
}

func castKernels() (kernels []pointwiseKernel) {
	add := func(k ...pointwiseKernel) { kernels = append(kernels, k...) }
	same := func(x *term) *term { return x }
	toFloat := func(x *term) *term { return apply(asm.ToFloat, x) }
	toInteger := func(x *term) *term { return apply(asm.Truncate, x).fromDouble() }
	toLowBits := func(x *term) *term { return apply(asm.Truncate, x).plus(number(exactOffset)) }
	within := func(e element, bits int) *term {
		return e.at(rowA).magnitude().below(number(float64(int64(1) << bits)))
	}

	for _, e := range []element{uint8Type, int8Type, uint16Type, int16Type} {
		add(cast(e, int32Type, same), cast(int32Type, e, same), cast(e, float32Type, toFloat), quantiser(e))
	}
	for _, e := range []element{uint8Type, uint32Type, int32Type} {
		add(cast(e, int64Type, same), cast(int64Type, e, same))
	}

	for _, e := range []element{float32Type, float64Type} {
		add(cast(int64Type, e, (*term).toDouble).exactWhere(fitDoubles(int64Type.at(rowA))))
		add(cast(e, int64Type, toInteger).exactWhere(within(e, exactBits)))
		add(cast(e, boolType, func(x *term) *term { return integer(1).andNot(x.equals(number(0))) }))
	}
	for _, e := range []element{uint8Type, int32Type, int64Type} {
		add(cast(e, boolType, func(x *term) *term { return integer(1).andNot(x.equalsInt(integer(0))) }))
	}

	add(cast(int32Type, float32Type, toFloat), cast(int32Type, float64Type, (*term).toDouble))
	for _, e := range []element{uint8Type, int32Type} {
		add(cast(float32Type, e, func(x *term) *term { return apply(asm.TruncateToInt, x) }).exactWhere(within(float32Type, 31)))
		add(cast(float64Type, e, toLowBits).exactWhere(within(float64Type, exactBits)))
	}
	add(cast(float32Type, float64Type, same), cast(float64Type, float32Type, same))
	add(cast(bfloat16Type, float32Type, func(x *term) *term { return x.shiftedLeft(16) }))
	add(cast(float32Type, bfloat16Type, toBFloat16))
	return kernels
}

// toBFloat16 rounds to the nearest, or to even, and keeps a NaN one.
func toBFloat16(x *term) *term {
	const quietBit = 1 << 22
	rounded := x.plusInt(integer(0x7fff)).plusInt(x.shiftedRight(16).and(integer(1)))
	return x.equals(x).selects(rounded, x.or(integer(quietBit))).shiftedRight(16)
}

// quantiser returns the kernel of ir.Quantised. A NaN gives the lower bound.
func quantiser(to element) pointwiseKernel {
	const rounder = 3 << 22 // a sum with this is a whole number, and has that in its low bits
	low, high := 0, 1<<(8*to.size)-1
	if to.isSigned {
		low, high = -high/2-1, high/2
	}
	x, scale, zeroPoint := float32Type.operands()
	level, lowest := x.over(scale).plus(number(rounder)).plus(zeroPoint), number(float64(rounder+low))
	within := apply(asm.Min, number(float64(rounder+high)), apply(asm.IfLess, lowest, level, level, lowest))
	return pointwiseKernel{
		table: "quantisers", row: "tensor.Float32", column: "tensor." + to.name,
		laneSize: 4, out: to, formula: within,
	}
}
