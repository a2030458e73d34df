package suite

import (
	"maps"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// MakeRandomDynamicGraph is MakeRandomGraph with what strains the passes and the planner: control flow, sizes that
// depend on data, integers and bools, empty values, and operands that enlarge a result.
func (s *TestGraph) MakeRandomDynamicGraph(nodes int, pick func(n int) int) {
	s.grow(nodes, pick, slices.Concat(floatGenerators, dynamicGenerators,
		[]nodeGenerator{randomIf, randomIf, randomIf, randomLoop, randomLoop}))
}

// RedrawInputs draws the inputs again. Wherever a dimension that is not declared was from, it is now to. It reports
// whether the graph still has a right answer.
func (s *TestGraph) RedrawInputs(t testing.TB, from, to int) bool {
	for _, v := range s.Graph.Inputs {
		shape := slices.Clone(s.Inputs[v.Name].Shape())
		for i, d := range shape {
			if d == from && v.Dim(i) == ir.Unknown {
				shape[i] = to
			}
		}
		s.Inputs[v.Name] = s.RandomTensor(v.Type, shape...)
	}
	_, out, err := s.expected(t)
	return err == nil && !slices.ContainsFunc(out, hasNaN)
}

// mask returns bools that broadcast to x. Only a small x is itself compared, since rounding may sway an element.
func (g *graphGenerator) mask(x *ir.Value) *ir.Value {
	shape := g.shape(x)
	if shape.Len() > 16 {
		x = g.input(shape[g.pick(len(shape)+1):])
	}
	return g.apply(ir.Less, x, number(0.3137))
}

// integer returns an int64 vector of one element that follows from an input, from a shape or from data.
func (g *graphGenerator) integer(x *ir.Value) *ir.Value {
	switch g.pick(3) {
	case 0:
		return g.given(tensor.Of([]int64{int64(g.pick(4))}, 1))
	case 1:
		return g.add(ops.Gather{}, g.add(ops.Concat{}, g.add(ir.ShapeOf{}, x), ir.Ints(2)), ir.Ints(0))
	}
	ones := g.add(ir.Map{Func: ir.Cast, To: tensor.Int64}, g.mask(x))
	return g.add(ops.Reshape{}, g.add(ops.Reduce{}, ones), ir.Ints(1))
}

func (g *graphGenerator) condition(x *ir.Value) *ir.Value {
	switch g.pick(5) {
	case 0:
		return ir.Scalar(tensor.Bool, float64(g.pick(2)))
	case 1:
		return g.given(g.RandomTensor(tensor.Bool))
	}
	return g.apply(ir.Equal, g.apply(ir.Mod, g.integer(x), ir.Ints(2)), ir.Ints(0))
}

// nest returns a generator for a graph that is given some values, and is told all or little of their shapes.
func (g *graphGenerator) nest(given ...*ir.Value) *graphGenerator {
	inner := *g
	inner.builder, inner.depth, inner.results, inner.values = new(ir.Builder), g.depth+1, maps.Clone(g.results), nil
	for _, v := range given {
		info := v.Like()
		if g.pick(2) == 0 {
			info.Shape = ir.UnknownShape(len(info.Shape))
		}
		input := inner.builder.Input("", info)
		inner.results[input] = g.result(v)
		if v.Type == tensor.Float32 {
			inner.values = append(inner.values, input)
		}
	}
	return &inner
}

func (g *graphGenerator) finish(outputs ...*ir.Value) *ir.Graph {
	g.builder.Graph.Outputs = outputs
	g.Fail(g.builder.Err)
	return &g.builder.Graph
}

func randomIf(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
	if g.depth > 1 {
		return nil
	}
	given, outputs := []*ir.Value{oneOf(g, g.values...), g.Weights(3, 2), x}, 1+g.pick(2)
	branch := func() *ir.Graph {
		inner := g.nest(given...)
		made := []*ir.Value{inner.extend(g.pick(4)), oneOf(g, append(inner.values, g.Weights(300))...)}
		return inner.finish(made[:outputs]...)
	}
	out := g.addAll(ir.If{Then: branch(), Else: branch()}, append([]*ir.Value{g.condition(x)}, given...)...)
	if out == nil {
		return nil
	}
	g.values = append(g.values, out[1:]...)
	return out[0]
}

// randomLoop carries two values, which swap places, and collects what it makes of them.
func randomLoop(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
	if g.depth > 0 {
		return nil
	}
	other := g.operand(shape)
	inner := g.nest(ir.Scalar(tensor.Int64, 0), ir.Scalar(tensor.Bool, 1), other, x)
	in := inner.builder.Graph.Inputs
	made := inner.extend(g.pick(4))
	mean := inner.add(ops.Reduce{Kind: ops.ReduceSum}, inner.apply(ir.Div, inner.apply(ir.Tanh, made), number(1e3)))
	next := inner.apply(ir.Add, inner.apply(ir.Tanh, in[2]), mean)
	body := inner.finish(oneOf(g, in[1], inner.apply(ir.Less, in[0], ir.Scalar(tensor.Int64, 1))), in[3], next, made)
	// A loop of no turns can only guess the shape of what it collects, and guesses better once passes have run.
	turns := g.apply(ir.Clamp, g.integer(x), ir.Ints(1), ir.Ints(3))
	out := g.addAll(ir.Loop{Body: body, Carried: 2}, turns, oneOf(g, nil, ir.Scalar(tensor.Bool, 1)), other, x)
	return oneOf(g, append(out, x)...)
}

var dynamicGenerators = []nodeGenerator{
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		return g.apply(ir.Where, g.mask(x), oneOf(g, x, number(2)), oneOf(g, x, g.operand(shape)))
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		typ := oneOf(g, tensor.Int8, tensor.Uint8, tensor.Int32, tensor.Int64)
		n := g.add(ir.Map{Func: ir.Cast, To: typ}, g.mask(x))
		n = g.apply(oneOf(g, ir.Sub, ir.Mul, ir.Div, ir.Max), n,
			g.given(g.RandomTensor(typ, shape[g.pick(len(shape)+1):]...)))
		return g.apply(ir.Add, x, g.apply(ir.Sin, g.add(ir.Map{Func: ir.Cast, To: tensor.Float32}, n)))
	},
	// The operand has more dimensions than x, or stretches one of x's.
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		larger := slices.Repeat([]int{1}, len(shape)+g.pick(2))
		if at := slices.Index(append(larger[:len(larger)-len(shape):len(larger)-len(shape)], shape...), 1); at >= 0 {
			larger[at] = 1 + g.pick(3)
		}
		return g.apply(oneOf(g, ir.Add, ir.Mul), x, g.operand(larger))
	},
	// Attention, or what only looks like it.
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		if len(shape) < 2 {
			return nil
		}
		keys := 1 + g.pick(5)
		scores := g.add(ops.MatMul{}, g.apply(ir.Tanh, x), g.input([]int{shape[len(shape)-1], oneOf(g, 1, keys)}))
		scores = g.apply(ir.Add, scores,
			g.input(oneOf(g, []int{keys}, []int{2, 1, keys}, []int{shape[len(shape)-2], keys})))
		return g.add(ops.MatMul{}, g.add(ops.Softmax{Axis: -1 - g.pick(2)}, scores), g.operand([]int{keys, 3}))
	},
	func(g *graphGenerator, x *ir.Value, shape ir.Shape) *ir.Value {
		if len(shape) == 0 {
			return nil
		}
		depth := shape[len(shape)-1]
		if g.pick(2) == 0 {
			return g.add(ops.MatMul{}, g.apply(ir.Tanh, x), g.operand([]int{depth}))
		}
		return g.add(ops.MatMul{}, g.operand([]int{g.pick(3), depth}),
			g.add(ops.Unsqueeze{}, g.apply(ir.Tanh, x), ir.Ints(-1)))
	},
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return g.add(ops.Slice{}, x, ir.Ints(0), g.integer(x), ir.Ints(axis))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, shape ir.Shape, axis int) *ir.Value {
		places := g.add(ops.NonZero{}, g.mask(g.input(shape[axis:axis+1])))
		return g.add(ops.Gather{Axis: axis}, x, g.add(ops.Reshape{}, places, ir.Ints(-1)))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		amounts := g.add(ops.Concat{}, g.apply(ir.Min, g.integer(x), ir.Ints(3)), ir.Ints(g.pick(4)-1))
		return g.add(ops.Pad{Border: oneOf(g, ops.BorderConstant, ops.BorderWrap)}, x, amounts, g.input(nil),
			ir.Ints(axis))
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return g.add(ops.Concat{Axis: axis}, x, g.add(ops.Slice{}, x, ir.Ints(1), ir.Ints(1), ir.Ints(axis)), x)
	}),
	alongAnAxis(func(g *graphGenerator, x *ir.Value, _ ir.Shape, axis int) *ir.Value {
		return append(g.addAll(ops.TopK{Axis: axis}, x, g.apply(ir.Min, g.integer(x), ir.Ints(2))), x)[0]
	}),
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value { return g.add(ops.Squeeze{}, x) },
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value { return g.add(ops.Transpose{}, x) },
	// A value that is wanted only for its shape.
	func(g *graphGenerator, x *ir.Value, _ ir.Shape) *ir.Value {
		return g.add(ops.Expand{}, g.input(nil), g.add(ir.ShapeOf{}, x))
	},
}
