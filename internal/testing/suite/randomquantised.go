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
	g := &grower{TestGraph: s, builder: s.Builder, random: pick, results: map[*ir.Value]*tensor.Tensor{}}
	g.growths = slices.Concat(quantisedGrowths, []growth{growIntegerConv, growIntegerConv, growIntegerMatMul, growIf})
	shape := []int{1 + pick(2), 1 + pick(9), 1 + pick(7), 1 + pick(5), 1 + pick(40)}
	g.values = []*ir.Value{g.coded(slices.Delete(shape, 1, 1+one(g, 0, 1, 1, 1, 2, 3)))}
	s.Out(g.extend(nodes))
	for range pick(3) {
		v := one(g, g.values...)
		if v.Node != nil && ir.Is8Bit(v.Node.Inputs[0].Type) && pick(2) == 0 {
			v = v.Node.Inputs[0]
		}
		s.Out(v)
	}
}

// parameter returns a constant, or now and then an input.
func (g *grower) parameter(t *tensor.Tensor) *ir.Value {
	if g.pick(10) == 0 {
		return g.given(t)
	}
	return ir.Const(t)
}

// drawn returns a parameter whose elements come from draw.
func (g *grower) drawn(typ tensor.Type, shape []int, draw func() float64) *ir.Value {
	t, values := tensor.New(typ, shape...), make([]float64, ir.Shape(shape).Len())
	for i := range values {
		values[i] = draw()
	}
	ir.StoreFloats(t, values)
	return g.parameter(t)
}

// levels returns a grain for a shape, with scales of 2^-exponent or half that, and zero points or none.
func (g *grower) levels(
	typ tensor.Type, shape []int, axis, exponent int,
) (grain ir.Granularity, scale, zero *ir.Value) {
	each := one(g, nil, nil, []int{1}, []int{1, 1})
	if axis < len(shape) && shape[axis] > 0 {
		each, grain.Axis = shape[axis:axis+1], axis-g.pick(2)*len(shape)
		if g.pick(5) == 0 {
			each, grain.BlockSize = slices.Clone(shape), one(g, 1, 3, 8, 16)
			each[axis] = (each[axis]-1)/grain.BlockSize + 1
		}
	}
	scale = g.drawn(tensor.Float32, each, func() float64 { return math.Ldexp(1, -exponent-g.pick(2)) })
	if low, _ := ir.IntegerRange(typ); g.pick(5) > 0 {
		spread := g.pick(3)
		zero = g.drawn(typ, each, func() float64 { return low + 128 + float64(2*spread*(g.pick(31)-15)) })
	}
	return grain, scale, zero
}

func (g *grower) octet() tensor.Type { return one(g, tensor.Uint8, tensor.Int8) }

// rarely returns one of the axes of a shape, or more often one past them.
func (g *grower) rarely(shape []int) int { return one(g, g.pick(len(shape)), 9, 9, 9, 9, 9, 9, 9) }

// coded returns a new input that is dequantised.
func (g *grower) coded(shape []int) *ir.Value {
	typ := g.octet()
	grain, scale, zero := g.levels(typ, shape, g.rarely(shape), 4)
	return g.add(ir.Dequantise{Granularity: grain}, g.given(g.RandomQuantised(typ, shape...)), scale, zero)
}

// codedWeights returns dequantised weights, whose channels mostly lie along an axis.
func (g *grower) codedWeights(axis int, shape ...int) *ir.Value {
	typ := g.octet()
	grain, scale, zero := g.levels(typ, shape, one(g, axis, axis, 9, g.rarely(shape)), 8)
	codes := g.RandomQuantised(typ, shape...)
	for i, mask := 0, one[byte](g, 255, 255, 15); i < codes.Len(); i++ {
		codes.Bytes()[i] &= mask
	}
	return g.add(ir.Dequantise{Granularity: grain}, g.parameter(codes), scale, zero)
}

func (g *grower) quarters(shape ...int) *ir.Value {
	return g.drawn(tensor.Float32, shape, func() float64 { return float64(g.pick(17)-8) / 4 })
}

// recoded quantises x and dequantises it, perhaps after a clamp.
func (g *grower) recoded(x *ir.Value) *ir.Value {
	switch g.pick(6) {
	case 0:
		x = g.apply(one(g, ir.Max, ir.Min), x, number(one(g, 0, 0.75, -40)))
	case 1:
		x = g.apply(ir.Clamp, x, number(one(g, 0, -1.25, 2)), number(1.5))
	}
	typ := g.octet()
	grain, scale, zero := g.levels(typ, g.shape(x), g.rarely(g.shape(x)), 4)
	return g.add(ir.Dequantise{Granularity: grain}, g.add(ir.Quantise{Granularity: grain, To: typ}, x, scale, zero),
		scale, zero)
}

// partner returns an earlier value or a new one, of a shape.
func (g *grower) partner(shape ir.Shape) *ir.Value {
	for _, v := range slices.Backward(g.values) {
		if slices.Equal(g.shape(v), shape) && g.pick(2) == 0 {
			return v
		}
	}
	return g.coded(shape)
}

// mostDyadicDepth keeps sums within the 24 bits of a float32, as good as always.
const mostDyadicDepth = 200

// tamed returns x with few enough bits to be multiplied. A nested graph is also given noise.
func (g *grower) tamed(x *ir.Value) *ir.Value {
	if slices.ContainsFunc(ir.ToFloat64(g.result(x)), func(v float64) bool { return v*32 != math.Round(v*32) }) {
		return g.recoded(x)
	}
	return x
}

func growIntegerConv(g *grower, x *ir.Value, shape ir.Shape) *ir.Value {
	spatial := len(shape) - 2
	if spatial < 1 || spatial > 3 || shape[spatial+1] == 0 {
		return nil
	}
	channels, w := shape[spatial+1], ops.Window{Pads: make([]int, 2*spatial)}
	groups := one(g, 1, 1, channels, 2, 3)
	filters := []int{groups * one(g, 1, 1, 2, 1+g.pick(70/groups))}
	for i := range spatial {
		filters = append(filters, 1+g.pick(3))
		w.Strides, w.Dilations = append(w.Strides, one(g, 1, 1, 2, 3)), append(w.Dilations, one(g, 1, 1, 1, 2))
		w.Pads[i], w.Pads[spatial+i] = one(g, 0, 0, 1, 2), one(g, 0, 0, 1, 2)
	}
	if filters = append(filters, channels/groups); channels%groups != 0 || ir.Shape(filters[1:]).Len() > mostDyadicDepth {
		return nil
	}
	y := g.add(ops.Conv{Window: w, Groups: groups}, g.tamed(x), g.codedWeights(0, filters...),
		one(g, nil, g.quarters(filters[0])))
	return g.recoded(y)
}

func growIntegerMatMul(g *grower, x *ir.Value, shape ir.Shape) *ir.Value {
	if len(shape) == 0 || shape[len(shape)-1] > mostDyadicDepth {
		return nil
	}
	columns := one(g, 1, 16, 1+g.pick(70))
	right := append(slices.Clone(shape[one(g, g.pick(len(shape)), len(shape)-1, len(shape)-1):]), columns)
	if len(right) > 2 {
		right = slices.Delete(right, len(right)-3, len(right)-2)
	}
	y := g.add(ops.MatMul{}, g.tamed(x), g.codedWeights(len(right)-1, right...))
	if g.pick(2) == 0 {
		y = g.apply(one(g, ir.Add, ir.Sub), y, g.quarters(one(g, []int{columns}, []int{1, 1, columns}, nil)...))
	}
	return g.recoded(y)
}

// moving turns a growth that only moves elements into one whose result may be quantised again.
func moving(move func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value) growth {
	return alongAnAxis(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		if x = move(g, x, shape, axis); g.pick(3) == 0 {
			return g.recoded(x)
		}
		return x
	})
}

var quantisedGrowths = []growth{
	func(g *grower, x *ir.Value, shape ir.Shape) *ir.Value {
		in := []*ir.Value{x, g.partner(shape[one(g, 0, 0, g.pick(len(shape)+1)):])}
		first := g.pick(2)
		return g.recoded(g.apply(one(g, ir.Add, ir.Add, ir.Add, ir.Sub), in[first], in[1-first]))
	},
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		order, other := ir.Iota(len(shape)), g.pick(len(shape))
		order[axis], order[other] = other, axis
		return g.add(one(g, ops.Transpose{Perm: order}, ops.Transpose{}, ops.ChannelsLast(max(len(shape), 2))), x)
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		step := one(g, 1, 1, 2, -1)
		return g.add(ops.Slice{}, x, ir.Ints(one(g, 0, -1, g.pick(shape[axis]+1))), ir.Ints(99*step), ir.Ints(axis),
			ir.Ints(step))
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		in := []*ir.Value{g.partner(shape), x, g.partner(shape)}
		return g.add(ops.Concat{Axis: axis}, in[g.pick(2):2+g.pick(2)]...)
	}),
	moving(func(g *grower, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return g.add(ops.Pad{Border: one(g, ops.BorderConstant, ops.BorderConstant, ops.BorderReflect)}, x,
			ir.Ints(g.pick(3), g.pick(3)),
			one(g, nil, number(0), number(1)), ir.Ints(axis))
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		return g.add(ops.Gather{Axis: axis}, x, one(g, ir.Ints(g.pick(shape[axis]), -1, 0), ir.Scalar(tensor.Int64, 0)))
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		target := slices.Repeat([]int{1}, len(shape)+1)
		target[axis+1] = 1 + g.pick(5)
		return g.add(ops.Expand{}, g.add(ops.Unsqueeze{}, x, ir.Ints(axis+1)), ir.Ints(target...))
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		return g.add(ops.Reshape{}, x,
			ir.Ints(slices.Replace(slices.Clone(shape), axis, min(axis+2, len(shape)), -1)...))
	}),
	moving(func(g *grower, x *ir.Value, shape ir.Shape, _ int) *ir.Value {
		if shape.Len() == 0 {
			return x
		}
		w := ops.Window{AutoPad: one(g, ops.ExplicitPads, ops.SameUpper), CeilMode: g.pick(2) == 0}
		for range len(shape) - 2 {
			w.Size, w.Strides = append(w.Size, 1+g.pick(3)), append(w.Strides, 1+g.pick(3))
		}
		return g.add(ops.Pool{Window: w}, x)
	}),
}
