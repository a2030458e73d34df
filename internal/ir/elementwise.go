package ir

import (
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// A Func is a function of single elements. Integer arithmetic wraps round, and an integer divided by zero is zero.
type Func uint8

// The element-wise functions.
const (
	Cast Func = iota
	Abs
	Neg
	Sign
	Floor
	Ceil
	Round // to even
	Sqrt
	Reciprocal
	Exp
	Log
	Expm1 // exp x − 1
	Log1p // log(1 + x)
	Sin
	Cos
	Tan
	Asin
	Acos
	Atan
	Sinh
	Cosh
	Tanh
	Asinh
	Acosh
	Atanh
	Erf
	Sigmoid
	Softplus  // log(1 + exp x)
	Silu      // x · sigmoid x
	Gelu      // x · Φ(x)
	GeluTanh  // the approximation of Gelu by tanh
	HardSwish // x · clamp(x/6 + 1/2, 0, 1)
	IsNaN
	Not // bitwise for integers, as are And, Or and Xor
	Add
	Sub
	Mul
	Div // towards zero for integers
	Mod // with the sign of the divisor
	Rem // with the sign of the dividend
	Pow
	Max // NaN if either is, as is Min
	Min
	PRelu // x < 0 ? x·y : x
	And
	Or
	Xor
	ShiftLeft
	ShiftRight
	Equal
	Less
	LessEqual
	Clamp  // min(max(x, y), z); NaN if any of them is
	MulAdd // x·y + z
	Where  // x ? y : z
	// The passes lower Quantise and Dequantise to these two, whose scale y and zero point z are float32 and broadcast.
	Quantised   // of float32 x: round(x / y) + z, held within the type To of at most 16 bits; NaN gives its lowest
	Dequantised // of an integer x: (x − z) · y
	FuncCount
)

// funcs has the signature of each function.
var funcs = [FuncCount]struct {
	name     string
	arity    int
	types    TypeConstraint
	compares bool // the result is bool
}{
	Cast:        {"Cast", 1, AnyType, false},
	Abs:         {"Abs", 1, NumberTypes, false},
	Neg:         {"Neg", 1, NumberTypes, false},
	Sign:        {"Sign", 1, NumberTypes, false},
	Floor:       {"Floor", 1, FloatTypes, false},
	Ceil:        {"Ceil", 1, FloatTypes, false},
	Round:       {"Round", 1, FloatTypes, false},
	Sqrt:        {"Sqrt", 1, FloatTypes, false},
	Reciprocal:  {"Reciprocal", 1, FloatTypes, false},
	Exp:         {"Exp", 1, FloatTypes, false},
	Log:         {"Log", 1, FloatTypes, false},
	Expm1:       {"Expm1", 1, FloatTypes, false},
	Log1p:       {"Log1p", 1, FloatTypes, false},
	Sin:         {"Sin", 1, FloatTypes, false},
	Cos:         {"Cos", 1, FloatTypes, false},
	Tan:         {"Tan", 1, FloatTypes, false},
	Asin:        {"Asin", 1, FloatTypes, false},
	Acos:        {"Acos", 1, FloatTypes, false},
	Atan:        {"Atan", 1, FloatTypes, false},
	Sinh:        {"Sinh", 1, FloatTypes, false},
	Cosh:        {"Cosh", 1, FloatTypes, false},
	Tanh:        {"Tanh", 1, FloatTypes, false},
	Asinh:       {"Asinh", 1, FloatTypes, false},
	Acosh:       {"Acosh", 1, FloatTypes, false},
	Atanh:       {"Atanh", 1, FloatTypes, false},
	Erf:         {"Erf", 1, FloatTypes, false},
	Sigmoid:     {"Sigmoid", 1, FloatTypes, false},
	Softplus:    {"Softplus", 1, FloatTypes, false},
	Silu:        {"Silu", 1, FloatTypes, false},
	HardSwish:   {"HardSwish", 1, FloatTypes, false},
	Gelu:        {"Gelu", 1, FloatTypes, false},
	GeluTanh:    {"GeluTanh", 1, FloatTypes, false},
	IsNaN:       {"IsNaN", 1, FloatTypes, true},
	Not:         {"Not", 1, bitwiseTypes, false},
	Add:         {"Add", 2, NumberTypes, false},
	Sub:         {"Sub", 2, NumberTypes, false},
	Mul:         {"Mul", 2, NumberTypes, false},
	Div:         {"Div", 2, NumberTypes, false},
	Mod:         {"Mod", 2, NumberTypes, false},
	Rem:         {"Rem", 2, NumberTypes, false},
	Pow:         {"Pow", 2, NumberTypes, false},
	Max:         {"Max", 2, NumberTypes, false},
	Min:         {"Min", 2, NumberTypes, false},
	PRelu:       {"PRelu", 2, NumberTypes, false},
	And:         {"And", 2, bitwiseTypes, false},
	Or:          {"Or", 2, bitwiseTypes, false},
	Xor:         {"Xor", 2, bitwiseTypes, false},
	ShiftLeft:   {"ShiftLeft", 2, IntegerTypes, false},
	ShiftRight:  {"ShiftRight", 2, IntegerTypes, false},
	Equal:       {"Equal", 2, AnyType, true},
	Less:        {"Less", 2, NumberTypes, true},
	LessEqual:   {"LessEqual", 2, NumberTypes, true},
	Clamp:       {"Clamp", 3, NumberTypes, false},
	MulAdd:      {"MulAdd", 3, NumberTypes, false},
	Where:       {"Where", 3, AnyType, false},
	Quantised:   {"Quantised", 3, OnlyType(tensor.Float32), false},
	Dequantised: {"Dequantised", 3, OnlyType(tensor.Float32), false},
}

// firstOperands describes the first operand of each function where its type differs from the other operands'.
var firstOperands = [FuncCount]InputSpec{
	Where: Required("the condition", boolType), Dequantised: Required("the input", IntegerTypes),
}

func (f Func) String() string { return funcs[f].name }

// Arity returns the number of arguments.
func (f Func) Arity() int { return funcs[f].arity }

// Compares reports whether the result is a bool, whatever the arguments are.
func (f Func) Compares() bool { return funcs[f].compares }

// Map applies a function to its inputs, which are broadcast and have one type, but for the first of Where and of
// Dequantised.
type Map struct {
	Func Func
	To   tensor.Type // the result of Cast and of Quantised
}

func (m Map) String() string { return m.Func.String() }

// Infer implements Op.
func (m Map) Infer(in []Info) ([]Info, error) {
	f := &funcs[m.Func]
	if len(in) != f.arity {
		return nil, fmt.Errorf("got %d inputs, expected %d", len(in), f.arity)
	}

	operands := in
	if first := &firstOperands[m.Func]; first.name != "" {
		if _, err := CheckInputs(in[:1], *first); err != nil {
			return nil, err
		}
		operands = in[1:]
	}
	if m.Func == Quantised && (!IsInteger(m.To) || m.To.Bits() > 16) {
		return nil, fmt.Errorf("cannot quantise to %v", m.To)
	}

	want := [...]InputSpec{
		Required("the first operand", f.types), Required("the second operand", SameType),
		Required("the third operand", SameType),
	}
	if _, err := CheckInputs(operands, want[:len(operands)]...); err != nil {
		return nil, err
	}

	out := in[0].WithType(operands[0].Type)
	for _, v := range in[1:] {
		var err error
		if out.Shape, err = Broadcast(out.Shape, v.Shape); err != nil {
			return nil, err
		}
		out.Unranked = out.Unranked || v.Unranked
	}
	switch {
	case out.Unranked:
		out.Shape = nil
	case m.Func == Cast && IsIndex(m.To):
		out.Partial = in[0].Partial
	}
	if f.compares {
		out.Type = tensor.Bool
	} else if m.Func == Cast || m.Func == Quantised {
		out.Type = m.To
	}
	return []Info{out}, nil
}
