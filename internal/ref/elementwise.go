package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A formula computes one element. It ignores the arguments that its function lacks.
type formula[T wide | uint64] func(x, y, z T) T

func unary(f func(float64) float64) formula[float64] {
	return func(x, _, _ float64) float64 { return f(x) }
}

// fromBool returns the element that stands for a bool.
func fromBool[T wide | uint64](b bool) T {
	if b {
		return 1
	}
	return 0
}

// sign keeps a zero of either sign, and a NaN.
func sign[T wide | uint64](x, _, _ T) T {
	one := T(1)
	switch {
	case x > 0:
		return one
	case x < 0:
		return -one
	}
	return x
}

func sigmoid(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// commonFormula returns the functions that read the same for every kind of number.
func commonFormula[T wide | uint64](f ir.Func) formula[T] {
	formulas := [ir.FuncCount]formula[T]{
		ir.Abs:       func(x, _, _ T) T { return pick(x < 0, -x, max(x, 0)) },
		ir.Neg:       func(x, _, _ T) T { return -x },
		ir.Sign:      sign[T],
		ir.Add:       func(x, y, _ T) T { return x + y },
		ir.Sub:       func(x, y, _ T) T { return x - y },
		ir.Mul:       func(x, y, _ T) T { return x * y },
		ir.Max:       func(x, y, _ T) T { return max(x, y) },
		ir.Min:       func(x, y, _ T) T { return min(x, y) },
		ir.PRelu:     func(x, y, _ T) T { return pick(x < 0, x*y, x) },
		ir.Equal:     func(x, y, _ T) T { return fromBool[T](x == y) },
		ir.Less:      func(x, y, _ T) T { return fromBool[T](x < y) },
		ir.LessEqual: func(x, y, _ T) T { return fromBool[T](x <= y) },
		ir.Clamp:     func(x, y, z T) T { return min(max(x, y), z) },
		ir.MulAdd:    func(x, y, z T) T { return T(x*y) + z }, //nolint:unconvert // it keeps Go from fusing the two
		ir.Where:     func(x, y, z T) T { return pick(x != 0, y, z) },
	}
	return formulas[f]
}

// pick is the conditional operator, for formulas. Both choices are evaluated.
func pick[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

var floatFormulas = [ir.FuncCount]formula[float64]{
	ir.Floor: unary(math.Floor), ir.Ceil: unary(math.Ceil), ir.Round: unary(math.RoundToEven),
	ir.Sqrt: unary(math.Sqrt), ir.Exp: unary(math.Exp), ir.Log: unary(math.Log), ir.Erf: unary(math.Erf),
	ir.Expm1: unary(math.Expm1), ir.Log1p: unary(math.Log1p),
	ir.Sin: unary(math.Sin), ir.Cos: unary(math.Cos), ir.Tan: unary(math.Tan),
	ir.Asin: unary(math.Asin), ir.Acos: unary(math.Acos), ir.Atan: unary(math.Atan),
	ir.Sinh: unary(math.Sinh), ir.Cosh: unary(math.Cosh), ir.Tanh: unary(math.Tanh),
	ir.Asinh: unary(math.Asinh), ir.Acosh: unary(math.Acosh), ir.Atanh: unary(math.Atanh),
	ir.Sigmoid:    unary(sigmoid),
	ir.Reciprocal: func(x, _, _ float64) float64 { return 1 / x },
	ir.Softplus:   func(x, _, _ float64) float64 { return max(x, 0) + math.Log1p(math.Exp(-math.Abs(x))) },
	ir.Silu:       func(x, _, _ float64) float64 { return x * sigmoid(x) },
	ir.Gelu:       func(x, _, _ float64) float64 { return x / 2 * math.Erfc(-x/math.Sqrt2) },
	ir.GeluTanh:   func(x, _, _ float64) float64 { return x * sigmoid(2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)) },
	ir.HardSwish:  func(x, _, _ float64) float64 { return x * min(max(x/6+0.5, 0), 1) },
	ir.IsNaN:      func(x, _, _ float64) float64 { return fromBool[float64](math.IsNaN(x)) },
	ir.Div:        func(x, y, _ float64) float64 { return x / y },
	ir.Pow:        func(x, y, _ float64) float64 { return math.Pow(x, y) },
	ir.Rem:        func(x, y, _ float64) float64 { return math.Mod(x, y) },
	ir.Mod: func(x, y, _ float64) float64 {
		r := math.Mod(x, y)
		return pick(r != 0 && (r < 0) != (y < 0), r+y, r)
	},
	ir.Dequantised: func(x, y, z float64) float64 { return (x - z) * y },
}

// integerOnlyFormula returns the functions of integers, or the common one. Division by zero gives 0.
func integerOnlyFormula[T int64 | uint64](f ir.Func) formula[T] {
	guarded := func(divide formula[T]) formula[T] {
		return func(x, y, z T) T {
			if y == 0 {
				return 0
			}
			return divide(x, y, z)
		}
	}
	own := [ir.FuncCount]formula[T]{
		ir.Div:        guarded(func(x, y, _ T) T { return x / y }),
		ir.Rem:        guarded(func(x, y, _ T) T { return x % y }),
		ir.Mod:        guarded(func(x, y, _ T) T { return pick(x%y != 0 && (x%y < 0) != (y < 0), x%y+y, x%y) }),
		ir.Pow:        power[T],
		ir.Not:        func(x, _, _ T) T { return ^x },
		ir.And:        func(x, y, _ T) T { return x & y },
		ir.Or:         func(x, y, _ T) T { return x | y },
		ir.Xor:        func(x, y, _ T) T { return x ^ y },
		ir.ShiftLeft:  func(x, y, _ T) T { return x << uint64(y) },
		ir.ShiftRight: func(x, y, _ T) T { return x >> uint64(y) },
	}
	if own[f] != nil {
		return own[f]
	}
	return commonFormula[T](f)
}

// unsigned applies a function to the bits of uint64 elements that were loaded as int64.
func unsigned(f formula[uint64]) formula[int64] {
	return func(x, y, z int64) int64 { return int64(f(uint64(x), uint64(y), uint64(z))) }
}

// power is exponentiation by squaring.
func power[T int64 | uint64](x, y, _ T) T {
	if y < 0 { // a fraction, which is dropped, unless x is 1 or -1
		if x != 1 && x+1 != 0 {
			return 0
		}
		return pick(y%2 == 0, 1, x)
	}
	result := T(1)
	for ; y > 0; x, y = x*x, y/2 {
		if y%2 == 1 {
			result *= x
		}
	}
	return result
}

func elementwise(op ir.Map, c *call) {
	switch typ := c.in[len(c.in)-1].Type(); {
	case op.Func == ir.Cast && (ir.IsFloat(typ) || typ == tensor.Uint64 && ir.IsFloat(op.To)):
		store(c.out[0], load[float64](c.in[0]))
	case op.Func == ir.Cast:
		store(c.out[0], load[int64](c.in[0]))
	case op.Func == ir.Quantised:
		low, high := ir.IntegerRange(op.To)
		elementwiseIn(func(x, y, z float64) float64 { return QuantiseValue(float64(float32(x/y)), z, low, high) }, c)
	case ir.IsFloat(typ):
		elementwiseIn(FloatFormula(op.Func), c)
	default:
		elementwiseIn(IntegerFormula(op.Func, typ), c)
	}
}

// FloatFormula returns any function but Cast and Quantised, for floating-point numbers. It ignores the arguments that it
// lacks.
func FloatFormula(f ir.Func) func(x, y, z float64) float64 {
	if floatFormulas[f] != nil {
		return floatFormulas[f]
	}
	return commonFormula[float64](f)
}

// IntegerFormula is FloatFormula for an integer type or bool, widened as by ir.ToInt64. The result is not narrowed.
func IntegerFormula(f ir.Func, t tensor.Type) func(x, y, z int64) int64 {
	switch {
	case t == tensor.Bool && f == ir.Not:
		return func(x, _, _ int64) int64 { return 1 - x }
	case t == tensor.Uint64:
		return unsigned(integerOnlyFormula[uint64](f))
	}
	return integerOnlyFormula[int64](f)
}

func elementwiseIn[T wide](f formula[T], c *call) {
	shape := ir.Shape(c.out[0].Shape())
	var args [3][]T
	for i := range args {
		if i >= len(c.in) {
			args[i] = args[0]
			continue
		}
		args[i] = load[T](c.in[i])
		if len(args[i]) != shape.Len() {
			stretched := pages.Make[T](shape.Len())
			for j, at := range dense(c.in[i]).Broadcast(shape).All() {
				stretched[j] = args[i][at]
			}
			args[i] = stretched
		}
	}

	for i, x := range args[0] {
		args[0][i] = f(x, args[1][i], args[2][i])
	}
	store(c.out[0], args[0])
}

func chain(op ir.Chain, c *call) error {
	all := slices.Clone(c.in)
	for _, link := range op.Links {
		out, err := Eval(c.ctx, link.Map, ir.Permute(all, link.Args)...)
		if err != nil {
			return err
		}
		all = append(all, out[0])
	}
	c.out[0] = all[len(all)-1]
	return nil
}

func fused(op ir.Fused, c *call) error {
	anchor, err := Eval(c.ctx, op.Anchor, c.in[:op.AnchorInputs]...)
	if err == nil {
		c.out, err = Eval(c.ctx, op.Epilogue, append(anchor[:1], c.in[op.AnchorInputs:]...)...)
	}
	return err
}
