package passes_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func chosen(s *suite.TestGraph, choice ir.OutputChoice) *ir.Graph {
	return must(passes.ChooseOutputs(must(bridge.BuilderOf(s.Public()).Model()), choice)).Graph
}

// computed names the nodes of g that run, apart from arithmetic on shapes, and those of each If in brackets.
func computed(g *ir.Graph) string {
	var names []string
	readers := g.Readers()
	for _, n := range g.Nodes {
		if readers[n.Outputs[0]] == nil || n.Outputs[0].Type == tensor.Int64 {
			continue
		}
		name := ir.Name(n.Op)
		if branching, isIf := n.Op.(ir.If); isIf {
			name = fmt.Sprintf("If(%s)(%s)", computed(branching.Then), computed(branching.Else))
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

// reference computes g on the inputs of s, in plain Go.
func reference(t *testing.T, s *suite.TestGraph, g *ir.Graph) []*tensor.Tensor {
	var in []*tensor.Tensor
	for _, v := range s.Graph.Inputs {
		in = append(in, s.Inputs[v.Name])
	}
	return must(ref.Run(t.Context(), g, in...))
}

func lastPositionOf(whole *tensor.Tensor) *tensor.Tensor {
	shape := whole.Shape()
	row := shape[2] * ir.ElementSize(whole.Type())
	var data []byte
	for sequence := range slices.Chunk(whole.Bytes(), shape[1]*row) {
		data = append(data, sequence[len(sequence)-row:]...)
	}
	return tensor.OfBytes(whole.Type(), data, shape[0], 1, shape[2])
}

func linear(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Add(ops.MatMul{}, x, s.Weights(8, 8))
}

// branch returns a graph that applies a function and a product to a value like x.
func branch(s *suite.TestGraph, f ir.Func, x *ir.Value) *ir.Graph {
	var b ir.Builder
	y := b.Map(f, b.Input("x", x.Like()))
	b.Graph.Outputs = []*ir.Value{b.Add(ops.MatMul{}, y, s.Weights(8, 8))}
	return &b.Graph
}

// Each case is given x [batch, positions, 8], and names what must run when only the last dimension is declared.
var lastPositionCases = map[string]struct {
	want  string
	build func(s *suite.TestGraph, x *ir.Value) *ir.Value
}{
	"an input": {"Slice", func(_ *suite.TestGraph, x *ir.Value) *ir.Value { return x }},
	"a residual block": {"Slice RMSNorm MatMul Tanh MatMul Add LayerNorm MatMul Add",
		func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := linear(s, s.Map(ir.Tanh, linear(s, s.Add(ops.Norm{Epsilon: 1e-5, RMS: true}, x, s.Weights(8)))))
			y = s.Add(ops.Norm{Epsilon: 1e-5}, s.Map(ir.Add, x, y))
			return s.Map(ir.Add, linear(s, y), s.Weights(8))
		}},
	"a norm that is spelt out": {"Slice ReduceMean Sub Softmax", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Softmax{Axis: -1}, s.Map(ir.Sub, x, mean(s, x)))
	}},
	"operands that are broadcast": {"Slice Slice Add Slice Mul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		positions := s.Inputs["in0"].Shape()[1]
		return s.Map(ir.Mul, s.Map(ir.Add, x, s.In(2, 1, 8)), s.In(positions, 1))
	}},
	"another output reads the whole": {"Tanh Slice MatMul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		y := s.Map(ir.Tanh, x)
		s.Out(y)
		return linear(s, y)
	}},
	"a reader mixes the positions": {"Tanh ReduceMean Softmax Slice Slice Sub", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		y := s.Map(ir.Tanh, x)
		return s.Map(ir.Sub, y, s.Add(ops.Softmax{Axis: 0}, s.Add(ops.Reduce{Kind: ops.ReduceMean}, y, ir.Ints(0))))
	}},
	"a softmax over the positions": {"Softmax Slice MatMul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		return linear(s, s.Add(ops.Softmax{Axis: -2}, x))
	}},
	"attention stays whole": {"Transpose MatMul MatMul Slice Tanh", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		scores := s.Add(ops.MatMul{}, x, s.Add(ops.Transpose{Perm: []int{0, 2, 1}}, x))
		return s.Map(ir.Tanh, s.Add(ops.MatMul{}, scores, x))
	}},
	"a gate that is split off": {"Slice MatMul Slice Slice Mul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		y := linear(s, x)
		half := func(from int) *ir.Value { return s.Add(ops.Slice{}, y, ir.Ints(from), ir.Ints(from+4), ir.Ints(-1)) }
		return s.Map(ir.Mul, half(0), half(4))
	}},
	"a slice of the positions": {"Tanh Slice Slice", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Slice{}, s.Map(ir.Tanh, x), ir.Ints(0), ir.Ints(2), ir.Ints(1))
	}},
	"reshapes that keep the axis": {"Slice Tanh Reshape Reshape Reshape Reshape",
		func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := s.Add(ops.Unsqueeze{}, s.Add(ops.Reshape{}, s.Map(ir.Tanh, x), ir.Ints(0, 0, 2, 4)), ir.Ints(1))
			return s.Add(ops.Reshape{}, s.Add(ops.Squeeze{}, y, ir.Ints(1)), ir.Ints(0, 0, 8))
		}},
	"a reshape that mixes it": {"Tanh Reshape Slice", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Reshape{}, s.Map(ir.Tanh, x), ir.Ints(0, -1, 4))
	}},
	"a reshape of a known batch": {"Reshape Slice MatMul Reshape", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Reshape{}, linear(s, s.Add(ops.Reshape{}, x, ir.Ints(-1, 8))), ir.Ints(1, -1, 8))
	}},
	"the shape of the whole is read": {"Slice Tanh Cast Add", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		y := s.Map(ir.Tanh, x)
		positions := s.Add(ops.Gather{}, s.Add(ir.ShapeOf{}, y), ir.Scalar(tensor.Int64, 1))
		return s.Map(ir.Add, y, s.Cast(positions, tensor.Float32))
	}},
	"quantised values": {"Slice Quantise Dequantise BlockQuantisedMatMul Cast",
		func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := s.Add(ir.Dequantise{}, s.Add(ir.Quantise{To: tensor.Int8}, x, number(0.125)), number(0.125))
			op := ops.BlockQuantisedMatMul{Bits: 4, Depth: 8, BlockSize: 8}
			weights := ir.Const(s.RandomTensor(tensor.Uint8, 6, 4))
			return s.Cast(s.Add(op, y, weights, s.Weights(6, 1), s.Weights(6, 1)), tensor.Float64)
		}},
	"a merged decoder": {"If(Slice Tanh MatMul)(Slice Abs MatMul)", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
		condition := s.InputOf(tensor.Of([]bool{false}, 1))
		return s.Add(ir.If{Then: branch(s, ir.Tanh, x), Else: branch(s, ir.Abs, x)}, condition, x)
	}},
}

func TestLastPosition(t *testing.T) {
	for name, c := range lastPositionCases {
		for _, shapes := range []string{"dynamic", "fixed", "unranked"} {
			for _, positions := range []int{1, 5} {
				t.Run(fmt.Sprint(name, "/", shapes, "/", positions), func(t *testing.T) {
					s := suite.NewTestGraph(1)
					s.DynamicShapes, s.Unranked = shapes != "fixed", shapes == "unranked"
					s.Out(c.build(s, s.In(2, positions, 8)))
					last := len(s.Graph.Outputs) - 1
					output := fmt.Sprint("out", last)

					got := computed(chosen(s, ir.OutputChoice{LastPosition: []string{output}}))
					if shapes == "dynamic" && got != c.want {
						t.Errorf("got %s, want %s", got, c.want)
					}

					want := reference(t, s, &s.Graph)
					want[last] = lastPositionOf(want[last])
					out := must(s.Compile(t, anylane.LastPosition(output)).Run(t.Context(), s.Inputs))
					for i := range want {
						if err := suite.Compare(out[fmt.Sprint("out", i)], want[i], 1e-5); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
	}
}

func TestLastPositionOfRandomGraphs(t *testing.T) {
	for seed := range uint64(300) {
		s := suite.NewTestGraph(seed)
		s.DynamicShapes = seed%2 == 0
		s.MakeRandomDynamicGraph(8, s.Random.IntN)
		result := reference(t, s, &s.Graph)[0]
		if len(result.Shape()) < 2 || result.Len() == 0 {
			continue
		}

		last := len(s.Graph.Outputs)
		s.Out(s.Add(ops.Reshape{}, s.Graph.Outputs[0], ir.Ints(0, 0, -1)))
		names := []string{fmt.Sprint("out", last)}
		got := reference(t, s, chosen(s, ir.OutputChoice{Only: names, LastPosition: names}))[0]
		if err := suite.Compare(got, lastPositionOf(reference(t, s, &s.Graph)[last]), 1e-6); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestLastPositionKeepsTheErrorsOfARun(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	s.Out(s.Map(ir.Add, s.In(1, 3, 8), s.In(1, 3, 8)))
	model := s.Compile(t, anylane.LastPosition("out0"))

	for want, positions := range map[string][2]int{"broadcast": {3, 4}, `"out0" has no last position`: {0, 0}} {
		_, err := model.Run(t.Context(), anylane.Tensors{
			"in0": tensor.New(tensor.Float32, 1, positions[0], 8), "in1": tensor.New(tensor.Float32, 1, positions[1], 8),
		})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDroppedOutputsLeaveNoWork(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	shared := s.Map(ir.Tanh, s.In(3, 8))
	dropped := linear(s, shared)
	for _, checked := range []*ir.Value{shared, dropped} {
		check := ir.ShapeCheck{Relation: ir.Matches, Message: "not three rows"}
		s.Add(check, s.Add(ir.ShapeOf{}, checked), ir.Ints(3, ir.Unknown))
	}
	s.Out(dropped, s.Map(ir.Min, shared, number(math.Pi)))

	var names []string
	for _, n := range chosen(s, ir.OutputChoice{Only: []string{"out1"}}).Nodes {
		names = append(names, ir.Name(n.Op))
	}
	if got, want := strings.Join(names, " "), "Tanh Shape ShapeCheck Min"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	s.Check(t, 1e-5) // the source is as it was
}
