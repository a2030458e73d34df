package main

// This file has the elementary functions of package pointwise, which states and tests their errors. Each reduces its
// argument as in Cody and Waite, "Software Manual for the Elementary Functions" (1980), and then sums a polynomial. A
// guard leaves the arguments that are out of a formula's range to Go.
//
// Most polynomials are Taylor's. Those given as numbers are minimax fits for the least relative error, which Lawson's
// algorithm gives again in float64:
//   - log(1 + f) as f + f²·P(f) for 1 + f from √½ to √2, at degree 8;
//   - atan t as t + t³·P(t²) for t up to 1, at degree 7;
//   - asin t as t + t³·P(t²) for t up to ½, at degree 4.

import (
	"math"
	"math/big"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/asmgen/asm"
)

// A precision is a floating-point type in lanes, with the terms that each series needs for it.
type precision struct {
	element
	fraction, bias int // the bits of the fraction, and the bias of the exponent

	expTerms, logTerms, sineTerms int
	expLimit                      float64 // within which e^x and its reciprocal are normal numbers
	angleLimit                    float64 // within which a multiple of π/2 is subtracted exactly enough
}

var (
	single = precision{element: float32Type, fraction: 23, bias: 127, expTerms: 6, sineTerms: 4, expLimit: 87, angleLimit: 1 << 20}
	double = precision{
		element: float64Type, fraction: 52, bias: 1023, expTerms: 12, logTerms: 10, sineTerms: 8, expLimit: 708, angleLimit: 1 << 28,
	}
	// roughDouble has about 35 good bits, for a result that is rounded to float32.
	roughDouble = precision{element: float64Type, fraction: 52, bias: 1023, expTerms: 8, logTerms: 6}
)

const (
	piDigits  = "3.141592653589793238462643383279502884197169399375105820974944592"
	ln2Digits = "0.693147180559945309417232121458176568075500134360255254120680009"
)

// pieces splits a constant into numbers of the given bits each, whose sum is the constant to about all those bits.
func pieces(digits string, bits ...uint) []float64 {
	rest, _ := new(big.Float).SetPrec(256).SetString(digits)
	parts := make([]float64, len(bits))
	for i := range parts {
		part := new(big.Float).SetPrec(bits[i]).Set(rest)
		parts[i], _ = part.Float64()
		rest.Sub(rest, part)
	}
	return parts
}

// lessMultiple returns t − n·scale·c, where c is the sum of some pieces.
func (t *term) lessMultiple(n *term, scale float64, pieces []float64) *term {
	for _, piece := range pieces {
		t = n.mulAdd(number(-scale*piece), t)
	}
	return t
}

// ln2 has a first piece whose product with any exponent is exact.
func (p precision) ln2() []float64 { return pieces(ln2Digits, uint(p.fraction-11), uint(p.fraction+1)) }

// taylor returns so many coefficients 1/k!, for k from first on by a step. With a step of 2 their signs alternate from −.
func taylor(first, step, count int) []float64 {
	coefficients := make([]float64, count)
	for i := range coefficients {
		factorial := 1.0
		for k := range first + i*step {
			factorial *= float64(k + 1)
		}
		coefficients[i] = 1 / factorial
		if step == 2 && i%2 == 0 {
			coefficients[i] = -coefficients[i]
		}
	}
	return coefficients
}

func (p precision) bitsOf(v float64) int64 {
	if p.size == 4 {
		return int64(math.Float32bits(float32(v)))
	}
	return int64(math.Float64bits(v))
}

// nearestMultiple returns the whole n nearest to x·factor. It also returns a number whose low bits are n plus an offset.
func (p precision) nearestMultiple(x *term, factor float64, offset int) (n, low *term) {
	rounder := number(math.Ldexp(3, p.fraction-1) + float64(offset))
	low = x.mulAdd(number(factor), rounder)
	return low.minus(rounder), low
}

// exponentialParts returns a power of 2 and the q for which e^(x + extra) is power·(1 + q). extra is small, or nil.
func (p precision) exponentialParts(x, extra *term) (power, q *term) {
	n, exponent := p.nearestMultiple(x, math.Log2E, p.bias)
	r := x.lessMultiple(n, 1, p.ln2())
	if extra != nil {
		r = r.plus(extra)
	}
	return exponent.shiftedLeft(p.fraction), r.polynomial(taylor(2, 1, p.expTerms)...).times(r).mulAdd(r, r)
}

// exp and expm1 take an x within the expLimit.
func (p precision) exp(x *term) *term {
	power, q := p.exponentialParts(x, nil)
	return q.mulAdd(power, power)
}

func (p precision) expm1(x *term) *term {
	power, q := p.exponentialParts(x, nil)
	return q.mulAdd(power, power.minus(number(1)))
}

// logarithmParts splits a positive, normal x into 2ⁿ·(1 + f), with 1 + f from √½ to √2.
func (p precision) logarithmParts(x *term) (n, f *term) {
	root, whole := p.bitsOf(math.Sqrt2/2), math.Ldexp(1, p.fraction)
	raised := x.plusInt(integer(p.bitsOf(1) - root))
	n = raised.shiftedRight(p.fraction).or(number(whole)).minus(number(whole + float64(p.bias)))
	return n, raised.and(integer(1<<p.fraction - 1)).plusInt(integer(root)).minus(number(1))
}

// atanhTail returns 2·atanh(s) − 2s.
func (p precision) atanhTail(s *term) *term {
	coefficients := make([]float64, p.logTerms)
	for i := range coefficients {
		coefficients[i] = 2 / float64(2*i+3)
	}
	square := s.times(s)
	return square.polynomial(coefficients...).times(square).times(s)
}

// log takes a positive, normal number.
func (p precision) log(x *term) *term {
	n, f := p.logarithmParts(x)
	if p.size == 8 { // log(1 + f) is 2·atanh(s), and 2s is f − s·f
		s := f.over(f.plus(number(2)))
		return n.mulAdd(number(math.Ln2), f.minus(s.times(f).minus(p.atanhTail(s))))
	}
	sum := f.polynomial(-0.499999881, 0.333333254, -0.250015825, 0.200019747, -0.166090772, 0.141818047, -0.132430151,
		0.129045755, -0.0762188509)
	return n.mulAdd(number(math.Ln2), sum.times(f).mulAdd(f, f))
}

// log1p adds back what the sum with 1 has lost.
func (p precision) log1p(x *term) *term {
	sum := x.plus(number(1))
	return p.log(sum).plus(x.minus(sum.minus(number(1))).roughlyOver(sum))
}

// quadrant returns the sine and the cosine of |x| − n·π/2, and a number whose low bits are n plus an offset.
func (p precision) quadrant(x *term, offset int) (sine, cosine, low *term) {
	x = x.magnitude()
	n, low := p.nearestMultiple(x, 2/math.Pi, offset)
	bits := uint(p.fraction + 1)
	unfused := x.lessMultiple(n, 0.5, pieces(piDigits, 11, 11, 11, 24))
	r := x.lessMultiple(n, 0.5, pieces(piDigits, bits, bits, bits)).orOnBasic(unfused)

	square := r.times(r)
	sine = square.polynomial(taylor(3, 2, p.sineTerms)...).times(square).mulAdd(r, r)
	cosine = square.polynomial(append([]float64{1}, taylor(2, 2, p.sineTerms+1)...)...)
	return sine, cosine, low
}

func (t *term) isEven() *term { return t.and(integer(1)).equalsInt(integer(0)) }

// sineAfter returns sin(|x| + quarters·π/2).
func (p precision) sineAfter(x *term, quarters int) *term {
	sine, cosine, n := p.quadrant(x, quarters)
	return n.isEven().selects(sine, cosine).xor(n.shiftedLeft(8*p.size - 2).sign())
}

// tangent returns tan |x|.
func (p precision) tangent(x *term) *term {
	sine, cosine, n := p.quadrant(x, 0)
	even := n.isEven()
	return even.selects(sine, cosine).roughlyOver(even.selects(cosine, sine.negated()))
}

func elementaryKernels() []pointwiseKernel {
	return slices.Concat(single.commonKernels(), double.commonKernels(), singleKernels(), doubleKernels())
}

// commonKernels are those of both precisions. A term that loads its operand anew frees a register meanwhile.
func (p precision) commonKernels() []pointwiseKernel {
	x, again := p.at(rowA), p.at(rowA)
	leastNormal, huge := number(math.Ldexp(1, 1-p.bias)), number(math.Ldexp(1, p.bias-2))
	isZero := again.equals(number(0))
	isAngle := again.magnitude().below(number(p.angleLimit).orOnBasic(number(1 << 13)))
	const belowAnyBit = -40 // the x for which e^x − 1 rounds to −1
	return []pointwiseKernel{
		function("Log", p.element, isZero.selects(number(math.Inf(-1)), p.log(x))).
			onlyWhere(leastNormal.atMost(again).and(again.below(huge)).or(isZero)),
		function("Log1p", p.element, p.log1p(x).or(again.sign())).onlyWhere(number(-1).below(again).and(again.below(huge))),
		function("Expm1", p.element, p.expm1(apply(asm.Max, number(belowAnyBit), x)).or(again.sign())).
			onlyWhere(again.below(number(p.expLimit))),
		function("Sin", p.element, p.sineAfter(x, 0).xor(again.sign())).onlyWhere(isAngle),
		function("Cos", p.element, p.sineAfter(x, 1)).onlyWhere(isAngle),
		function("Tan", p.element, p.tangent(x).xor(again.sign())).onlyWhere(isAngle),
	}
}

func singleKernels() []pointwiseKernel {
	p, e := single, float32Type
	x, again, one, half := e.at(rowA), e.at(rowA), number(1), number(0.5)
	size := x.magnitude()
	below := func(limit float64) *term { return again.magnitude().below(number(limit)) }
	root := func(t *term) *term { return apply(asm.Sqrt, t) }

	growth, power, square, excess := p.expm1(size), p.exp(size), x.times(x), x.minus(one)
	sinh := growth.roughlyOver(growth.plus(one)).plus(growth).times(half)
	asinh := p.log1p(square.roughlyOver(root(square.plus(one)).plus(one)).plus(size))
	atanh := p.log1p(size.plus(size).roughlyOver(one.minus(size))).times(half)
	const squarable = 1e18
	return []pointwiseKernel{
		function("Asin", e, arcsine(x)),
		function("Acos", e, arccosine(x)),
		function("Atan", e, arctangent(size).or(again.sign())),
		function("Sinh", e, sinh.or(again.sign())).onlyWhere(below(p.expLimit)),
		function("Cosh", e, one.roughlyOver(power).plus(power).times(half)).onlyWhere(below(p.expLimit)),
		function("Asinh", e, asinh.or(again.sign())).onlyWhere(below(squarable)),
		function("Acosh", e, p.log1p(root(excess.times(x.plus(one))).plus(excess))).onlyWhere(one.atMost(again).and(below(squarable))),
		function("Atanh", e, atanh.or(again.sign())).onlyWhere(below(1)),
		function("Softplus", e, p.log1p(exp(x.or(signMask()))).plus(apply(asm.Max, number(0), again))),
		singlePower(),
	}
}

// halfAngle returns asin |x| where a mask says that x is small, and elsewhere half of acos |x|.
func halfAngle(x *term) (angle, isSmall *term) {
	size := x.magnitude()
	isSmall = size.atMost(number(0.5))
	square := isSmall.selects(x.times(x), size.polynomial(0.5, -0.5))
	t := isSmall.selects(size, apply(asm.Sqrt, square))
	return square.polynomial(0.166667521, 0.0749529749, 0.0454704426, 0.0241791587, 0.0421669558).times(square).mulAdd(t, t), isSmall
}

func arcsine(x *term) *term {
	angle, isSmall := halfAngle(x)
	return isSmall.selects(angle, angle.polynomial(math.Pi/2, -2)).or(x.sign())
}

func arccosine(x *term) *term {
	angle, isSmall := halfAngle(x)
	signed := angle.or(x.sign())
	return isSmall.selects(number(math.Pi/2).minus(signed), signed.plus(signed).plus(number(math.Pi).and(x.below(number(0)))))
}

// arctangent takes a magnitude.
func arctangent(x *term) *term {
	isLarge := number(1).below(x)
	t := isLarge.selects(number(1).roughlyOver(x), x)
	square := t.times(t)
	angle := square.polynomial(-0.333331525, 0.199937731, -0.142110527, 0.106659919, -0.0755218342, 0.0432114601,
		-0.016367659, 0.00292061968).times(square).mulAdd(t, t)
	return isLarge.selects(number(math.Pi/2).minus(angle), angle)
}

func (t *term) isWhole() *term { return apply(asm.Round, t).equals(t) }

// singlePower works in float64, so that a power that float32 can hold comes out exactly.
func singlePower() pointwiseKernel {
	const beyondSingles = 200 // an exponent whose result rounds to 0 or to infinity
	p, zero, infinity := roughDouble, number(0), number(math.Inf(1))
	base := float32Type.at(rowA).magnitude()
	logarithm := base.equals(zero).selects(number(-1e200), p.log(base))
	size := p.exp(logarithm.times(float32Type.at(rowB)).clamp(number(-beyondSingles), number(beyondSingles)))

	x, y, _ := float32Type.operands()
	isWhole := y.isWhole()
	isOdd := isWhole.andNot(y.times(number(0.5)).isWhole())
	isFinite := x.magnitude().plus(y.magnitude()).below(infinity)
	return function("Pow", float32Type, size.or(x.sign().and(isOdd))).inLanesOf(8).onlyWhere(zero.atMost(x).or(isWhole).and(isFinite))
}

func doubleKernels() []pointwiseKernel {
	p, e := double, float64Type
	x, again, one := e.at(rowA), e.at(rowA), number(1)
	const (
		vanishing  = -746 // the x below which e^x rounds to 0
		saturating = 40   // and that above which it swamps 1
	)
	isInRange, vanishes := again.magnitude().below(number(p.expLimit)), again.below(number(vanishing))
	growth := p.expm1(apply(asm.Min, number(saturating), x.plus(x).magnitude()))
	return []pointwiseKernel{
		function("Exp", e, p.exp(x).andNot(vanishes)).onlyWhere(isInRange.or(vanishes)),
		function("Tanh", e, growth.over(growth.plus(number(2))).or(again.sign())).onlyWhere(again.equals(again)),
		function("Sigmoid", e, one.over(p.exp(apply(asm.Min, number(saturating), x).negated()).plus(one))).
			onlyWhere(number(-p.expLimit).below(again)),
		function("Softplus", e, p.log1p(p.exp(x.or(signMask()))).plus(apply(asm.Max, number(0), again))).onlyWhere(isInRange),
		doublePower(),
	}
}

// doublePower carries the logarithm as the sum of two numbers, as Dekker (1971) does. It leaves the exponents that are
// multiples of ½ to Go, since their results are often exact.
func doublePower() pointwiseKernel {
	p, ln2, two := double, double.ln2(), number(2)
	n, f := p.logarithmParts(float64Type.at(rowA))
	denominator := f.plus(two)
	s := f.over(denominator)
	lost := f.minus(denominator.minus(two))
	residual := s.negated().mulAdd(denominator, f).minus(s.times(lost))
	tail := n.mulAdd(number(ln2[1]), residual.mulAdd(number(1).minus(s), p.atanhTail(s)))

	sum := func(large, small *term) (high, low *term) {
		high = large.plus(small)
		return high, large.minus(high).plus(small)
	}
	head, carry := sum(n.times(number(ln2[0])), s.plus(s))
	high, low := sum(head, carry.plus(tail))

	exponent := float64Type.at(rowB)
	product := high.times(exponent)
	power, q := p.exponentialParts(product, low.mulAdd(exponent, high.mulAdd(exponent, product.negated())))

	x, y, _ := float64Type.operands()
	isNormal := number(0x1p-1022).atMost(x).and(x.below(number(0x1p1021)))
	guard := product.magnitude().below(number(p.expLimit)).and(isNormal).andNot(y.plus(y).isWhole())
	return function("Pow", float64Type, q.mulAdd(power, power)).onlyWhere(guard)
}
