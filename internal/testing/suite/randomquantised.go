package suite

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// MakeRandomQuantisedGraph is MakeRandomGraph for quantised models. Every scale is a power of two and every value has
// few bits, so that no order of the arithmetic rounds, and results must be equal. Where a value is quantised the zero
// point is even, so that a tie goes the same way whether that is added before the rounding or after.
func (s *TestGraph) MakeRandomQuantisedGraph(nodes int, pick func(n int) int) {
	g := &graphGenerator{TestGraph: s, builder: s.Builder, random: pick, results: map[*ir.Value]*tensor.Tensor{}}
	g.generators = slices.Concat(quantisedGenerators,
		[]nodeGenerator{randomIntegerConv, randomIntegerConv, randomIntegerMatMul, randomIf})
	shape := []int{1 + pick(2), 1 + pick(9), 1 + pick(7), 1 + pick(5), 1 + pick(40)}
	g.values = []*ir.Value{g.randomDequantisedInput(slices.Delete(shape, 1, 1+oneOf(g, 0, 1, 1, 1, 2, 3)))}
	s.Out(g.extend(nodes))
	for range pick(3) {
		v := oneOf(g, g.values...)
		if v.Node != nil && ir.Is8Bit(v.Node.Inputs[0].Type) && pick(2) == 0 {
			v = v.Node.Inputs[0]
		}
		s.Out(v)
	}
}

// parameter returns a constant, or now and then an input.
func (g *graphGenerator) parameter(t *tensor.Tensor) *ir.Value {
	if g.pick(10) == 0 {
		return g.given(t)
	}
	return ir.Const(t)
}

// drawn returns a parameter whose elements come from draw.
func (g *graphGenerator) drawn(typ tensor.Type, shape []int, draw func() float64) *ir.Value {
	t := tensor.New(typ, shape...)
	values := make([]float64, ir.Shape(shape).Len())
	for i := range values {
		values[i] = draw()
	}
	ir.StoreFloats(t, values)
	return g.parameter(t)
}

// quantParams returns a granularity for a shape, with scales of 2^-exponent or half that, and zero points or none.
func (g *graphGenerator) quantParams(
	typ tensor.Type, shape []int, axis, exponent int,
) (granularity ir.Granularity, scale, zero *ir.Value) {
	each := oneOf(g, nil, nil, []int{1}, []int{1, 1})
	if axis < len(shape) && shape[axis] > 0 {
		each, granularity.Axis = shape[axis:axis+1], axis-g.pick(2)*len(shape)
		if g.pick(5) == 0 {
			each, granularity.BlockSize = slices.Clone(shape), oneOf(g, 1, 3, 8, 16)
			each[axis] = (each[axis]-1)/granularity.BlockSize + 1
		}
	}
	scale = g.drawn(tensor.Float32, each, func() float64 { return math.Ldexp(1, -exponent-g.pick(2)) })
	low, _ := ir.IntegerRange(typ)
	if g.pick(5) > 0 {
		spread := g.pick(3)
		zero = g.drawn(typ, each, func() float64 { return low + 128 + float64(2*spread*(g.pick(31)-15)) })
	}
	return granularity, scale, zero
}

func (g *graphGenerator) eightBitType() tensor.Type { return oneOf(g, tensor.Uint8, tensor.Int8) }

// rareAxis returns one of the axes of a shape, or more often one past them.
func (g *graphGenerator) rareAxis(shape []int) int {
	return oneOf(g, g.pick(len(shape)), 9, 9, 9, 9, 9, 9, 9)
}

// randomDequantisedInput returns a new input that is dequantised.
func (g *graphGenerator) randomDequantisedInput(shape []int) *ir.Value {
	typ := g.eightBitType()
	granularity, scale, zero := g.quantParams(typ, shape, g.rareAxis(shape), 4)
	return g.add(ir.Dequantise{Granularity: granularity}, g.given(g.RandomQuantised(typ, shape...)), scale, zero)
}

// randomDequantisedWeights returns dequantised weights, whose channels mostly lie along an axis.
func (g *graphGenerator) randomDequantisedWeights(axis int, shape ...int) *ir.Value {
	typ := g.eightBitType()
	granularity, scale, zero := g.quantParams(typ, shape, oneOf(g, axis, axis, 9, g.rareAxis(shape)), 8)
	values := g.RandomQuantised(typ, shape...)
	mask := oneOf[byte](g, 255, 255, 15)
	for i := range values.Len() {
		values.Bytes()[i] &= mask
	}
	return g.add(ir.Dequantise{Granularity: granularity}, g.parameter(values), scale, zero)
}

func (g *graphGenerator) quarters(shape ...int) *ir.Value {
	return g.drawn(tensor.Float32, shape, func() float64 { return float64(g.pick(17)-8) / 4 })
}

// requantised quantises x and dequantises it, perhaps after a clamp.
func (g *graphGenerator) requantised(x *ir.Value) *ir.Value {
	switch g.pick(6) {
	case 0:
		x = g.apply(oneOf(g, ir.Max, ir.Min), x, number(oneOf(g, 0, 0.75, -40)))
	case 1:
		x = g.apply(ir.Clamp, x, number(oneOf(g, 0, -1.25, 2)), number(1.5))
	}
	typ := g.eightBitType()
	granularity, scale, zero := g.quantParams(typ, g.shape(x), g.rareAxis(g.shape(x)), 4)
	return g.add(ir.Dequantise{Granularity: granularity},
		g.add(ir.Quantise{Granularity: granularity, To: typ}, x, scale, zero),
		scale, zero)
}

// quantisedOperand returns an earlier value or a new one, of a shape.
func (g *graphGenerator) quantisedOperand(shape ir.Shape) *ir.Value {
	for _, v := range slices.Backward(g.values) {
		if slices.Equal(g.shape(v), shape) && g.pick(2) == 0 {
			return v
		}
	}
	return g.randomDequantisedInput(shape)
}

// maxExactDepth keeps sums within the 24 bits of a float32, as good as always.
const maxExactDepth = 200

// withFewBits returns x with few enough bits to be multiplied. A nested graph is also given noise.
func (g *graphGenerator) withFewBits(x *ir.Value) *ir.Value {
	if slices.ContainsFunc(ir.ToFloat64(g.result(x)), func(v float64) bool { return v*32 != math.Round(v*32) }) {
		return g.requantised(x)
	}
	return x
}

func randomIntegerConv(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
	spatial := len(shape) - 2
	if spatial < 1 || spatial > 3 || shape[spatial+1] == 0 {
		return nil
	}
	channels, w := shape[spatial+1], ops.Window{Pads: make([]int, 2*spatial)}
	groups := oneOf(g, 1, 1, channels, 2, 3)
	filters := []int{groups * oneOf(g, 1, 1, 2, 1+g.pick(70/groups))}
	for i := range spatial {
		filters = append(filters, 1+g.pick(3))
		w.Strides, w.Dilations = append(w.Strides, oneOf(g, 1, 1, 2, 3)), append(w.Dilations, oneOf(g, 1, 1, 1, 2))
		w.Pads[i], w.Pads[spatial+i] = oneOf(g, 0, 0, 1, 2), oneOf(g, 0, 0, 1, 2)
	}
	if filters = append(filters, channels/groups); channels%groups != 0 || ir.Shape(filters[1:]).Len() > maxExactDepth {
		return nil
	}
	y := g.add(ops.Conv{Window: w, Groups: groups}, g.withFewBits(x), g.randomDequantisedWeights(0, filters...),
		oneOf(g, nil, g.quarters(filters[0])))
	return g.requantised(y)
}

func randomIntegerMatMul(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
	if len(shape) == 0 || shape[len(shape)-1] > maxExactDepth {
		return nil
	}
	columns := oneOf(g, 1, 16, 1+g.pick(70))
	right := append(slices.Clone(shape[oneOf(g, g.pick(len(shape)), len(shape)-1, len(shape)-1):]), columns)
	if len(right) > 2 {
		right = slices.Delete(right, len(right)-3, len(right)-2)
	}
	y := g.add(ops.MatMul{}, g.withFewBits(x), g.randomDequantisedWeights(len(right)-1, right...))
	if g.pick(2) == 0 {
		y = g.apply(oneOf(g, ir.Add, ir.Sub), y, g.quarters(oneOf(g, []int{columns}, []int{1, 1, columns}, nil)...))
	}
	return g.requantised(y)
}

// moving turns a generator that only moves elements into one whose result may be quantised again.
func moving(move func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value) nodeGenerator {
	return alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		x = move(g, x, shape, axis)
		if g.pick(3) == 0 {
			return g.requantised(x)
		}
		return x
	})
}

var quantisedGenerators = []nodeGenerator{
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		in := []*ir.Value{x, g.quantisedOperand(shape[oneOf(g, 0, 0, g.pick(len(shape)+1)):])}
		first := g.pick(2)
		return g.requantised(g.apply(oneOf(g, ir.Add, ir.Add, ir.Add, ir.Sub), in[first], in[1-first]))
	},
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		order, other := ir.Iota(len(shape)), g.pick(len(shape))
		order[axis], order[other] = other, axis
		return g.add(oneOf(g, ops.Transpose{Perm: order}, ops.Transpose{}, ops.ChannelsLast(max(len(shape), 2))), x)
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		step := oneOf(g, 1, 1, 2, -1)
		return g.add(ops.Slice{}, x, ir.Ints(oneOf(g, 0, -1, g.pick(shape[axis]+1))), ir.Ints(99*step), ir.Ints(axis),
			ir.Ints(step))
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		in := []*ir.Value{g.quantisedOperand(shape), x, g.quantisedOperand(shape)}
		return g.add(ops.Concat{Axis: axis}, in[g.pick(2):2+g.pick(2)]...)
	}),
	moving(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return g.add(ops.Pad{Border: oneOf(g, ops.BorderConstant, ops.BorderConstant, ops.BorderReflect)}, x,
			ir.Ints(g.pick(3), g.pick(3)),
			oneOf(g, nil, number(0), number(1)), ir.Ints(axis))
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		return g.add(ops.Gather{Axis: axis}, x, oneOf(g, ir.Ints(g.pick(shape[axis]), -1, 0),
			ir.Scalar(tensor.Int64, 0)))
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		target := slices.Repeat([]int{1}, len(shape)+1)
		target[axis+1] = 1 + g.pick(5)
		return g.add(ops.Expand{}, g.add(ops.Unsqueeze{}, x, ir.Ints(axis+1)), ir.Ints(target...))
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		return g.add(ops.Reshape{}, x,
			ir.Ints(slices.Replace(slices.Clone(shape), axis, min(axis+2, len(shape)), -1)...))
	}),
	moving(func(g *graphGenerator, x *ir.Value, shape ir.Shape, _ int) *ir.Value {
		if shape.Len() == 0 {
			return x
		}
		w := ops.Window{AutoPad: oneOf(g, ops.ExplicitPads, ops.SameUpper), CeilMode: g.pick(2) == 0}
		for range len(shape) - 2 {
			w.Size, w.Strides = append(w.Size, 1+g.pick(3)), append(w.Strides, 1+g.pick(3))
		}
		return g.add(ops.Pool{Window: w}, x)
	}),
}
