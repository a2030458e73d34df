package cpu_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// dividedLayers are large enough that many threads divide them otherwise than one does.
var dividedLayers = map[string]func(s *suite.TestGraph){
	"products": func(s *suite.TestGraph) {
		for _, size := range [][3]int{{131, 530, 197}, {601, 67, 70}, {7, 1100, 333}, {49, 70, 1030}} {
			y := s.Add(ops.MatMul{}, s.In(size[0], size[1]), s.Weights(size[1], size[2]))
			s.Out(s.Map(ir.Tanh, s.Map(ir.Add, y, s.In(size[0], size[2]))))
		}
		s.Out(s.Add(ops.MatMul{}, s.In(3, 65, 90), s.In(3, 90, 131)), s.Add(ops.MatMul{}, s.In(37, 33, 40), s.In(37, 40, 70)))
	},
	"winograd": func(s *suite.TestGraph) {
		for _, c := range []struct{ images, side, in, out int }{{1, 14, 67, 130}, {2, 9, 96, 50}, {1, 29, 40, 48}} {
			x := s.RandomTensor(tensor.Float32, c.images, c.side, c.side+1, c.in)
			ir.Elements[float32](x)[x.Len()/2] = float32(math.Inf(1))
			op := ops.Conv{Window: ops.Window{Pads: []int{1, 2, 1, 0}}, Groups: 1}
			s.Out(s.Map(ir.Tanh, s.Add(op, s.InputOf(x), s.Weights(c.out, 3, 3, c.in), s.Weights(c.out))))
		}
	},
	"dilated": func(s *suite.TestGraph) {
		for _, c := range []struct{ images, dilation, stride, in int }{{1, 6, 1, 530}, {2, 9, 1, 21}, {1, 20, 1, 40}, {1, 14, 2, 70}} {
			d := c.dilation
			window := ops.Window{Pads: []int{d, d, d, d + 1}, Dilations: []int{d, d}, Strides: []int{c.stride, 1}}
			y := s.Add(ops.Conv{Window: window, Groups: 1}, s.In(c.images, 15, 11, c.in), s.Weights(35, 3, 3, c.in), s.Weights(35))
			s.Out(s.Map(ir.Max, s.Map(ir.Add, y, s.In(y.Shape...)), ir.Scalar(tensor.Float32, 0)))
		}
	},
	"recurrent": func(s *suite.TestGraph) {
		const size = 301
		for _, op := range []ops.Recurrent{{Cell: ops.GRU}, {Cell: ops.GRU, ResetAfter: true}, {Cell: ops.LSTM, Reverse: true}} {
			op.Activations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation}, {Kind: ops.TanhActivation}}
			width := op.Cell.Gates() * size
			weights := s.Map(ir.Mul, s.Weights(size, width), ir.Scalar(tensor.Float32, 0.03))
			s.Out(s.AddAll(op, s.In(3, 1+width%3, width), weights)...)
		}
	},
	"statistics": func(s *suite.TestGraph) {
		x := s.In(2, 61, 45, 42)
		s.Out(s.Add(ops.GroupNorm{Groups: 3, Epsilon: 1e-5}, x), s.Add(ops.Reduce{Kind: ops.ReduceMean}, x, ir.Ints(1, 2)))
		s.Out(s.AddAll(ops.DynamicQuantise{}, x)...)
	},
}

func TestManyThreadsChangeNoBit(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	for name, build := range dividedLayers {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(1)
			build(s)
			s.Check(t, 1e-4, anylane.Threads(16))
			eachSet(t, func(t *testing.T, on anylane.Option) {
				want := fmt.Sprint(s.Results(t, on, anylane.Threads(1)))
				for _, threads := range []int{3, 6, 16} {
					if fmt.Sprint(s.Results(t, on, anylane.Threads(threads))) != want {
						t.Errorf("%d threads give another result than one", threads)
					}
				}
			})
		})
	}
}

func TestManyThreadsChangeNoBitAtTheEndsOfTheRange(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	s := suite.NewTestGraph(1)
	denormals := ir.Const(tensor.Of(slices.Repeat([]float32{1e-40}, 35), 35))
	padded := ops.Window{Pads: []int{30, 2, 30, 2}, Dilations: []int{6, 2}}
	s.Out(s.Add(ops.Conv{Window: padded, Groups: 1}, s.In(1, 15, 11, 64), s.Weights(35, 3, 3, 64), denormals))

	overflowing := s.Weights(600, 3, 3, 96)
	ir.Elements[float32](overflowing.Const)[4*96] = 2e38
	s.Out(s.Add(ops.Conv{Window: ops.Window{Pads: []int{1, 1, 1, 1}}, Groups: 1}, s.In(1, 14, 14, 96), overflowing, s.Weights(600)))

	if fmt.Sprint(s.Results(t, anylane.Threads(16))) != fmt.Sprint(s.Results(t, anylane.Threads(1))) {
		t.Error("16 threads give another result than one")
	}
}

func TestAFoldedInputMayBeQuantisedTwice(t *testing.T) {
	s := suite.NewTestGraph(1)
	w := s.Cast(ir.Const(s.RandomTensor(tensor.Float16, 1024, 1024)), tensor.Float32)
	for i := range 2 {
		s.Out(s.Add(ops.Slice{}, s.AddAll(ops.DynamicQuantise{}, w)[0], ir.Ints(i), ir.Ints(i+1), ir.Ints(0)))
	}
	s.Out(s.Map(ir.Neg, s.In(3)))
	s.Check(t, 1e-6)
}

func TestManyThreadsTakeWinogradInStages(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(16))
	s := suite.NewTestGraph(1)
	dividedLayers["winograd"](s)
	s.Out(s.Add(ops.Conv{Window: ops.Window{Pads: []int{1, 1, 1, 1}}, Groups: 1}, s.In(1, 12, 12, 384), s.Weights(40, 3, 3, 384)))
	steps, err := s.Compile(t, anylane.Threads(16)).Profile(t.Context(), s.Inputs)
	if !slices.ContainsFunc(steps, func(s anylane.Step) bool { return s.Kernel == "winograd products" }) {
		t.Errorf("got the steps %v, %v", steps, err)
	}
}
