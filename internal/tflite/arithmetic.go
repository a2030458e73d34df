package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func arithmetic() family {
	table := lowerings{
		"ADD_N":              addAll,
		"CAST":               func(n *node) { n.outCast(n.stored(0)) },
		"DEQUANTIZE":         func(n *node) { n.out(n.Cast(n.in(0), tensor.Float32)) },
		"QUANTIZE":           func(n *node) { n.out(n.rescaled(0)) },
		"FLOOR_DIV":          floorDivide,
		"RSQRT":              func(n *node) { n.out(n.Map(ir.Reciprocal, n.Map(ir.Sqrt, n.in(0)))) },
		"SQUARE":             func(n *node) { n.out(square(n, n.in(0))) },
		"SQUARED_DIFFERENCE": func(n *node) { n.out(square(n, n.Map(ir.Sub, n.in(0), n.in(1)))) },
		"GREATER":            func(n *node) { n.out(n.Map(ir.Less, n.in(1), n.in(0))) },
		"GREATER_EQUAL":      func(n *node) { n.out(n.Map(ir.LessEqual, n.in(1), n.in(0))) },
		"NOT_EQUAL":          func(n *node) { n.out(n.Map(ir.Not, n.Map(ir.Equal, n.in(0), n.in(1)))) },
		"SELECT":             selectRows,
	}
	for name, f := range map[string]ir.Func{
		"ABS": ir.Abs, "CEIL": ir.Ceil, "COS": ir.Cos, "EQUAL": ir.Equal, "EXP": ir.Exp, "FLOOR": ir.Floor,
		"FLOOR_MOD": ir.Mod, "LESS": ir.Less, "LESS_EQUAL": ir.LessEqual, "LOG": ir.Log, "LOGICAL_AND": ir.And,
		"LOGICAL_NOT": ir.Not, "LOGICAL_OR": ir.Or, "MAXIMUM": ir.Max, "MINIMUM": ir.Min, "NEG": ir.Neg, "POW": ir.Pow,
		"ROUND": ir.Round, "SELECT_V2": ir.Where, "SIGN": ir.Sign, "SIN": ir.Sin, "SQRT": ir.Sqrt,
	} {
		table[name] = mapping(f)
	}
	for name, f := range map[string]ir.Func{"ADD": ir.Add, "SUB": ir.Sub, "MUL": ir.Mul, "DIV": ir.Div} {
		table[name] = func(n *node) { n.outActivated(n.Map(f, n.all(n.in)...), 0) }
	}
	return family{"Arithmetic and logic", table}
}

func mapping(f ir.Func) func(*node) { return func(n *node) { n.out(n.Map(f, n.all(n.in)...)) } }

func square(n *node, x *ir.Value) *ir.Value { return n.Map(ir.Mul, x, x) }

func addAll(n *node) {
	var sum *ir.Value
	for _, x := range n.all(n.in) {
		sum = lower.Plus(n.Builder, x, sum)
	}
	n.out(sum)
}

func floorDivide(n *node) {
	if x, y := n.in(0), n.in(1); ir.IsFloat(x.Type) {
		n.out(n.Map(ir.Floor, n.Map(ir.Div, x, y)))
	} else {
		// The two remainders differ just where rounding towards zero went up. Subtracting one from x could wrap round.
		raised := n.Map(ir.Not, n.Map(ir.Equal, n.Map(ir.Mod, x, y), n.Map(ir.Rem, x, y)))
		n.out(n.Map(ir.Sub, n.Map(ir.Div, x, y), n.Cast(raised, x.Type)))
	}
}

// selectRows lines a vector of conditions up with the first axis, where broadcasting would take the last.
func selectRows(n *node) {
	condition, x := n.stored(0), n.in(1)
	if condition.Rank() == 1 && x.Rank() > 1 {
		condition = n.Add(ir.Unsqueeze{}, condition, ints(ir.Iota(x.Rank())[1:]...))
	}
	n.out(n.Map(ir.Where, condition, x, n.in(2)))
}
