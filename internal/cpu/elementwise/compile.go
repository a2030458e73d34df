package elementwise

import (
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pointwise"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// vectorFuncs are the functions on float32 that package vector has. Package pointwise has all others.
var vectorFuncs = map[ir.Func]vector.Func{
	ir.Abs: vector.Abs, ir.Neg: vector.Neg, ir.Floor: vector.Floor, ir.Ceil: vector.Ceil, ir.Round: vector.Round,
	ir.Sqrt: vector.Sqrt, ir.Reciprocal: vector.Reciprocal, ir.Exp: vector.Exp, ir.Sigmoid: vector.Sigmoid,
	ir.Silu: vector.Silu, ir.Tanh: vector.Tanh, ir.Erf: vector.Erf, ir.Gelu: vector.Gelu, ir.GeluTanh: vector.GeluTanh,
	ir.HardSwish: vector.HardSwish, ir.Add: vector.Add, ir.Sub: vector.Sub, ir.Mul: vector.Mul, ir.Div: vector.Div,
	ir.Max: vector.Max, ir.Min: vector.Min, ir.PRelu: vector.PRelu, ir.Clamp: vector.Clamp, ir.MulAdd: vector.MulAdd,
	ir.Dequantised: vector.Dequantise,
}

// widerTypes has the types without arithmetic of their own, each with the one that computes for it.
var widerTypes = map[tensor.Type]tensor.Type{
	tensor.Int8: tensor.Int32, tensor.Int16: tensor.Int32, tensor.Uint16: tensor.Int32, tensor.Uint32: tensor.Int64,
	tensor.Float16: tensor.Float32, tensor.BFloat16: tensor.Float32,
}

func arithmeticType(t tensor.Type) tensor.Type {
	if wider, ok := widerTypes[t]; ok {
		return wider
	}
	return t
}

// CanCompile reports whether registers can hold every value of a chain.
func CanCompile(c ir.Chain, in []ir.Info) bool {
	const mostPerLink = 5 // instructions, with the conversions of its arguments and of its result
	values, err := c.InferAll(in)
	isUint64 := func(v ir.Info) bool { return v.Type == tensor.Uint64 }
	fits := len(in) < mostOperands && len(in)+mostPerLink*len(c.Links) < mostRegisters
	return err == nil && fits && !slices.ContainsFunc(values, isUint64)
}

// isHeld reports whether a program holds an input itself, and does not read it from memory.
func isHeld(v ir.Info) bool { return v.Const != nil && v.Len() == 1 }

// IsScalar reports whether a value is a constant of one float32.
func IsScalar(v ir.Info) bool { return isHeld(v) && v.Type == tensor.Float32 }

// isNumber reports whether a value is a scalar constant other than NaN.
func isNumber(v ir.Info) bool { return IsScalar(v) && !math.IsNaN(ir.ToFloat64(v.Const)[0]) }

// A compiler knows, for each value of a chain, the registers that hold it in one type or another.
type compiler struct {
	code      []instruction
	values    []ir.Info // the inputs, then the results of the links
	homes     map[int]int
	converted map[typedValue]int
}

type typedValue struct {
	value int
	typ   tensor.Type
}

// Compile compiles a chain that CanCompile.
func Compile(chain ir.Chain, in []ir.Info) *Program { return compileFrom(chain, in, 0) }

// compileFrom compiles the links from first on. When that is not 0, the first operand is the result of the link before.
func compileFrom(chain ir.Chain, in []ir.Info, first int) *Program {
	values, _ := chain.InferAll(in)
	c := &compiler{values: values, homes: map[int]int{}, converted: map[typedValue]int{}}
	if first > 0 {
		c.homes[len(in)+first-1] = c.register(0, tensor.Float32)
	}
	for i := first; i < len(chain.Links); i++ {
		c.homes[len(in)+i] = c.link(chain.Links[i], values[len(in)+i].Type)
	}

	last := len(values) - 1
	result := c.register(last, values[last].Type)
	if result != len(c.code)-1 || c.code[result].args == nil {
		c.emit(instruction{kind: copying, typ: values[last].Type, args: []int{result}})
	}
	fusePairs(c.code)
	return newProgram(c.code)
}

func (c *compiler) emit(in instruction) int {
	c.code = append(c.code, in)
	return len(c.code) - 1
}

// register returns a register that holds a value in a type. It loads or converts the value if none does yet.
func (c *compiler) register(value int, wanted tensor.Type) int {
	key, v := typedValue{value, wanted}, c.values[value]
	if r, ok := c.converted[key]; ok {
		return r
	}

	home, isThere := c.homes[value]
	switch {
	case isThere:
		c.converted[key] = c.convert(home, wanted)
	case isHeld(v):
		c.converted[key] = c.emit(instruction{kind: holding, typ: wanted, row: castConstant(v.Const, wanted)})
	default:
		c.homes[value] = c.emit(instruction{kind: loading, typ: v.Type, operand: value, mayRepeat: true})
		c.converted[key] = c.convert(c.homes[value], wanted)
	}
	return c.converted[key]
}

func castConstant(constant *tensor.Tensor, t tensor.Type) []byte {
	cast, _ := ref.Eval(context.Background(), ir.Map{Func: ir.Cast, To: t}, constant) // which takes any tensor
	return cast[0].Bytes()
}

// convert casts a register. Where there is no kernel for that, it goes by way of the types that compute for both ends.
func (c *compiler) convert(r int, to tensor.Type) int {
	from := c.code[r].typ
	cast := instruction{
		kind: mapping, typ: to, args: []int{r}, function: pointwise.Cast(from, to), mayRepeat: c.code[r].mayRepeat,
	}
	switch {
	case from == to, from == tensor.Bool && to == tensor.Uint8:
		return r
	case cast.function != nil:
	case from == tensor.Float16 && to == tensor.Float32:
		cast.kind = wideningHalves
	case from == tensor.Float32 && to == tensor.Float16:
		cast.kind = narrowingFloats
	case from == tensor.Bool, from == tensor.Uint8:
		return c.convert(c.convert(r, tensor.Int32), to)
	case from != arithmeticType(from):
		return c.convert(c.convert(r, arithmeticType(from)), to)
	case to == tensor.Uint8:
		return c.convert(c.convert(r, tensor.Int32), to)
	default:
		return c.convert(c.convert(r, arithmeticType(to)), to)
	}
	return c.emit(cast)
}

// isBroadcast reports whether a value is known to have fewer elements than another.
func (c *compiler) isBroadcast(value, other int) bool {
	length, otherLength := c.values[value].Len(), c.values[other].Len()
	return length >= 0 && (otherLength < 0 || length < otherLength)
}

// link returns the register with the result of a link, which has a type. An integer is wrapped round into that type, but a
// half is not rounded until it is cast or stored.
func (c *compiler) link(l ir.Link, result tensor.Type) int {
	if l.Func == ir.Cast {
		return c.register(l.Args[0], result)
	}

	typ := arithmeticType(c.values[l.Args[len(l.Args)-1]].Type)
	in := instruction{kind: mapping, typ: typ}
	for i, a := range l.Args {
		if l.Func == ir.Where && i == 0 {
			in.args = append(in.args, c.register(a, tensor.Bool))
		} else {
			in.args = append(in.args, c.register(a, typ))
		}
	}

	if (l.Func == ir.Add || l.Func == ir.Mul) && c.isBroadcast(l.Args[0], l.Args[1]) {
		slices.Reverse(in.args) // since only the second may be a scalar
	}

	kernel, isInVector := vectorFuncs[l.Func]
	switch {
	case l.Func == ir.Quantised:
		in.typ, in.function = result, pointwise.Quantised(result)
	case l.Func.Compares():
		in.typ, in.function = result, pointwise.Of(l.Func, typ)
	case typ != tensor.Float32 || !isInVector:
		in.function = pointwise.Of(l.Func, typ)
	case l.Func == ir.Clamp && (!isNumber(c.values[l.Args[1]]) || !isNumber(c.values[l.Args[2]])):
		// vector.Clamp would ignore a bound that is NaN.
		raised := c.emit(instruction{kind: mappingFloats, typ: typ, kernel: vector.Max, args: in.args[:2]})
		in.kind, in.kernel, in.args = mappingFloats, vector.Min, []int{raised, in.args[2]}
	default:
		in.kind, in.kernel = mappingFloats, kernel
	}

	if ir.IsFloat(result) {
		return c.emit(in)
	}
	return c.convert(c.emit(in), result)
}
