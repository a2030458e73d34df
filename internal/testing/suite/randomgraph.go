package suite

import (
	"context"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A graphGenerator adds random nodes to the graph of a TestGraph, or to one nested in it. It computes each as it goes,
// and so knows the shapes that the inputs will lead to, which the graph may not.
type graphGenerator struct {
	*TestGraph
	builder    *ir.Builder
	depth      int             // of nesting
	random     func(n int) int // from 0 up to n
	generators []nodeGenerator
	results    map[*ir.Value]*tensor.Tensor
	values     []*ir.Value
}

// A nodeGenerator makes a float32 value from another. It returns nil when it does not suit that one.
type nodeGenerator func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value

// MakeRandomGraph fills s with a random graph, of the kind that importers make: channels-first, with transposes around
// its windows. Every choice comes from pick, which returns a number from 0 up to n.
func (s *TestGraph) MakeRandomGraph(nodes int, pick func(n int) int) {
	s.grow(nodes, pick, floatGenerators)
}

func (s *TestGraph) grow(nodes int, pick func(n int) int, generators []nodeGenerator) {
	g := &graphGenerator{TestGraph: s, builder: s.Builder, random: pick, generators: generators,
		results: map[*ir.Value]*tensor.Tensor{}}
	g.values = []*ir.Value{g.input([]int{1 + pick(2), 1 + pick(20), 1 + pick(9), 1 + pick(9)})}
	s.Out(g.extend(nodes))
	for range pick(3) {
		s.Out(g.values[pick(len(g.values))])
	}
}

// extend tries so many generators, and returns the newest value.
func (g *graphGenerator) extend(nodes int) *ir.Value {
	for range nodes {
		x := g.values[max(0, len(g.values)-1-g.pick(3))]
		grow := oneOf(g, g.generators...)
		if y := grow(g, x, g.shape(x)); g.isUsable(y) {
			g.values = append(g.values, y)
		}
	}
	return g.values[len(g.values)-1]
}

// isUsable reports whether later nodes can build on a value, and stay quick.
func (g *graphGenerator) isUsable(v *ir.Value) bool {
	if v == nil || v.Type != tensor.Float32 {
		return false
	}
	return g.shape(v).Len() < 20_000 && len(g.shape(v)) < 7 && !hasNaN(g.result(v))
}

// hasNaN finds the mean of an empty axis, after which pools and reductions are not specified.
func hasNaN(t *tensor.Tensor) bool { return slices.ContainsFunc(ir.ToFloat64(t), math.IsNaN) }

func (g *graphGenerator) pick(n int) int { return g.random(max(n, 1)) }

func (g *graphGenerator) shape(v *ir.Value) ir.Shape { return g.result(v).Shape() }

func (g *graphGenerator) result(v *ir.Value) *tensor.Tensor {
	if t, ok := g.results[v]; ok || v == nil {
		return t
	}
	return v.Const
}

func (g *graphGenerator) input(shape []int) *ir.Value {
	return g.given(g.RandomTensor(tensor.Float32, shape...))
}

// given returns a new input, or in a nested graph a constant.
func (g *graphGenerator) given(t *tensor.Tensor) *ir.Value {
	if g.depth > 0 {
		return ir.Const(t)
	}
	v := g.InputOf(t)
	g.results[v] = t
	return v
}

// addAll adds a node, unless it fails. Then it returns nil.
func (g *graphGenerator) addAll(op ir.Op, in ...*ir.Value) []*ir.Value {
	given := make([]*tensor.Tensor, len(in))
	for i, v := range in {
		given[i] = g.result(v)
	}
	results, err := ref.Eval(context.Background(), op, given...)
	if err != nil {
		return nil
	}
	out := g.builder.AddAll(op, in...)
	for i, v := range out {
		g.results[v] = results[i]
	}
	return out
}

// add returns the first output of a node, or its first input if it fails.
func (g *graphGenerator) add(op ir.Op, in ...*ir.Value) *ir.Value {
	if out := g.addAll(op, in...); len(out) > 0 {
		return out[0]
	}
	return in[0]
}

func (g *graphGenerator) apply(f ir.Func, in ...*ir.Value) *ir.Value {
	return g.add(ir.Map{Func: f}, in...)
}

// operand returns an earlier value, a new input or a constant, of a shape.
func (g *graphGenerator) operand(shape ir.Shape) *ir.Value {
	for _, v := range slices.Backward(g.values) {
		if slices.Equal(g.shape(v), shape) && g.pick(2) == 0 {
			return v
		}
	}
	if g.pick(2) == 0 {
		return g.input(shape)
	}
	return g.Weights(shape...)
}

func (g *graphGenerator) window(x *ir.Value, op ir.Op, parameters ...*ir.Value) *ir.Value {
	return g.add(ops.ChannelsFirst(4), g.add(op, append([]*ir.Value{g.add(ops.ChannelsLast(4), x)}, parameters...)...))
}

// scaled returns weights that keep values near 1.
func (g *graphGenerator) scaled(fanIn int, shape ...int) *ir.Value {
	w := g.Weights(shape...)
	data := ir.Elements[float32](w.Const)
	for i := range data {
		data[i] /= float32(1 + fanIn/4)
	}
	return w
}

func oneOf[T any](g *graphGenerator, options ...T) T { return options[g.pick(len(options))] }

var floatGenerators = []nodeGenerator{
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
		return g.apply(oneOf(g, ir.Tanh, ir.Neg, ir.Abs, ir.Sigmoid), x)
	},
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
		return g.apply(oneOf(g, ir.Max, ir.Min, ir.Mul, ir.Add, ir.Sub), x, number(oneOf(g, 0, 1, 0.5, -1)))
	},
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
		return g.apply(ir.Mul, g.apply(ir.Sigmoid, x), x)
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		shape = slices.Clone(shape[g.pick(len(shape)+1):])
		for i := 0; i < len(shape) && g.pick(3) > 0; i++ {
			shape[g.pick(len(shape))] = 1
		}
		in := []*ir.Value{x, g.operand(shape)}
		if g.pick(2) == 0 {
			slices.Reverse(in)
		}
		return g.apply(oneOf(g, ir.Add, ir.Add, ir.Sub, ir.Mul, ir.Max), in...)
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		return g.apply(ir.Add, x, g.operand(shape))
	},
	randomConv, randomConv,
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		if len(shape) != 4 {
			return nil
		}
		window := ops.Window{Size: []int{1 + g.pick(3), 2}, Strides: []int{1, 1 + g.pick(2)}, AutoPad: ops.SameLower}
		return g.window(x, ops.Pool{Window: window, Average: g.pick(2) == 0})
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		if len(shape) < 2 {
			return nil
		}
		depth, columns := shape[len(shape)-1], 1+g.pick(20)
		if g.pick(2) == 0 {
			return g.add(ops.MatMul{}, x, g.scaled(depth, depth, columns))
		}
		batch := shape[:len(shape)-2]
		weights := g.add(ops.Softmax{Axis: -1},
			g.add(ops.MatMul{}, g.apply(ir.Tanh, x), g.operand(slices.Concat(batch, []int{depth, columns}))))
		return g.add(ops.MatMul{}, weights, g.operand(slices.Concat(batch, []int{columns, 1 + g.pick(9)})))
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		order := ir.Iota(len(shape))
		for i := range order {
			j := g.pick(i + 1)
			order[i], order[j] = order[j], order[i]
		}
		return g.add(ops.Transpose{Perm: order}, x)
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		target := slices.Clone(shape)
		if axis := g.pick(len(shape) + 1); axis+1 < len(shape) && g.pick(2) == 0 {
			target = slices.Replace(target, axis, axis+2, -1)
		} else if axis < len(shape) && shape[axis]%2 == 0 {
			target = slices.Replace(target, axis, axis+1, 2, -1)
		} else {
			target = slices.Insert(target, axis, 1)
		}
		return g.add(ops.Reshape{}, x, ir.Ints(target...))
	},
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
		flat := g.add(ops.Reshape{}, g.apply(ir.Tanh, x), ir.Ints(-1))
		return g.add(ops.Reshape{}, flat, g.add(ir.ShapeOf{}, x))
	},
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		step := oneOf(g, 1, 1, 2, -1)
		return g.add(ops.Slice{}, x, ir.Ints(g.pick(shape[axis])), ir.Ints(99*step), ir.Ints(axis), ir.Ints(step))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		in := []*ir.Value{g.operand(shape), x, g.operand(shape)}
		return g.add(ops.Concat{Axis: axis - len(shape)}, in[g.pick(2):2+g.pick(2)]...)
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, _ int) *ir.Value {
		pads := make([]int, 2*len(shape))
		for range 3 {
			pads[len(pads)-1-g.pick(min(2, len(shape)))-g.pick(2)*len(shape)] = g.pick(3)
		}
		return g.add(ops.Pad{Border: oneOf(g, ops.BorderConstant, ops.BorderConstant, ops.BorderReflect,
			ops.BorderReplicate)}, x,
			ir.Ints(pads...))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		axes := slices.Compact([]int{axis, g.pick(len(shape))})
		return g.add(ops.Reduce{Kind: oneOf(g, ops.ReduceMean, ops.ReduceMax), KeepDims: g.pick(3) > 0}, x,
			ir.Ints(axes...))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return g.add(ops.Softmax{Axis: axis}, x)
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		mean := func(v *ir.Value) *ir.Value {
			return g.add(ops.Reduce{Kind: ops.ReduceMean, KeepDims: true}, v, ir.Ints(axis))
		}
		d := g.apply(ir.Sub, x, mean(x))
		if d == nil || !slices.ContainsFunc(ir.ToFloat64(g.result(d)), func(v float64) bool { return v != 0 }) {
			return nil // the norm of equal values would be nothing but their rounding errors, magnified
		}
		return g.apply(ir.Div, d, g.apply(ir.Sqrt, g.apply(ir.Add, mean(g.apply(ir.Pow, d, number(2))), number(0.1))))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		return g.add(ops.Gather{Axis: axis}, x, ir.Ints(g.pick(shape[axis]), -1, 0))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		op := ops.Resize{Axes: []int{axis}, Interpolation: oneOf(g, ops.Nearest, ops.Linear)}
		return g.add(op, x, nil, ir.Const(tensor.Of([]float32{oneOf[float32](g, 2, 1.5)}, 1)))
	}),
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		return g.add(ops.Expand{}, x, ir.Ints(append([]int{2}, slices.Repeat([]int{1}, len(shape))...)...))
	},
}

func alongAnAxis(grow func(*graphGenerator, *ir.Value, ir.Shape, int) *ir.Value) nodeGenerator {
	return func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		if len(shape) == 0 {
			return nil
		}
		return grow(g, x, shape, g.pick(len(shape)))
	}
}

func randomConv(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
	if len(shape) != 4 || shape[1] == 0 {
		return nil
	}
	size, stride := 1+g.pick(3), 1+g.pick(2)
	window := ops.Window{Strides: []int{stride, stride}, Pads: []int{size / 2, size / 2, size / 2, size / 2}}
	groups, filters := 1, 1+g.pick(24)
	if g.pick(3) == 0 {
		groups, filters = shape[1], shape[1]
	}
	var op ir.Op = ops.Conv{Window: window, Groups: groups}
	if g.pick(6) == 0 {
		window.Pads = nil
		op = ops.ConvTranspose{Window: window, Groups: groups}
	}
	y := g.window(x, op, g.scaled(size*size*shape[1]/groups, filters, size, size, shape[1]/groups),
		oneOf(g, nil, g.Weights(filters)))
	if g.pick(2) == 0 { // a batch norm
		y = g.apply(ir.Add, g.apply(ir.Mul, y, g.Weights(filters, 1, 1)), g.Weights(1, filters, 1, 1))
	}
	return y
}
