package main

// This file has the formulas of package pointwise on integers and bools.

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func integerKernels() []pointwiseKernel {
	kernels := []pointwiseKernel{function("Not", boolType, boolType.at(rowA).xor(integer(1)))}
	for _, e := range []element{uint8Type, int32Type, int64Type} {
		kernels = slices.Concat(kernels, laneWiseKernels(e), orderKernels(e), wideKernels(e), divisionKernels(e))
	}
	return kernels
}

// laneWiseKernels are those that lanes of every size can compute.
func laneWiseKernels(e element) []pointwiseKernel {
	a, b, c := e.operands()
	return []pointwiseKernel{
		function("Neg", e, integer(0).minusInt(a)),
		function("Not", e, a.xor(integer(-1))),
		function("Add", e, a.plusInt(b)),
		function("Sub", e, a.minusInt(b)),
		function("And", e, a.and(b)),
		function("Or", e, a.or(b)),
		function("Xor", e, a.xor(b)),
		function("Max", e, apply(asm.MaxInt, a, b)),
		function("Min", e, apply(asm.MinInt, a, b)),
		function("Clamp", e, apply(asm.MinInt, apply(asm.MaxInt, a, b), c)),
		comparison("Equal", e, a.equalsInt(b)),
		where(e),
	}
}

// orderKernels go through the maximum for bytes, which x86 can compare only as signed.
func orderKernels(e element) []pointwiseKernel {
	a, b, _ := e.operands()
	not := func(mask *term) *term { return mask.xor(integer(-1)) }
	less, lessEqual := a.belowInt(b), not(b.belowInt(a))
	if e.size == 1 {
		greater := apply(asm.MaxInt, a, b)
		less, lessEqual = not(greater.equalsInt(a)), greater.equalsInt(b)
	}
	return []pointwiseKernel{comparison("Less", e, less), comparison("LessEqual", e, lessEqual)}
}

// wideKernels need lanes of at least 4 bytes.
func wideKernels(e element) []pointwiseKernel {
	a, b, c := e.operands()
	laneSize, zero := max(4, e.size), integer(0)
	negative := a.belowInt(zero)
	isShortShift := b.and(integer(int64(-8 * laneSize))).equalsInt(zero)
	kernels := []pointwiseKernel{
		function("Abs", e, a.xor(negative).minusInt(negative)),
		function("Sign", e, negative.minusInt(zero.belowInt(a))),
		function("Mul", e, apply(asm.MulInt, a, b)),
		function("MulAdd", e, apply(asm.MulInt, a, b).plusInt(c)),
		function("ShiftLeft", e, apply(asm.ShiftLeft, a, b).and(isShortShift)),
		function("ShiftRight", e, apply(asm.ShiftRight, a.xor(negative), b).and(isShortShift).xor(negative)),
	}
	for i := range kernels {
		kernels[i].laneSize = laneSize
	}
	return kernels
}

// An integer of less than exactBits bits, added to exactOffset, gives the sum whose low bits are that integer. That converts
// between int64 and float64, for which AVX2 has no instruction.
const (
	exactBits   = 51
	exactOffset = 3 << exactBits
)

func (t *term) toDouble() *term { return t.plusInt(number(exactOffset)).minus(number(exactOffset)) }

// fromDouble is for a whole number.
func (t *term) fromDouble() *term { return t.plus(number(exactOffset)).minusInt(number(exactOffset)) }

// fitDoubles returns the mask of the lanes in which toDouble is exact for all of some integers.
func fitDoubles(integers ...*term) *term {
	raised := integers[0].plusInt(integer(1 << exactBits))
	for _, t := range integers[1:] {
		raised = raised.or(t.plusInt(integer(1 << exactBits)))
	}
	return raised.and(integer(-2 << exactBits)).equalsInt(integer(0))
}

// divisionKernels divide in float64. A quotient of such integers that is not whole is too far from a whole number to be
// rounded to one.
func divisionKernels(e element) []pointwiseKernel {
	a, b, _ := e.operands()
	x, y := a.toDouble(), b.toDouble()
	quotient := apply(asm.Truncate, x.over(y))
	remainder := quotient.negated().mulAdd(y, x)
	modulus := remainder.plus(y.and(remainder.times(y).below(number(0))))

	kernelOf := func(name string, result *term) pointwiseKernel {
		k := function(name, e, result.fromDouble().andNot(y.equals(number(0)))).inLanesOf(8)
		if e.size == 8 {
			k = k.exactWhere(fitDoubles(e.at(rowA), e.at(rowB)))
		}
		return k
	}
	return []pointwiseKernel{kernelOf("Div", quotient), kernelOf("Rem", remainder), kernelOf("Mod", modulus)}
}
