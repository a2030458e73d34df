package cpu_test

import (
	"math"
	"runtime"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func number(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }

// extremes cross the limits by which the tuned paths cut their work.
var extremes = map[string]func(s *suite.TestGraph){
	"products": func(s *suite.TestGraph) {
		for _, c := range [][3]int{{7, 3, 8209}, {1, 5, 9001}, {2, 30011, 3}, {9001, 1, 1}, {1, 1, 1}} {
			x := s.In(c[0], c[1])
			s.Out(s.Map(ir.Tanh, s.Map(ir.Mul, s.Add(ops.MatMul{}, x, s.In(c[1], c[2])), number(0.01))),
				s.Map(ir.Add, s.Map(ir.Add, s.Add(ops.MatMul{}, x, s.Weights(c[1], c[2])), s.Weights(c[2])),
					s.In(c[0], c[2])))
		}
	},
	"attention": func(s *suite.TestGraph) {
		for _, c := range [][4]int{{3, 4, 8209, 5}, {1, 2, 1031, 3}, {2, 1031, 3, 4099}, {101, 1, 1, 1}} {
			scores := s.Map(ir.Mul, s.Add(ops.MatMul{}, s.In(c[0], c[1]), s.In(c[1], c[2])), number(0.1))
			s.Out(s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, s.Map(ir.Add, scores, s.In(c[2]))),
				s.In(c[2], c[3])))
		}
	},
	"convolutions": func(s *suite.TestGraph) {
		same := ops.Window{AutoPad: ops.SameUpper}
		for _, c := range []struct {
			x, w   []int
			window ops.Window
		}{
			{[]int{1, 40, 41, 1}, []int{1, 37, 39, 1}, ops.Window{}},
			{[]int{1, 36, 35, 2}, []int{2, 33, 33, 1}, ops.Window{Pads: []int{1, 0, 0, 2}}},
			{[]int{1, 33, 34, 3}, []int{3, 32, 32, 1}, ops.Window{Pads: []int{2, 0, 0, 2}}},
			{[]int{1, 9, 9, 2}, []int{3, 2, 2, 2}, ops.Window{Strides: []int{1 << 24, 50}, Pads: []int{0, 99, 0, 99}}},
			{[]int{1, 9, 9, 2}, []int{2, 2, 2, 1}, ops.Window{Strides: []int{1 << 24, 50}, Pads: []int{0, 99, 0, 99}}},
			{[]int{1, 3, 3, 2}, []int{3, 3, 3, 2}, ops.Window{AutoPad: ops.SameUpper, Dilations: []int{36, 24}}},
			{[]int{1, 2, 3, 2}, []int{4201, 3, 3, 2}, same},
			{[]int{1, 1, 2, 8209}, []int{8209, 1, 2, 1}, same},
			{[]int{1, 8, 8, 531}, []int{17, 3, 3, 531}, same},
			{[]int{1, 6, 10, 24}, []int{531, 3, 3, 24}, same},
			{[]int{1, 1, 601, 32}, []int{32, 3, 3, 32}, same},
			{[]int{1, 20011, 1}, []int{2, 1201, 1}, ops.Window{Strides: []int{400}}},
			{[]int{1, 3, 3, 3, 3, 2}, []int{2, 2, 2, 2, 2, 1}, same},
			{[]int{1, 0, 3, 2}, []int{2, 3, 3, 1}, ops.Window{Pads: []int{2, 2, 2, 2}}},
			{[]int{1, 0, 9, 32}, []int{32, 3, 3, 32}, ops.Window{Pads: []int{9, 2, 9, 2}}},
		} {
			op := ops.Conv{Window: c.window, Groups: c.x[len(c.x)-1] / c.w[len(c.w)-1]}
			s.Out(s.Map(ir.Abs, s.Add(op, s.In(c.x...), s.Weights(c.w...), s.Weights(c.w[0]))))
		}
	},
	"no channels": func(s *suite.TestGraph) {
		s.DynamicShapes = false
		x, w := s.In(1, 3, 3, 4), s.In(2, 2, 2, 4)
		end := s.InputOf(tensor.Of([]int64{0}, 1))
		none := func(v *ir.Value) *ir.Value { return s.Add(ops.Slice{}, v, ir.Ints(0), end, ir.Ints(3)) }
		s.Out(s.Add(ops.Conv{Groups: 1}, none(x), none(w), s.In(2)))
	},
	"pools": func(s *suite.TestGraph) {
		for _, c := range []struct {
			x      []int
			window ops.Window
		}{
			{[]int{1, 40, 41, 1}, ops.Window{Size: []int{37, 39}}},
			{[]int{1, 2, 2, 8209}, ops.Window{Size: []int{2, 1}, Pads: []int{3, 0, 0, 3}}},
			{[]int{1, 20011, 1}, ops.Window{Size: []int{1024}, Strides: []int{999}, CeilMode: true}},
			{[]int{1, 0, 2, 3}, ops.Window{Size: []int{2, 2}, Pads: []int{1, 1, 1, 1}}},
		} {
			x := s.In(c.x...)
			s.Out(s.Add(ops.Pool{Window: c.window}, x), s.Add(ops.Pool{Window: c.window, Average: true}, x))
		}
	},
	"a reversed axis of one": func(s *suite.TestGraph) {
		for axis := 1; axis < 3; axis++ {
			x := s.Add(ops.Slice{}, s.In(1, 3, 3, 5), ir.Ints(0), ir.Ints(-9), ir.Ints(axis), ir.Ints(-1))
			x = s.Add(ops.Slice{}, x, ir.Ints(1), ir.Ints(2), ir.Ints(3-axis))
			same := ops.Window{Size: []int{3, 3}, AutoPad: ops.SameUpper}
			s.Out(s.Add(ops.Pool{Window: same}, x), s.Add(ops.Conv{Window: same, Groups: 5}, x, s.Weights(5, 3, 3, 1)))
		}
	},
	"long rows": func(s *suite.TestGraph) {
		x := s.Map(ir.Add, s.In(2, 150_001), number(10))
		columns := s.Add(ops.Reshape{}, x, ir.Ints(-1, 2))
		s.Out(s.Add(ops.Softmax{Axis: 1}, x), s.Add(ops.Norm{}, x), s.Add(ops.Reduce{Kind: ops.ReduceMean}, x),
			s.Add(ops.Reduce{}, columns, ir.Ints(0)), s.Add(ops.ArgReduce{Axis: 1}, x))
	},
	"infinities": func(s *suite.TestGraph) {
		inf := float32(math.Inf(1))
		x := s.InputOf(tensor.Of([]float32{-inf, -inf, -inf, -inf, 1, 2, inf, 1, -inf, float32(math.NaN()), 0, 3},
			4, 3))
		y := s.Add(ops.MatMul{}, x, s.Weights(3, 2))
		s.Out(s.Add(ops.Softmax{Axis: 1}, x), s.Add(ops.Softmax{Axis: 1, Log: true}, x), s.Add(ops.Norm{}, x),
			s.Add(ops.Reduce{}, x, ir.Ints(1)), s.Map(ir.Max, y, number(0)), s.Map(ir.Clamp, x, number(0), number(6)))
		s.Out(s.Add(ops.Softmax{Axis: 2}, s.Add(ops.Expand{}, x, ir.Ints(9, 4, 3))))
	},
}

func TestExtremeShapes(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for name, build := range extremes {
			t.Run(name, func(t *testing.T) {
				s := suite.NewTestGraph(1)
				s.DynamicShapes = true
				build(s)
				s.Check(t, 1e-5, on)
			})
		}
	})
}

func TestOneConvolutionChangesMethodWithItsInput(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		s.DynamicShapes = true
		x := s.In(1, 1, 1, 40)
		y := s.Add(ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 1}, x, s.Weights(40, 3, 3, 40),
			s.Weights(40))
		s.Out(s.Map(ir.Abs, s.Map(ir.Add, y, x)))
		model := s.Compile(t, on)
		for _, c := range [][3]int{{1, 1, 1}, {1, 23, 25}, {0, 5, 5}, {9, 2, 6}, {1, 0, 4}, {1, 1, 2}, {1, 23, 25}} {
			s.Inputs["in0"] = s.RandomTensor(tensor.Float32, c[0], c[1], c[2], 40)
			s.Recheck(t, model, 1e-5)
		}
	})
}

func TestSharedWeightsArePackedOnce(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s := suite.NewTestGraph(1)
	x, weights := s.In(1, 512), s.Weights(512, 512)
	for range 30 {
		x = s.Map(ir.Tanh, s.Add(ops.MatMul{}, x, weights))
	}
	s.Out(x)
	before := heap()
	s.Compile(t)
	if grown := heap() - before; grown > 3<<20 {
		t.Errorf("a matrix of 1 MB takes %d bytes", grown)
	}
}

func TestRowsThatAreTooLongForOneCall(t *testing.T) {
	s := suite.NewTestGraph(1)
	x := s.In(2, 1<<21+77)
	for _, kind := range []ops.Reduction{ops.ReduceMax, ops.ReduceMin} {
		s.Out(s.Add(ops.Reduce{Kind: kind}, x, ir.Ints(1)))
	}
	s.Out(s.Add(ops.Reduce{Kind: ops.ReduceMean}, s.Map(ir.Abs, x)), s.Add(ops.Softmax{Axis: 1}, x))
	s.Check(t, 1e-4)
}
