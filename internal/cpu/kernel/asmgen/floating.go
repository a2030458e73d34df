package main

// This file has the exact formulas of package pointwise on floating-point numbers.

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

func floatingKernels() []pointwiseKernel {
	kernels := float64Arithmetic()
	for _, p := range []precision{single, double} {
		kernels = slices.Concat(kernels, floatComparisons(p.element), p.remainders())
	}
	return kernels
}

// float64Arithmetic has what package vector has for float32.
func float64Arithmetic() []pointwiseKernel {
	e := float64Type
	a, b, c := e.operands()
	greater := func(x, y *term) *term { return passNaN(x, apply(asm.Max, x, y)) }
	lesser := func(x, y *term) *term { return passNaN(x, apply(asm.Min, x, y)) }
	return []pointwiseKernel{
		function("Abs", e, a.magnitude()),
		function("Neg", e, a.negated()),
		function("Floor", e, apply(asm.Floor, a)),
		function("Ceil", e, apply(asm.Ceil, a)),
		function("Round", e, apply(asm.Round, a)),
		function("Sqrt", e, apply(asm.Sqrt, a)),
		function("Reciprocal", e, number(1).over(a)),
		function("Add", e, a.plus(b)),
		function("Sub", e, a.minus(b)),
		function("Mul", e, a.times(b)),
		function("Div", e, a.over(b)),
		function("Max", e, greater(a, b)),
		function("Min", e, lesser(a, b)),
		function("PRelu", e, a.below(number(0)).selects(a.times(b), a)),
		function("Clamp", e, lesser(greater(a, b), c)),
		function("MulAdd", e, a.times(b).plus(c)),
	}
}

func floatComparisons(e element) []pointwiseKernel {
	a, b, _ := e.operands()
	return []pointwiseKernel{
		function("Sign", e, number(0).below(a.magnitude()).selects(number(1).or(a.sign()), a)),
		comparison("IsNaN", e, a.equals(a).xor(integer(-1))),
		comparison("Equal", e, a.equals(b)),
		comparison("Less", e, a.below(b)),
		comparison("LessEqual", e, a.atMost(b)),
		where(e),
	}
}

// remainders are exact while the quotient leaves a bit for its fraction. Its floor is then right or too great by one, and
// either way the fused product leaves a remainder that needs no rounding.
func (p precision) remainders() []pointwiseKernel {
	a, b, _ := p.operands()
	x, y, zero := a.magnitude(), b.magnitude(), number(0)
	quotient := apply(asm.Floor, x.over(y))
	left := quotient.negated().mulAdd(y, x)
	remainder := left.plus(y.and(left.below(zero))).or(a.sign())
	hasOtherSign := remainder.xor(b.sign()).below(zero)

	kernels := []pointwiseKernel{
		function("Rem", p.element, remainder),
		function("Mod", p.element, hasOtherSign.selects(remainder.plus(b), remainder)),
	}
	for i := range kernels {
		kernels[i] = kernels[i].onlyWhere(quotient.below(number(math.Ldexp(1, p.fraction-1)))) // an infinite divisor gives a NaN
		kernels[i].needsFusion = true
	}
	return kernels
}
