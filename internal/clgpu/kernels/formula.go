package kernels

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The tables give each function as OpenCL C over $x, $y and $z, whose type is $T and has $N bits. $W is an unsigned
// type of at least 32 bits, in which integer arithmetic wraps round.

const operandNames = "xyz"

var anyFormulas = [ir.FuncCount]string{
	ir.Sign: "$x > 0 ? 1 : $x < 0 ? -1 : $x", ir.Max: "LARGER($x, $y)", ir.Min: "SMALLER($x, $y)",
	ir.Equal: "$x == $y", ir.Less: "$x < $y", ir.LessEqual: "$x <= $y", ir.Where: "$x ? $y : $z",
	ir.Clamp: "SMALLER(LARGER($x, $y), $z)",
}

var floatFormulas = [ir.FuncCount]string{
	ir.Abs: "fabs($x)", ir.Neg: "-$x", ir.Floor: "floor($x)", ir.Ceil: "ceil($x)", ir.Round: "rint($x)",
	ir.Sqrt: "sqrt($x)", ir.Reciprocal: "1.0f / $x", ir.Exp: "float_exp($x)", ir.Log: "float_log($x)", ir.Erf: "erf($x)",
	ir.Expm1: "float_expm1($x)", ir.Log1p: "float_log1p($x)",
	ir.Sin: "float_sin($x)", ir.Cos: "float_cos($x)", ir.Tan: "float_tan($x)",
	ir.Asin: "asin($x)", ir.Acos: "acos($x)", ir.Atan: "atan($x)",
	ir.Sinh: "float_sinh($x)", ir.Cosh: "float_cosh($x)", ir.Tanh: "float_tanh($x)",
	ir.Asinh: "float_asinh($x)", ir.Acosh: "float_acosh($x)", ir.Atanh: "float_atanh($x)",
	ir.Sigmoid: "sigmoid($x)", ir.Softplus: "fmax($x, 0.0f) + float_log1p(decay(fabs($x)))", ir.Silu: "$x * sigmoid($x)",
	ir.Gelu:      "gelu($x)",
	ir.GeluTanh:  "$x * sigmoid(1.5957691216f * ($x + 0.044715f * $x * $x * $x))",
	ir.HardSwish: "$x * clamp($x * (1.0f / 6.0f) + 0.5f, 0.0f, 1.0f)", ir.IsNaN: "isnan($x) != 0",
	ir.Add: "$x + $y", ir.Sub: "$x - $y", ir.Mul: "$x * $y", ir.Div: "$x / $y", ir.MulAdd: "$x * $y + $z",
	ir.Mod: "modulo($x, $y)", ir.Rem: "fmod($x, $y)", ir.Pow: "$y == 2.0f ? $x * $x : float_pow($x, $y)",
	ir.PRelu: "$x < 0.0f ? $x * $y : $x", ir.Dequantised: "($x - $z) * $y",
	ir.Max: "larger($x, $y)", ir.Min: "smaller($x, $y)", ir.Clamp: "smaller(larger($x, $y), $z)",
}

// doubleFormulas use the driver's functions, since no phone computes in float64.
var doubleFormulas = [ir.FuncCount]string{
	ir.Abs: "fabs($x)", ir.Neg: "-$x", ir.Floor: "floor($x)", ir.Ceil: "ceil($x)", ir.Round: "rint($x)",
	ir.Sqrt: "sqrt($x)", ir.Reciprocal: "1 / $x", ir.Exp: "exp($x)", ir.Log: "log($x)", ir.Erf: "erf($x)",
	ir.Expm1: "expm1($x)", ir.Log1p: "log1p($x)", ir.Sin: "sin($x)", ir.Cos: "cos($x)", ir.Tan: "tan($x)",
	ir.Asin: "asin($x)", ir.Acos: "acos($x)", ir.Atan: "atan($x)", ir.Sinh: "sinh($x)", ir.Cosh: "cosh($x)", ir.Tanh: "tanh($x)",
	ir.Asinh: "asinh($x)", ir.Acosh: "acosh($x)", ir.Atanh: "atanh($x)",
	ir.Sigmoid: "exp(fmin($x, 0.0)) / (1 + exp(-fabs($x)))", ir.Softplus: "fmax($x, 0.0) + log1p(exp(-fabs($x)))",
	ir.Silu: "$x / (1 + exp(-$x))", ir.Gelu: "$x / 2 * erfc(-$x * M_SQRT1_2)",
	ir.GeluTanh:  "$x / (1 + exp(-1.5957691216057308 * ($x + 0.044715 * $x * $x * $x)))",
	ir.HardSwish: "$x * clamp($x / 6 + 0.5, 0.0, 1.0)", ir.IsNaN: "isnan($x) != 0",
	ir.Add: "$x + $y", ir.Sub: "$x - $y", ir.Mul: "$x * $y", ir.Div: "$x / $y", ir.MulAdd: "$x * $y + $z",
	ir.Mod: "fmod($x, $y) + (fmod($x, $y) != 0 && ($x < 0) != ($y < 0) ? $y : -0.0)", ir.Rem: "fmod($x, $y)",
	ir.Pow: "pow($x, $y)", ir.PRelu: "$x < 0 ? $x * $y : $x", ir.Dequantised: "($x - $z) * $y",
}

var unsignedFormulas = [ir.FuncCount]string{
	ir.Abs: "abs($x)", ir.Neg: "-($W)$x", ir.Not: "~$x", ir.And: "$x & $y", ir.Or: "$x | $y", ir.Xor: "$x ^ $y",
	ir.Add: "($W)$x + ($W)$y", ir.Sub: "($W)$x - ($W)$y", ir.Mul: "($W)$x * ($W)$y",
	ir.MulAdd: "($W)$x * ($W)$y + ($W)$z", ir.PRelu: "$x < 0 ? ($W)$x * ($W)$y : ($W)$x",
	ir.Div: "$y == 0 ? 0 : $x / $y", ir.Rem: "$y == 0 ? 0 : $x % $y", ir.Mod: "$y == 0 ? 0 : $x % $y",
	ir.Pow:       "power_$W($x, $y)",
	ir.ShiftLeft: "($W)$y >= $N ? 0 : ($W)$x << $y", ir.ShiftRight: "($W)$y >= $N ? 0 : $x >> $y",
}

// signedFormulas holds those that differ from the unsigned ones. Dividing the lowest value by -1 would trap on a CPU.
var signedFormulas = [ir.FuncCount]string{
	ir.Div:        "$y == 0 ? 0 : $y == -1 ? -($W)$x : ($W)($x / $y)",
	ir.Rem:        "$y == 0 || $y == -1 ? 0 : $x % $y",
	ir.Mod:        "$y == 0 || $y == -1 ? 0 : $x % $y + ($x % $y != 0 && ($x < 0) != ($y < 0) ? $y : 0)",
	ir.Pow:        "$y < 0 && $x != 1 && $x != -1 ? 0 : power_$W($x, $y)",
	ir.ShiftRight: "$x >> (($W)$y >= $N ? $N - 1 : $y)",
}

// wideFormulas holds those that differ for 64-bit integers.
var wideFormulas = [ir.FuncCount]string{
	ir.Div: "quotient_$T($x, $y)", ir.Rem: "remainder_$T($x, $y)", ir.Mod: "modulo_$T($x, $y)",
}

// WrappingType returns the type in which sums and products of t are made.
func WrappingType(t tensor.Type) string {
	switch {
	case ir.IsFloat(t):
		return ValueType(t)
	case t.Bits() == 64:
		return "ulong"
	}
	return "uint"
}

// expression returns a function of operands of type t, or nothing if there is no formula for it.
func expression(m ir.Map, t tensor.Type) string {
	switch f := m.Func; {
	case f == ir.Cast && m.To == tensor.Bool:
		return "$x != 0"
	case f == ir.Cast && t == tensor.Float64 && !ir.IsFloat(m.To):
		return fmt.Sprintf("isnan($x) ? 0 : %t && $x > 0 ? convert_ulong_sat($x) : (ulong)convert_long_sat($x)", m.To == tensor.Uint64)
	case f == ir.Cast && ir.IsFloat(t) && !ir.IsFloat(m.To):
		return fmt.Sprintf("whole($x, %t)", m.To == tensor.Uint64)
	case f == ir.Cast:
		return "$x"
	case f == ir.Quantised && t != tensor.Float64:
		low, high := ir.IntegerRange(m.To)
		return fmt.Sprintf("fmin(fmax(rint($x / $y) + $z, %.1ff), %.1ff)", low, high)
	case f == ir.Not && t == tensor.Bool:
		return "!$x"
	case t == tensor.Float64:
		return cmp.Or(doubleFormulas[f], anyFormulas[f])
	case ir.IsFloat(t):
		return cmp.Or(floatFormulas[f], anyFormulas[f])
	case anyFormulas[f] != "":
		return anyFormulas[f]
	case t.Bits() == 64 && wideFormulas[f] != "":
		return wideFormulas[f]
	case ir.IsSigned(t) && signedFormulas[f] != "":
		return signedFormulas[f]
	}
	return unsignedFormulas[m.Func]
}

// boundedFormulas replace those of floatFormulas when no operand but the first can be NaN.
var boundedFormulas = [ir.FuncCount]string{
	ir.Max: "at_least($x, $y)", ir.Min: "at_most($x, $y)", ir.Clamp: "at_most(at_least($x, $y), $z)",
}

// FormulaSource returns a chain as the function formula. The types are those of its inputs, then of its links. The
// inputs listed in numbers are floats that are not NaN.
func FormulaSource(c ir.Chain, types []tensor.Type, numbers []int) (string, error) {
	inputs, last := len(types)-len(c.Links), len(types)-1
	parameters := make([]string, inputs)
	for i := range parameters {
		parameters[i] = fmt.Sprintf("%s v%d", ValueType(types[i]), i)
	}

	var text strings.Builder
	if slices.Contains(types[inputs:], tensor.BFloat16) {
		text.WriteString(bfloat16Conversions)
	}
	fmt.Fprintf(&text, "INLINE %s formula(%s) {\n", ValueType(types[last]), strings.Join(parameters, ", "))
	for i, link := range c.Links {
		t, result := types[link.Args[len(link.Args)-1]], types[inputs+i]
		names := []string{"$T", ValueType(t), "$W", WrappingType(t), "$N", strconv.Itoa(t.Bits())}
		for j, arg := range link.Args {
			names = append(names, "$"+operandNames[j:j+1], "v"+strconv.Itoa(arg))
		}
		template := expression(link.Map, t)
		if !slices.ContainsFunc(link.Args[1:], func(arg int) bool { return !slices.Contains(numbers, arg) }) {
			template = cmp.Or(boundedFormulas[link.Func], template)
		}
		value := strings.NewReplacer(names...).Replace(template)
		if value == "" {
			return "", fmt.Errorf("there is no kernel for %v of %v", link.Func, t)
		}
		if ir.Is16BitFloat(result) {
			value = fmt.Sprintf("%[1]swiden(%[1]snarrow(%[2]s))", conversionPrefixes[result], value)
		}
		fmt.Fprintf(&text, "    %s v%d = %s;\n", ValueType(result), inputs+i, value)
	}
	fmt.Fprintf(&text, "    return v%d;\n}\n", last)
	return text.String(), nil
}
