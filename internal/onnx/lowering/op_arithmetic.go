package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/onnx/onnxfile"
	"github.com/anylane/anylane/tensor"
)

// legacyBroadcast lists the attributes of a binary operator before opset 7.
const legacyBroadcast = "broadcast axis"

func arithmetic() family {
	table := map[string]operator{
		"Greater":        op(swapped(ir.Less), 2, legacyBroadcast),
		"GreaterOrEqual": op(swapped(ir.LessEqual), 2, ""),
		"Pow":            op(pow, 2, legacyBroadcast),
		"Mod":            op(mod, 2, "fmod"),
		"BitShift":       op(bitShift, 2, "direction"),
		"Sum":            op(variadic(ir.Add), anyNumber, ""),
		"Max":            op(variadic(ir.Max), anyNumber, ""),
		"Min":            op(variadic(ir.Min), anyNumber, ""),
		"Mean":           op(mean, anyNumber, ""),
		"Where":          direct(ir.Map{Func: ir.Where}, 3),
		"IsInf":          op(isInf, 1, "detect_negative detect_positive"),
		"Cast":           op(cast, 1, "to saturate round_mode").takingNarrow(0),
		"CastLike":       op(castLike, 2, "saturate round_mode").takingNarrow(0, 1),
		"BitwiseNot":     direct(ir.Map{Func: ir.Not}, 1),
	}

	for _, f := range []ir.Func{
		ir.Abs, ir.Neg, ir.Sign, ir.Floor, ir.Ceil, ir.Round, ir.Sqrt, ir.Reciprocal, ir.Exp, ir.Log, ir.Sin, ir.Cos,
		ir.Tan, ir.Asin, ir.Acos, ir.Atan, ir.Sinh, ir.Cosh, ir.Asinh, ir.Acosh, ir.Atanh, ir.Erf, ir.IsNaN, ir.Not,
		ir.Expm1, ir.Log1p,
	} {
		table[f.String()] = direct(ir.Map{Func: f}, 1)
	}

	for name, f := range map[string]ir.Func{
		"Add": ir.Add, "Sub": ir.Sub, "Mul": ir.Mul, "Div": ir.Div, "And": ir.And, "Or": ir.Or, "Xor": ir.Xor,
		"BitwiseAnd": ir.And, "BitwiseOr": ir.Or, "BitwiseXor": ir.Xor,
		"Equal": ir.Equal, "Less": ir.Less, "LessOrEqual": ir.LessEqual,
	} {
		table[name] = op(func(n *node) { n.out(n.Map(f, n.in(0), n.secondOperand())) }, 2, legacyBroadcast)
	}
	return family{"Arithmetic and logic", table}
}

// secondOperand returns the second operand. Before opset 7 its axes could line up from a given one.
func (n *node) secondOperand() *ir.Value {
	x, y := n.in(0), n.in(1)
	if !n.has("axis") || !n.flag("broadcast") {
		return y
	}
	after := n.sub(n.shape(n.dimRange(x, int64(n.integer("axis", 0)), toEnd)), n.rank(y))
	return n.reshape(y, n.shape(y), n.expand(intScalar(1), n.Map(ir.Max, after, intScalar(0))))
}

func swapped(f ir.Func) func(*node) {
	return func(n *node) { n.out(n.Map(f, n.secondOperand(), n.in(0))) }
}

func (n *node) foldInputs(f ir.Func) *ir.Value {
	all := n.allInputs()
	for _, v := range all[1:] {
		all[0] = n.Map(f, all[0], v)
	}
	return all[0]
}

func variadic(f ir.Func) func(*node) { return func(n *node) { n.out(n.foldInputs(f)) } }

// mean makes equal values exactly their own mean, although their sum may round or overflow.
func mean(n *node) {
	quotient := n.div(n.foldInputs(ir.Add), scalarLike(n.in(0), float64(len(n.inputs))))
	all := n.allInputs()
	last := all[len(all)-1]
	areEqual := n.Map(ir.Equal, all[0], last)
	for i := 1; i < len(all)-1; i++ {
		areEqual = n.Map(ir.And, areEqual, n.Map(ir.Equal, all[i], last))
	}
	n.out(n.Map(ir.Where, areEqual, last, quotient))
}

func pow(n *node) {
	x := n.in(0)
	y := n.secondOperand()
	base := x
	if x.Type != y.Type && (ir.IsFloat(x.Type) || ir.IsFloat(y.Type)) {
		base = n.atLeastFloat32(x)
	}
	n.out(n.Cast(n.Map(ir.Pow, base, n.Cast(y, base.Type)), x.Type))
}

func mod(n *node) {
	f := ir.Mod
	if n.flag("fmod") {
		f = ir.Rem
	}
	n.primitive(ir.Map{Func: f})
}

func bitShift(n *node) {
	f := choice(n, "direction", "", map[string]ir.Func{"LEFT": ir.ShiftLeft, "RIGHT": ir.ShiftRight})
	n.primitive(ir.Map{Func: f})
}

func isInf(n *node) {
	x := n.in(0)
	negative := n.integer("detect_negative", 1) != 0
	positive := n.integer("detect_positive", 1) != 0
	switch {
	case negative && positive:
		x = n.Map(ir.Abs, x)
	case negative:
		x = n.Map(ir.Neg, x)
	case !positive:
		x = n.Map(ir.Min, x, scalarLike(x, 0))
	}
	n.out(n.Map(ir.Equal, x, scalarLike(x, math.Inf(1))))
}

func cast(n *node) {
	if len(n.required("to").Strings) > 0 {
		n.refusef("a type that is given by name, as before opset 6, is not supported")
	}
	if to := onnxfile.DataType(n.positive("to", 0)); to.IsNarrow() {
		n.castToNarrow(to)
	} else {
		n.castTo(n.elementType("to", tensor.Float32))
	}
}

func castLike(n *node) {
	if to := n.value(1).narrow; to != 0 {
		n.castToNarrow(to)
	} else {
		n.castTo(n.in(1).Type)
	}
}
