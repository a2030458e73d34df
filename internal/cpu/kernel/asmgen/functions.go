package main

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// The exponential reduces its argument as Cody and Waite (1980) do, and the other functions are built on it. Package vector
// states and tests the errors that result.
//
// The polynomials are minimax fits. To derive them again, run Remez's or Lawson's algorithm in float64 on:
//   - e^r for |r| ≤ ln 2 / 2, at degree 5 with the first two coefficients held to 1, for the least relative error;
//   - logit(Φ(x)) as x times a polynomial of degree 6 in x², for x from 0 to 5.6, where Φ is the normal distribution
//     function. With q = 1 − Φ(x), measure the error in units of min(7e-8, 7e-9 + 3.5e-4·q) / (q·(1 − q)).

// Adding 1.5·2²³ rounds to a whole number and leaves it in the low bits; 126 more makes that an exponent field.
const rounder = 3<<22 + 126

// reduced splits e^(sign·x) into 2^(n−1) and the r, within ±ln 2 / 2, for which it is 2ⁿ·e^(sign·r). Halving the power
// keeps it finite for every finite result, and makes it 0 below the normal numbers.
func reduced(x *term, sign float64) (half, r *term) { return reducedBy(x, sign, number(rounder)) }

// reducedBy is reduced with a given rounder. One that is greater by k makes the power 2ᵏ times as large.
func reducedBy(x *term, sign float64, rounder *term) (half, r *term) {
	shifted := x.mulAdd(number(sign*math.Log2E), rounder)
	return apply(asm.Exponent, shifted), x.plusMultiple(shifted.minus(rounder), -sign*math.Ln2)
}

// twiceExp returns the coefficients of 2·e^(sign·r), for a reduced r.
func twiceExp(sign float64) []float64 {
	coefficients := []float64{1, 1, 0.499992307, 0.166671151, 0.0418902749, 0.00831250896}
	for i := range coefficients {
		coefficients[i] *= 2 * math.Pow(sign, float64(i))
	}
	return coefficients
}

const (
	// Beyond these, the power that reduced gives is 0 and infinite.
	lowestExponent, highestExponent = -87.6, 89
	// denormalBits is the power of 2 that makes every denormal number, and half the least of them, a normal one.
	denormalBits = 25
	// Below this, e^x rounds to 0.
	lowestDenormalExponent = lowestExponent - denormalBits*math.Ln2
)

// exp computes the results below 1 too large by 2^denormalBits, so that its last product underflows gradually.
func exp(x *term) *term {
	x = x.clamp(number(lowestDenormalExponent), number(highestExponent))
	ifNegative := func(yes, no float64) *term { return apply(asm.IfLess, x, number(0), number(yes), number(no)) }
	half, r := reducedBy(x, 1, ifNegative(rounder+denormalBits, rounder))
	return r.polynomial(twiceExp(1)...).times(half).times(ifNegative(1.0/(1<<denormalBits), 1))
}

// raisedExp returns 2^denormalBits · e^x, for an x of at most 0. It is never denormal, and a softmax cancels the factor.
func raisedExp(x *term) *term {
	half, r := reducedBy(apply(asm.Max, number(lowestDenormalExponent), x), 1, number(rounder+denormalBits))
	return r.polynomial(twiceExp(1)...).times(half)
}

// logistic returns scale / (1 + e^−x).
func logistic(x, scale *term) *term {
	half, r := reduced(x.clamp(number(-highestExponent), number(-lowestExponent)), -1)
	return scale.roughlyOver(r.polynomial(twiceExp(-1)...).mulAdd(half, number(1)))
}

// sigmoid is logistic(x, 1) with both terms of the quotient divided by 2^denormalBits. The denominator then stays finite
// for as long as the result is not 0, so that the result underflows gradually.
func sigmoid(x *term) *term {
	const shift = denormalBits * math.Ln2
	x = x.clamp(number(-highestExponent-shift), number(-lowestExponent-shift))
	half, r := reducedBy(x, -1, number(rounder-denormalBits))
	one := number(1.0 / (1 << denormalBits))
	return one.roughlyOver(r.polynomial(twiceExp(-1)...).mulAdd(half, one))
}

// tanhOfHalf returns tanh(x/2) as m / (m + 2), where m = e^x − 1 is formed without cancellation near 0.
func tanhOfHalf(x *term) *term {
	half, r := reduced(x.clamp(number(-20), number(20)), 1)
	m := r.polynomial(twiceExp(1)[1:]...).times(r).mulAdd(half, half.mulAdd(number(2), number(-1)))
	denominator := m.plus(number(2))

	// A rough quotient might miss 1, or pass it. Large results are therefore 1 − 2 / (m + 2).
	inverse := reciprocal(denominator)
	large := inverse.mulAdd(number(-2), number(1))
	return m.over(denominator).orOnBasic(apply(asm.IfLess, number(2), m, large, m.times(inverse)))
}

// normalLogit returns the y for which the normal distribution function at x is 1 / (1 + e^−y). The fit ends at 5.6,
// where that is within 2e-8 of 0 or 1; from there on y is a straight line.
func normalLogit(x *term) *term {
	return apply(asm.Min, number(5.6*5.6), x.times(x)).polynomial(
		1.59576845, 0.0726711974, -6.96812349e-05, -0.000109093678, 7.71038503e-06, -2.51370324e-07, 3.25318639e-09,
	).times(x)
}

// passNaN returns a if it is NaN, and otherwise t.
func passNaN(a, t *term) *term { return apply(asm.IfEqual, a, a, t, a) }

const signBit = 1 << 31

// A function is a vector.Func. Those marked long have so many temporaries that fewer are interleaved.
var functions = []struct {
	name    string
	arity   int
	long    bool
	formula func(a, b, c *term) *term
}{
	{"Copy", 1, false, func(a, _, _ *term) *term { return a }},
	{"Abs", 1, false, func(a, _, _ *term) *term { return apply(asm.And, a, raw(signBit-1)) }},
	{"Neg", 1, false, func(a, _, _ *term) *term { return apply(asm.Xor, a, raw(signBit)) }},
	{"Floor", 1, false, func(a, _, _ *term) *term { return apply(asm.Floor, a) }},
	{"Ceil", 1, false, func(a, _, _ *term) *term { return apply(asm.Ceil, a) }},
	{"Round", 1, false, func(a, _, _ *term) *term { return apply(asm.Round, a) }},
	{"Sqrt", 1, false, func(a, _, _ *term) *term { return apply(asm.Sqrt, a) }},
	{"Reciprocal", 1, false, func(a, _, _ *term) *term { return number(1).over(a) }},
	{"Exp", 1, true, func(a, _, _ *term) *term { return exp(a) }},
	{"Sigmoid", 1, true, func(a, _, _ *term) *term { return sigmoid(a) }},
	{"Silu", 1, true, func(a, _, _ *term) *term { return logistic(a, a) }},
	{"Tanh", 1, true, func(a, _, _ *term) *term { return tanhOfHalf(a.plus(a)) }},
	{"Erf", 1, true, func(a, _, _ *term) *term { return tanhOfHalf(normalLogit(a.times(number(math.Sqrt2)))) }},
	{"Gelu", 1, true, func(a, _, _ *term) *term { return logistic(normalLogit(a), a) }},
	{"GeluTanh", 1, true, func(a, _, _ *term) *term {
		slope := 2 * math.Sqrt(2/math.Pi)
		return logistic(a.times(a).polynomial(slope, slope*0.044715).times(a), a)
	}},
	{"HardSwish", 1, false, func(a, _, _ *term) *term {
		return a.polynomial(0.5, 1.0/6).clamp(number(0), number(1)).times(a)
	}},
	{"Add", 2, false, func(a, b, _ *term) *term { return a.plus(b) }},
	{"Sub", 2, false, func(a, b, _ *term) *term { return a.minus(b) }},
	{"Mul", 2, false, func(a, b, _ *term) *term { return a.times(b) }},
	{"Div", 2, false, func(a, b, _ *term) *term { return a.over(b) }},
	{"Max", 2, false, func(a, b, _ *term) *term { return passNaN(a, apply(asm.Max, a, b)) }},
	{"Min", 2, false, func(a, b, _ *term) *term { return passNaN(a, apply(asm.Min, a, b)) }},
	{"PRelu", 2, false, func(a, b, _ *term) *term { return apply(asm.IfLess, a, number(0), a.times(b), a) }},
	{"Less", 2, false, func(a, b, _ *term) *term { return apply(asm.IfLess, a, b, number(1), number(0)) }},
	{"Clamp", 3, false, func(a, b, c *term) *term { return a.clamp(b, c) }},
	{"MulAdd", 3, false, func(a, b, c *term) *term { return a.mulAdd(b, c) }},
	{"Dequantise", 3, false, func(a, b, c *term) *term { return a.minus(c).times(b) }},
	{"KeepIfLess", 3, false, func(a, b, c *term) *term { return apply(asm.IfLess, a, b, c, number(0)) }},
	{"SaturatedMulAdd", 3, false, func(a, b, c *term) *term { return a.mulAdd(b, c).clamp(number(0), number(1)) }},
	{"AddThenAdd", 3, false, func(a, b, c *term) *term { return a.plus(b).plus(c) }},
	{"AddThenMul", 3, false, func(a, b, c *term) *term { return a.plus(b).times(c) }},
	{"MulThenAdd", 3, false, func(a, b, c *term) *term { return a.times(b).plus(c) }},
	{"MulThenMul", 3, false, func(a, b, c *term) *term { return a.times(b).times(c) }},
}
