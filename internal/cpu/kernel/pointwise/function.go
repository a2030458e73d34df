package pointwise

import (
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A Function is an element-wise function on operands of one type.
type Function struct {
	ir.Map
	from  tensor.Type
	arity int
	loop
}

// IsElementary reports whether the function is approximated, which takes some thirty instructions.
func (f *Function) IsElementary() bool {
	return f.Func >= ir.Exp && f.Func <= ir.GeluTanh || f.Func == ir.Pow
}

// A loop is the Go fallback of a function.
type loop struct {
	inSizes [3]int // of the elements, in bytes
	outSize int
	// compute sets all the results, or only those that a kernel has marked.
	compute func(o *Operands, onlyMarked bool)
}

type number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | tensor.BF16
}

func sizeOf[T number]() int { return int(unsafe.Sizeof(T(0))) }

func rowOf[T number](m kernel.Bytes, row, n int) []T { return kernel.As[T](m.Data[row*m.Pitch:])[:n] }

func loopOf[First, Other, Out number](arity int, f func(x First, y, z Other) Out) loop {
	compute := func(o *Operands, onlyMarked bool) {
		for row := range o.Rows {
			x, results := rowOf[First](o.In[0], row, o.Columns), rowOf[Out](o.Out, row, o.Columns)
			y, z := rowOf[Other](o.In[min(1, arity-1)], row, o.Columns), rowOf[Other](o.In[arity-1], row, o.Columns)
			for i, result := range results {
				if !onlyMarked || math.IsNaN(float64(result)) {
					results[i] = f(x[i], y[i], z[i])
				}
			}
		}
	}
	return loop{[3]int{sizeOf[First](), sizeOf[Other](), sizeOf[Other]()}, sizeOf[Out](), compute}
}

// Of returns any function but Cast, Quantised and Dequantised. Its type is bool, uint8, int32, int64, float32 or float64.
func Of(f ir.Func, t tensor.Type) *Function {
	if t == tensor.Bool && f != ir.Not {
		t = tensor.Uint8
	}
	function := &Function{Map: ir.Map{Func: f}, from: t, arity: f.Arity()}
	switch t {
	case tensor.Bool, tensor.Uint8:
		function.loop = formulaLoop[uint8](f, ref.IntegerFormula(f, t))
	case tensor.Int32:
		function.loop = formulaLoop[int32](f, ref.IntegerFormula(f, t))
	case tensor.Int64:
		function.loop = formulaLoop[int64](f, ref.IntegerFormula(f, t))
	case tensor.Float32:
		function.loop = formulaLoop[float32](f, ref.FloatFormula(f))
	default:
		function.loop = formulaLoop[float64](f, ref.FloatFormula(f))
	}
	return function
}

func formulaLoop[T number, Wide int64 | float64](f ir.Func, formula func(x, y, z Wide) Wide) loop {
	switch {
	case f == ir.Where:
		return loopOf(3, func(x uint8, y, z T) T { return T(formula(Wide(x), Wide(y), Wide(z))) })
	case f.Compares():
		return loopOf(f.Arity(), func(x, y, z T) uint8 { return uint8(formula(Wide(x), Wide(y), Wide(z))) })
	}
	return loopOf(f.Arity(), func(x, y, z T) T { return T(formula(Wide(x), Wide(y), Wide(z))) })
}

// Quantised returns that function for a result of 8 or 16 bits.
func Quantised(to tensor.Type) *Function {
	loops := map[tensor.Type]func(tensor.Type) loop{
		tensor.Uint8: quantising[uint8], tensor.Int8: quantising[int8],
		tensor.Uint16: quantising[uint16], tensor.Int16: quantising[int16],
	}
	return &Function{Map: ir.Map{Func: ir.Quantised, To: to}, from: tensor.Float32, arity: 3, loop: loops[to](to)}
}

func quantising[T number](t tensor.Type) loop {
	low, high := ir.IntegerRange(t)
	return loopOf(3, func(x, scale, zeroPoint float32) T {
		return T(ref.QuantiseValue(float64(x/scale), float64(zeroPoint), low, high))
	})
}

// Cast returns a cast, or nil if it has to go by way of another type. There are casts among int32, int64, float32 and
// float64, and from each to bool; between every other type and the narrowest of those that holds it; and some short cuts.
// Halves are left to package vector.
func Cast(from, to tensor.Type) *Function {
	if from == tensor.Bool {
		from = tensor.Uint8
	}
	l, ok := casts[[2]tensor.Type{from, to}]
	if !ok {
		return nil
	}
	return &Function{Map: ir.Map{Func: ir.Cast, To: to}, from: from, arity: 1, loop: l}
}

var casts = map[[2]tensor.Type]loop{
	{tensor.Uint8, tensor.Int32}: converting[uint8, int32](), {tensor.Int32, tensor.Uint8}: converting[int32, uint8](),
	{tensor.Int8, tensor.Int32}: converting[int8, int32](), {tensor.Int32, tensor.Int8}: converting[int32, int8](),
	{tensor.Uint16, tensor.Int32}: converting[uint16, int32](), {tensor.Int32, tensor.Uint16}: converting[int32, uint16](),
	{tensor.Int16, tensor.Int32}: converting[int16, int32](), {tensor.Int32, tensor.Int16}: converting[int32, int16](),
	{tensor.Uint8, tensor.Int64}: converting[uint8, int64](), {tensor.Int64, tensor.Uint8}: converting[int64, uint8](),
	{tensor.Uint32, tensor.Int64}: converting[uint32, int64](), {tensor.Int64, tensor.Uint32}: converting[int64, uint32](),
	{tensor.Int32, tensor.Int64}: converting[int32, int64](), {tensor.Int64, tensor.Int32}: converting[int64, int32](),

	{tensor.Uint8, tensor.Float32}: converting[uint8, float32](), {tensor.Int8, tensor.Float32}: converting[int8, float32](),
	{tensor.Uint16, tensor.Float32}: converting[uint16, float32](), {tensor.Int16, tensor.Float32}: converting[int16, float32](),
	{tensor.Int32, tensor.Float32}: converting[int32, float32](), {tensor.Float32, tensor.Int32}: truncating[float32, int32](),
	{tensor.Int64, tensor.Float32}: converting[int64, float32](), {tensor.Float32, tensor.Int64}: truncating[float32, int64](),
	{tensor.Int32, tensor.Float64}: converting[int32, float64](), {tensor.Float64, tensor.Int32}: truncating[float64, int32](),
	{tensor.Int64, tensor.Float64}: converting[int64, float64](), {tensor.Float64, tensor.Int64}: truncating[float64, int64](),

	{tensor.Float32, tensor.Uint8}: truncating[float32, uint8](), {tensor.Float64, tensor.Uint8}: truncating[float64, uint8](),

	{tensor.Float32, tensor.Float64}:  converting[float32, float64](),
	{tensor.Float64, tensor.Float32}:  converting[float64, float32](),
	{tensor.BFloat16, tensor.Float32}: loopOf(1, func(x, _, _ tensor.BF16) float32 { return x.Float32() }),
	{tensor.Float32, tensor.BFloat16}: loopOf(1, func(x, _, _ float32) tensor.BF16 { return tensor.ToBF16(x) }),

	{tensor.Uint8, tensor.Bool}: nonZero[uint8](), {tensor.Int32, tensor.Bool}: nonZero[int32](),
	{tensor.Int64, tensor.Bool}: nonZero[int64](), {tensor.Float32, tensor.Bool}: nonZero[float32](),
	{tensor.Float64, tensor.Bool}: nonZero[float64](),
}

func converting[From, To number]() loop { return loopOf(1, func(x, _, _ From) To { return To(x) }) }

func truncating[From, To number]() loop {
	return loopOf(1, func(x, _, _ From) To { return To(ir.Truncate(float64(x), false)) })
}

func nonZero[From number]() loop {
	return loopOf(1, func(x, _, _ From) uint8 {
		if x != 0 {
			return 1
		}
		return 0
	})
}
