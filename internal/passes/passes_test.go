package passes_test

import (
	"math"
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/passes"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func number(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }

func conv(s *suite.TestGraph, x *ir.Value) *ir.Value {
	op := ops.Conv{Window: ops.Window{Pads: []int{1, 1, 1, 1}}, Groups: 1}
	return s.Add(ops.ChannelsFirst(4), s.Add(op, s.Add(ops.ChannelsLast(4), x), s.Weights(4, 3, 3, x.Dim(1))))
}

// phases stacks slices of every other row and column of a picture, each from 2·row + column on.
func phases(s *suite.TestGraph, list ...int) *ir.Value {
	picture := s.In(2, 3, 6, 10)
	var parts []*ir.Value
	for _, phase := range list {
		rows := s.Add(ops.Slice{}, picture, ir.Ints(phase/2), ir.Ints(99), ir.Ints(2), ir.Ints(2))
		parts = append(parts, s.Add(ops.Slice{}, rows, ir.Ints(phase%2), ir.Ints(99), ir.Ints(3), ir.Ints(2)))
	}
	return s.Add(ops.Concat{Axis: 1}, parts...)
}

func mean(s *suite.TestGraph, x *ir.Value) *ir.Value {
	return s.Add(ops.Reduce{Kind: ops.ReduceMean, KeepDims: true}, x, ir.Ints(-1))
}

// Each case names the nodes that must be left to compute, and is also checked for its results.
func TestRewrites(t *testing.T) {
	for name, c := range map[string]struct {
		want  string
		build func(s *suite.TestGraph, x *ir.Value) *ir.Value
	}{
		"transposes cancel across a residual block": {"Transpose Conv+Max Conv+Add Transpose",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				y := s.Map(ir.Max, conv(s, x), number(0))
				return s.Map(ir.Add, conv(s, y), y)
			}},
		"transposes cancel across movement": {"Transpose Conv Slice Concat Resize Conv Transpose",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				y := conv(s, x)
				y = s.Add(ops.Concat{Axis: 1}, y, s.Add(ops.Slice{}, y, ir.Ints(1), ir.Ints(3), ir.Ints(1)))
				return conv(s, s.Add(ops.Resize{}, y, nil, ir.Const(tensor.Of([]float32{1, 1, 2, 3}, 4))))
			}},
		"a pad and a batch norm join a convolution": {"Transpose Conv Transpose",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				x = s.Add(ops.Pad{}, s.Add(ops.ChannelsLast(4), x), ir.Ints(0, 1, 0, 0, 0, 2, 1, 0))
				y := conv(s, s.Add(ops.ChannelsFirst(4), x))
				return s.Map(ir.Add, s.Weights(4, 1, 1), s.Map(ir.Div, s.Map(ir.Sub, y, s.Weights(4, 1, 1)), s.Weights(1, 4, 1, 1)))
			}},
		"channels are repeated for their filters": {"Unsqueeze Expand Reshape Conv", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Conv{Groups: 7}, x, s.Weights(21, 2, 3, 1), s.Weights(21))
		}},
		"likewise quantised ones": {"Unsqueeze Expand Reshape IntegerConv", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			x, weights := s.InputOf(s.RandomTensor(tensor.Uint8, 2, 9, 5)), ir.Const(s.RandomTensor(tensor.Int8, 10, 3, 1))
			zeroPoints := ir.Const(s.RandomTensor(tensor.Int8, 10))
			return s.Add(ops.IntegerProduct{Op: ops.Conv{Groups: 5}}, x, weights, ir.Scalar(tensor.Uint8, 9), zeroPoints)
		}},
		"not for many filters": {"Conv", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Conv{Groups: 7}, x, s.Weights(56, 2, 3, 1))
		}},
		"every other pixel, stacked, joins a convolution": {"Transpose Conv Transpose",
			func(s *suite.TestGraph, _ *ir.Value) *ir.Value { return conv(s, phases(s, 2, 0, 3, 1)) }},
		"not if a phase is missing": {"Slice Slice Slice Slice Slice Concat Transpose Conv Transpose",
			func(s *suite.TestGraph, _ *ir.Value) *ir.Value { return conv(s, phases(s, 0, 2, 1, 1)) }},
		"narrow convolutions of one value merge": {"Transpose Conv Slice Slice Slice Conv Concat Transpose",
			func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
				x := s.In(1, 5, 6, 7)
				return s.Add(ops.Concat{Axis: 1}, conv(s, x), conv(s, x), conv(s, x),
					s.Add(ops.ChannelsFirst(4), s.Add(ops.Conv{Groups: 1}, s.Add(ops.ChannelsLast(4), x),
						s.Weights(2, 1, 1, 5))))
			}},
		"a group norm stays channels-last": {"Transpose Conv GroupNorm+Silu Conv Transpose",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				x = conv(s, x)
				y := s.Map(ir.Mul, lower.GroupNorm(s.Builder, x, 2, 1e-5), ir.Const(tensor.Of([]float32{1, 1}, 2, 1)))
				y = s.Map(ir.Mul, s.Add(ops.Reshape{}, y, s.Add(ir.ShapeOf{}, x)), s.Weights(4, 1, 1))
				return conv(s, s.Map(ir.Silu, s.Map(ir.Add, y, s.Weights(4, 1, 1))))
			}},
		"so does the instance norm of a signal": {"GroupNorm Transpose", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			return s.Add(ops.Norm{Epsilon: 1e-5}, s.Add(ops.ChannelsFirst(3), s.In(2, 9, 5)))
		}},
		"not a norm across images": {"Transpose Reshape LayerNorm Reshape", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			grouped := s.Add(ops.Reshape{}, s.Add(ops.ChannelsFirst(4), s.In(2, 3, 5, 4)), ir.Ints(1, 2, -1))
			return s.Add(ops.Reshape{}, s.Add(ops.Norm{Epsilon: 1e-5}, grouped), ir.Ints(2, 4, 3, 5))
		}},
		"a residual joins a product across reshapes": {"MatMul+Add+Add Reshape", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			rows := s.In(6, 7)
			y := s.Add(ops.Reshape{}, s.Map(ir.Add, s.Add(ops.MatMul{}, rows, s.Weights(7, 7)), s.Weights(7)), ir.Ints(2, 3, 7))
			return s.Map(ir.Add, s.Add(ops.Reshape{}, rows, ir.Ints(2, 3, 7)), y)
		}},
		"attention takes the scales of packed heads, and a mask across reshapes": {
			"Slice Slice Slice Squeeze Squeeze Squeeze Transpose Attention", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
				packed := s.In(3, 2, 4, 5, 7)
				part := func(i float64) *ir.Value { return s.Add(ops.Gather{}, packed, ir.Scalar(tensor.Int64, i)) }
				q, k, v := s.Map(ir.Mul, part(0), number(0.5)), part(1), part(-1)
				k = s.Map(ir.Mul, s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, k), number(0.25))
				scores := s.Add(ops.Reshape{}, s.Add(ops.MatMul{}, q, k), ir.Ints(1, 2, 4, 5, 5))
				scores = s.Add(ops.Reshape{}, s.Map(ir.Add, scores, s.Weights(1, 2, 1, 5, 5)), ir.Ints(2, 4, 5, 5))
				return s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, scores), v)
			}},
		"a second reader keeps a scale apart": {"MatMul Mul+Add", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := s.Add(ops.MatMul{}, x, s.Weights(7, 3))
			s.Out(y)
			return s.Map(ir.Add, s.Map(ir.Mul, y, s.Weights(3)), y)
		}},
		"a Shape does not block a fusion": {"Shape MatMul+Tanh Reshape",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				s.DynamicShapes = true
				y := s.Add(ops.MatMul{}, s.In(5, 7), s.Weights(7, 3))
				shape := s.Add(ir.ShapeOf{}, y)
				return s.Add(ops.Reshape{}, s.Map(ir.Tanh, y), shape)
			}},
		"GELU": {"Gelu", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Mul, s.Map(ir.Mul, x,
				s.Map(ir.Add, s.Map(ir.Erf, s.Map(ir.Div, x, number(math.Sqrt2))), number(1))), number(0.5))
		}},
		"not quite GELU": {"Div+Erf+Add+Mul+Mul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Mul, s.Map(ir.Mul, x, s.Map(ir.Add, s.Map(ir.Erf, s.Map(ir.Div, x, number(1.414))), number(1))),
				number(0.5))
		}},
		"nearly SiLU, in float64": {"Mul+Sigmoid+Mul", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			x := s.InputOf(s.RandomTensor(tensor.Float64, 5))
			return s.Map(ir.Mul, x, s.Map(ir.Sigmoid, s.Map(ir.Mul, x, ir.Scalar(tensor.Float64, 1+1e-6))))
		}},
		"GELU by tanh, of a product": {"Mul+GeluTanh", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			x = s.Map(ir.Mul, x, number(3))
			inner := s.Map(ir.Mul, number(0.797885),
				s.Map(ir.Add, x, s.Map(ir.Mul, s.Map(ir.Pow, x, number(3)), number(0.044715))))
			return s.Map(ir.Mul, s.Map(ir.Mul, number(0.5), x), s.Map(ir.Add, number(1), s.Map(ir.Tanh, inner)))
		}},
		"hard swish": {"HardSwish", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			gate := s.Map(ir.Min, s.Map(ir.Max, s.Map(ir.Add, x, number(3)), number(0)), number(6))
			return s.Map(ir.Div, s.Map(ir.Mul, x, gate), number(6))
		}},
		"layer norm": {"LayerNorm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			d := s.Map(ir.Sub, x, mean(s, x))
			y := s.Map(ir.Div, d, s.Map(ir.Sqrt, s.Map(ir.Add, mean(s, s.Map(ir.Pow, d, number(2))), number(1e-5))))
			return s.Map(ir.Add, s.Map(ir.Mul, y, s.Weights(7)), s.Weights(7))
		}},
		"layer norm by a power": {"LayerNorm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			d := s.Map(ir.Sub, x, mean(s, x))
			variance := mean(s, s.Map(ir.Pow, d, number(2)))
			return s.Map(ir.Mul, d, s.Map(ir.Pow, s.Map(ir.Add, variance, number(1e-5)), number(-0.5)))
		}},
		"RMS norm": {"RMSNorm", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			scale := s.Map(ir.Div, number(1), s.Map(ir.Sqrt, s.Map(ir.Add, mean(s, s.Map(ir.Pow, x, number(2))), number(1e-6))))
			return s.Map(ir.Mul, s.Weights(7), s.Map(ir.Mul, x, scale))
		}},
		"attention": {"Transpose Attention", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			scores := s.Map(ir.Mul, s.Add(ops.MatMul{}, x, s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, x)),
				number(0.3))
			p := s.Add(ops.Softmax{Axis: -1}, s.Map(ir.Add, scores, s.In(5, 5)))
			return s.Add(ops.MatMul{}, s.Map(ir.Where, s.Map(ir.IsNaN, p), number(0), p), x)
		}},
		"a softmax down the columns is not attention": {"MatMul+Add Softmax MatMul",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				s.Unranked = true
				scores := s.Map(ir.Add, s.Add(ops.MatMul{}, x, s.Weights(7, 5)), s.In(5))
				return s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -2}, scores), x)
			}},
		"halves are computed in float32": {"Cast MatMul+Tanh Softmax Cast",
			func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
				y := s.Add(ops.MatMul{}, s.InputOf(s.RandomTensor(tensor.Float16, 1, 7)),
					ir.Const(s.RandomTensor(tensor.Float16, 7, 1)))
				return s.Add(ops.Softmax{}, s.Map(ir.Tanh, y))
			}},
		"one product of a gated MLP stays bare": {"BlockQuantisedMatMul BlockQuantisedMatMul+Silu+Mul",
			func(s *suite.TestGraph, x *ir.Value) *ir.Value {
				op := ops.BlockQuantisedMatMul{Bits: 4, Depth: 7, BlockSize: 16}
				product := func() *ir.Value {
					return s.Add(op, append([]*ir.Value{x}, s.BlockWeights(op, 9, suite.BlockForm{})...)...)
				}
				return s.Map(ir.Mul, s.Map(ir.Silu, product()), product())
			}},
		"evenly spaced runs are frames": {"Slice Frames", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Gather{Axis: -1}, x, ir.Const(tensor.Of([]int32{1, 2, 3, 3, 4, 5}, 2, 3)))
		}},
		"so are those at a column of starts plus a row of offsets": {"Slice Frames", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			count := func(first, end, step int) *ir.Value {
				return s.Add(ops.Range{}, ir.Scalar(tensor.Int32, float64(first)), ir.Scalar(tensor.Int32, float64(end)),
					ir.Scalar(tensor.Int32, float64(step)))
			}
			starts := s.Add(ops.Unsqueeze{}, count(2, 300, 3), ir.Ints(1))
			return s.Add(ops.Gather{}, s.In(400, 2), s.Map(ir.Add, starts, count(1, 90, 1)))
		}},
		"unevenly spaced runs are not": {"Gather", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.Gather{Axis: -1}, x, ir.Const(tensor.Of([]int32{0, 1, 2, 3, 5, 6}, 3, 2)))
		}},
		"the power of a spectrum is a chain": {"Slice Squeeze Slice Squeeze Mul+Mul+Add", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			parts := s.In(3, 5, 2)
			return s.Add(ops.Reduce{Kind: ops.ReduceSum}, s.Map(ir.Mul, parts, parts), ir.Ints(-1))
		}},
		"so is any sum of pairs": {"Slice Slice Add", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			return s.Add(ops.Reduce{Kind: ops.ReduceSum, KeepDims: true}, s.In(3, 5, 2), ir.Ints(2))
		}},
		"a window joins a transform": {"Unsqueeze WindowedDFT", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			y := s.Add(ops.Unsqueeze{}, s.Map(ir.Mul, s.Weights(5, 1), x), ir.Ints(-1))
			return s.Add(ops.DFT{}, y, ir.Ints(8), ir.Ints(2))
		}},
		"factors along another axis are no window": {"Mul DFT", func(s *suite.TestGraph, _ *ir.Value) *ir.Value {
			return s.Add(ops.DFT{}, s.Map(ir.Mul, s.In(5, 5, 2), s.Weights(5, 1)), nil, ir.Ints(0))
		}},
		"a gate is not recomputed for each pixel": {"Sigmoid Mul", func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Map(ir.Mul, x, s.Map(ir.Sigmoid, s.In(2, 3, 1, 1)))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(1)
			s.Out(c.build(s, s.In(2, 3, 5, 7)))
			g, err := passes.Optimise(ir.Load{}, &s.Graph, nil)
			if err == nil {
				g, err = passes.Fuse(ir.Load{}, g, func(*ir.Node) bool { return true })
			}
			if err != nil {
				t.Fatal(err)
			}
			var names []string
			for readers, i := g.Readers(), 0; i < len(g.Nodes); i++ {
				if readers[g.Nodes[i].Outputs[0]] != nil {
					names = append(names, ir.Name(g.Nodes[i].Op))
				}
			}
			if got := strings.Join(names, " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			s.Check(t, 1e-5)
		})
	}
}

func TestFoldingStopsBeforeItFillsMemory(t *testing.T) {
	s := suite.NewTestGraph(1)
	x := s.Weights(1)
	for range 28 {
		x = s.Add(ops.Concat{}, x, x)
	}
	s.Out(x)
	if g, err := passes.Optimise(ir.Load{}, &s.Graph, nil); err != nil || len(g.Nodes) < 5 {
		t.Errorf("got %v, and too few doublings left to the run", err)
	}
}

func TestANodeThatIsNotAbsorbedKeepsItsName(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Label = "first"
	y := s.Map(ir.Tanh, s.In(3))
	s.Label = "second"
	s.Out(s.Map(ir.Add, y, number(2)))
	if g, err := passes.Optimise(ir.Load{}, &s.Graph, nil); err != nil || g.Nodes[1].Name != "second" {
		t.Errorf("got %v, %v", g, err)
	}
}

func TestGrowingConcatenationsCopyEachPartOnce(t *testing.T) {
	for _, prepends := range []bool{false, true} {
		s := suite.NewTestGraph(1)
		parts := []*ir.Value{s.Map(ir.Neg, s.In(2, 5, 7, 3))}
		for range 6 {
			all := s.Add(ops.Concat{Axis: -1}, parts...)
			parts = append(parts, s.Add(ops.Conv{Groups: 1}, all, s.Weights(16, 1, 1, all.Dim(-1))))
			if prepends {
				parts = append(parts[len(parts)-1:], parts[:len(parts)-1]...)
			}
		}
		s.Out(s.Map(ir.Neg, s.Add(ops.Concat{Axis: -1}, parts...)))

		steps, err := s.Check(t, 1e-4).Profile(t.Context(), s.Inputs)
		if err != nil || len(steps) != 8 {
			t.Errorf("got the steps %v, %v; want two functions and six convolutions", steps, err)
		}
	}
}
