package tflite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

func arithmetic() family {
	table := lowerings{
		"CAST": cast, "DEQUANTIZE": dequantise, "QUANTIZE": quantise, "FAKE_QUANT": fakeQuantise, "BITCAST": bitcast,
		"ATAN2": atan2, "RIGHT_SHIFT": shiftRight, "MUL": multiply, "SELECT_V2": selectElements,
		"ADD_N": addN, "FLOOR_DIV": floorDivide, "POW": power, "SELECT": selectRows,

		"DIV":                func(n *node) { n.outActivated(n.Map(ir.Div, n.in(0), n.divisor()), 0) },
		"FLOOR_MOD":          func(n *node) { n.out(n.Map(ir.Mod, n.in(0), n.divisor())) },
		"SQRT":               func(n *node) { n.out(squareRoot(n)) },
		"RSQRT":              func(n *node) { n.out(n.Map(ir.Reciprocal, squareRoot(n))) },
		"SQUARE":             func(n *node) { n.out(square(n, n.in(0))) },
		"SQUARED_DIFFERENCE": func(n *node) { n.out(square(n, n.Map(ir.Sub, n.in(0), n.in(1)))) },
		"MAXIMUM":            func(n *node) { n.out(n.Map(ir.Max, n.all(n.inOutputScale)...)) },
		"MINIMUM":            func(n *node) { n.out(n.Map(ir.Min, n.all(n.inOutputScale)...)) },
		"EQUAL":              func(n *node) { n.out(compare(n, ir.Equal)) },
		"NOT_EQUAL":          func(n *node) { n.out(n.Map(ir.Not, compare(n, ir.Equal))) },
		"LESS":               func(n *node) { n.out(compare(n, ir.Less)) },
		"LESS_EQUAL":         func(n *node) { n.out(compare(n, ir.LessEqual)) },
		"GREATER":            func(n *node) { n.out(compareSwapped(n, ir.Less)) },
		"GREATER_EQUAL":      func(n *node) { n.out(compareSwapped(n, ir.LessEqual)) },
	}

	for name, f := range map[string]ir.Func{
		"ABS": ir.Abs, "CEIL": ir.Ceil, "COS": ir.Cos, "EXP": ir.Exp, "FLOOR": ir.Floor, "LOG": ir.Log,
		"LOGICAL_AND": ir.And, "LOGICAL_NOT": ir.Not, "LOGICAL_OR": ir.Or, "NEG": ir.Neg, "ROUND": ir.Round,
		"SIGN": ir.Sign, "SIN": ir.Sin, "BITWISE_XOR": ir.Xor,
	} {
		table[name] = elementwise(f)
	}

	for name, f := range map[string]ir.Func{"ADD": ir.Add, "SUB": ir.Sub} {
		table[name] = func(n *node) { n.outActivated(n.Map(f, n.all(n.in)...), 0) }
	}
	return family{"Arithmetic and logic", table}
}

func elementwise(f ir.Func) func(*node) { return func(n *node) { n.out(n.Map(f, n.all(n.in)...)) } }

func square(n *node, x *ir.Value) *ir.Value { return n.Map(ir.Mul, x, x) }

func multiply(n *node) {
	if n.outputTensor().isComplex() {
		n.outParts(n.complexProduct())
		return
	}
	n.outActivated(n.Map(ir.Mul, n.all(n.in)...), 0)
}

// shiftRight holds the distance between 0 and one less than the width.
func shiftRight(n *node) {
	x := n.raw(0)
	n.out(n.Map(ir.ShiftRight, x, n.mapScalars(ir.Clamp, n.raw(1), 0, float64(x.Type.Bits()-1))))
}

// atan2 finds the angle in the first octant, and reflects it. Zeros and infinities give what they do in C.
func atan2(n *node) {
	y, x := lower.AtLeastFloat32(n.Builder, n.in(0)), lower.AtLeastFloat32(n.Builder, n.in(1))
	rise, run := n.Map(ir.Abs, y), n.Map(ir.Abs, x)
	small, large := n.Map(ir.Min, rise, run), n.Map(ir.Max, rise, run)
	angle := n.Map(ir.Atan, n.Map(ir.Where, n.Map(ir.Equal, small, large), n.Map(ir.Sign, large), n.Map(ir.Div, small, large)))

	reflect := func(condition *ir.Value, from float64) {
		angle = n.Map(ir.Where, condition, n.Map(ir.Sub, lower.ScalarLike(angle, from), angle), angle)
	}
	hasSignBit := func(v *ir.Value) *ir.Value { // the reciprocal tells −0 from 0
		return n.mapScalars(ir.Less, n.Map(ir.Add, v, n.Map(ir.Reciprocal, v)), 0)
	}
	reflect(n.Map(ir.Less, run, rise), math.Pi/2)
	reflect(hasSignBit(x), math.Pi)
	n.out(n.Map(ir.Where, hasSignBit(y), n.Map(ir.Neg, angle), angle))
}

func selectElements(n *node) {
	if !n.outputTensor().isComplex() {
		n.out(n.Map(ir.Where, n.all(n.inOutputScale)...))
		return
	}
	eachPart(func(n *node, part func(i int) *ir.Value) *ir.Value {
		return n.Map(ir.Where, n.raw(0), part(1), part(2))
	})(n)
}

func addN(n *node) {
	var sum *ir.Value
	for _, x := range n.all(n.in) {
		sum = lower.AddOptional(n.Builder, x, sum)
	}
	n.out(sum)
}

func compare(n *node, f ir.Func) *ir.Value {
	x, y := n.comparands(f)
	return n.Map(f, x, y)
}

func compareSwapped(n *node, f ir.Func) *ir.Value {
	x, y := n.comparands(f)
	return n.Map(f, y, x)
}

// nonZero returns input 1, and fails if it holds a zero.
func (n *node) nonZero() *ir.Value {
	y := n.raw(1)
	t := n.inputTensor(1)
	if len(t.scales) <= 1 { // LiteRT divides by nothing that has a scale for each channel
		y = n.failIfAny(y, n.Map(ir.Equal, y, zeroPoint(t)), "division by zero")
	}
	return n.dequantise(y, t, 0)
}

// divisor returns input 1, which may hold a zero only if its type has an infinity.
func (n *node) divisor() *ir.Value {
	if ir.IsFloat(n.raw(1).Type) {
		return n.in(1)
	}
	return n.nonZero()
}

func floorDivide(n *node) {
	x := n.in(0)
	y := n.nonZero()
	quotient, modulus := n.Map(ir.Div, x, y), n.Map(ir.Mod, x, y)
	if ir.IsFloat(x.Type) {
		// The quotient may have been rounded up to an integer, as 1 / 0.1 is, whereas the modulus is exact. The fraction
		// is NaN where an operand is infinite.
		fraction := n.Map(ir.Div, modulus, y)
		whole := n.Map(ir.Round, n.Map(ir.Sub, quotient, fraction))
		n.out(n.Map(ir.Where, n.Map(ir.IsNaN, fraction), n.Map(ir.Floor, quotient), whole))
		return
	}

	// The two remainders differ just where rounding towards zero went up. Subtracting one from x could wrap round.
	raised := n.Map(ir.Not, n.Map(ir.Equal, modulus, n.Map(ir.Rem, x, y)))
	n.out(n.Map(ir.Sub, quotient, n.Cast(raised, x.Type)))
}

func power(n *node) {
	exponent := n.in(1)
	if ir.IsSigned(exponent.Type) {
		exponent = n.failIfAny(exponent, n.mapScalars(ir.Less, exponent, 0), "a negative integer exponent")
	}
	n.out(n.Map(ir.Pow, n.in(0), exponent))
}

// squareRoot fails for a quantised number below zero, since no integer stands for NaN.
func squareRoot(n *node) *ir.Value {
	x := n.raw(0)
	t := n.inputTensor(0)
	if t.quantised() && len(t.scales) == 1 {
		zero := zeroPoint(t)
		if lowest, _ := ir.IntegerRange(t.typ()); ir.ToFloat64(zero.Const)[0] > lowest {
			x = n.failIfAny(x, n.Map(ir.Less, x, zero), "a negative operand")
		}
	}
	return n.Map(ir.Sqrt, n.dequantise(x, t, 0))
}

// selectRows lines a vector of conditions up with the first axis, where broadcasting would take the last.
func selectRows(n *node) {
	condition := n.raw(0)
	x := n.inOutputScale(1)
	if condition.Rank() == 1 && x.Rank() > 1 {
		condition = n.Add(ops.Unsqueeze{}, condition, ints(ir.Iota(x.Rank())[1:]...))
	}
	n.out(n.Map(ir.Where, condition, x, n.inOutputScale(2)))
}
