package cpu_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// typesOfEachWidth has one of each size of element.
var typesOfEachWidth = []tensor.Type{tensor.Uint8, tensor.Float16, tensor.Float32, tensor.Int64}

func inputOf(s *suite.TestGraph, typ tensor.Type, shape ...int) *ir.Value {
	return s.InputOf(s.RandomTensor(typ, shape...))
}

// randomIndices returns indices from either end. The elements cycle through the lengths of their axes.
func randomIndices(s *suite.TestGraph, typ tensor.Type, lengths []int, shape ...int) *tensor.Tensor {
	t := tensor.New(typ, shape...)
	indices := make([]int64, t.Len())
	for i := range indices {
		length := lengths[i%len(lengths)]
		indices[i] = int64(s.Random.IntN(2*length) - length)
	}
	ir.StoreIntegers(t, indices)
	return t
}

// checkOptimised compares a graph with package ref, which must not be what runs it. A warm run must not allocate.
func checkOptimised(t *testing.T, s *suite.TestGraph, tolerance float64, options ...anylane.Option) (kernels []string) {
	t.Helper()
	model, out := s.Check(t, tolerance, append(options, anylane.Threads(1))...), anylane.Tensors{}
	kernels = kernelsOf(t, model, s.Inputs)
	if slices.Contains(kernels, "plain") {
		t.Errorf("the kernels are %v", kernels)
	}
	if testenv.WarmAllocations(func() { _ = model.RunInto(t.Context(), s.Inputs, out) }) > 0 {
		t.Error("a warm run allocates")
	}
	return kernels
}

// A picking is a gather, and the shapes of its operands.
type picking struct {
	op                  ir.Op
	x, indices, lengths []int
	broadcast           []int // the shape to which the indices are expanded, if they are
}

var pickings = []picking{
	{op: ops.Gather{}, x: []int{11, 37}, indices: []int{2, 7}, lengths: []int{11}},
	{op: ops.Gather{}, x: []int{11, 2}, indices: []int{300}, lengths: []int{11}},
	{op: ops.Gather{Axis: -1}, x: []int{3, 5, 13}, indices: []int{301}, lengths: []int{13}},
	{op: ops.Gather{Axis: 1}, x: []int{131, 5, 3}, indices: []int{2}, lengths: []int{5}},
	{op: ops.Gather{Axis: 1}, x: []int{7, 5}, indices: []int{}, lengths: []int{5}},
	{op: ops.GatherElements{Axis: 2}, x: []int{5, 7, 31}, indices: []int{4, 6, 43}, lengths: []int{31}},
	{op: ops.GatherElements{Axis: 1}, x: []int{5, 7, 31}, indices: []int{5, 9, 29}, lengths: []int{7}},
	{op: ops.GatherElements{Axis: 1}, x: []int{3, 7, 19}, indices: []int{3, 4, 1}, lengths: []int{7}, broadcast: []int{3, 4, 19}},
	{op: ops.GatherElements{}, x: []int{7, 3, 19}, indices: []int{1, 3, 1}, lengths: []int{7}, broadcast: []int{2, 3, 17}},
	{op: ops.GatherND{}, x: []int{5, 7, 3}, indices: []int{2, 151, 3}, lengths: []int{5, 7, 3}},
	{op: ops.GatherND{}, x: []int{5, 7, 21}, indices: []int{9, 2}, lengths: []int{5, 7}},
	{op: ops.GatherND{}, x: []int{5, 4}, indices: []int{3, 0}},
	{op: ops.GatherND{BatchDims: 1}, x: []int{3, 7, 4}, indices: []int{3, 5, 1}, lengths: []int{7}},
}

// eachPicking adds the operands of every picking, with indices that are constant and with some that are not.
func eachPicking(s *suite.TestGraph, typ tensor.Type, add func(op ir.Op, x, indices *ir.Value)) {
	for i, p := range pickings {
		indexType := tensor.Int64
		if (i+typ.Bits()/8)%2 == 0 {
			indexType = tensor.Int32
		}
		x, given := inputOf(s, typ, p.x...), randomIndices(s, indexType, p.lengths, p.indices...)
		for _, indices := range []*ir.Value{s.InputOf(given), ir.Const(given)} {
			if p.broadcast != nil {
				indices = s.Add(ops.Expand{}, indices, ir.Ints(p.broadcast...))
			}
			add(p.op, x, indices)
		}
	}
}

func TestGathers(t *testing.T) {
	for _, typ := range typesOfEachWidth {
		s := suite.NewTestGraph(1)
		eachPicking(s, typ, func(op ir.Op, x, indices *ir.Value) { s.Out(s.Add(op, x, indices)) })
		checkOptimised(t, s, 0)
	}
}

func TestScatters(t *testing.T) {
	for _, typ := range append([]tensor.Type{tensor.Int8, tensor.Int32, tensor.Float64}, typesOfEachWidth...) {
		reductions, tolerance := []ir.Func{ir.Cast, ir.Add, ir.Mul, ir.Max, ir.Min}, 1e-6
		if typ == tensor.Float16 {
			tolerance = 1e-3
		}
		s := suite.NewTestGraph(2)
		eachPicking(s, typ, func(op ir.Op, x, indices *ir.Value) {
			elements, isByElements := op.(ops.GatherElements)
			if !isByElements && op != (ops.GatherND{}) {
				return
			}
			updates := inputOf(s, typ, s.Add(op, x, indices).Shape...)
			for _, f := range reductions {
				s.Out(s.Add(ops.Scatter{ND: !isByElements, Axis: elements.Axis, Reduction: f}, x, indices, updates))
			}
		})
		t.Run(typ.String(), func(t *testing.T) { checkOptimised(t, s, tolerance) })
	}
}

func TestIndexingOnManyThreads(t *testing.T) {
	s := suite.NewTestGraph(3)
	x, indices := s.In(7, 61, 101), s.InputOf(randomIndices(s, tensor.Int64, []int{61}, 7, 59, 101))
	for axis := 1; axis <= 2; axis++ {
		picked := s.Add(ops.GatherElements{Axis: axis}, x, indices)
		s.Out(picked, s.Add(ops.Scatter{Axis: axis}, x, indices, s.In(7, 59, 101)))
	}
	s.Check(t, 0, anylane.Threads(3))
}

func TestAnIndexOutOfRangeFailsTheRun(t *testing.T) {
	for _, index := range []int64{5, -6, 1 << 32, 1<<63 - 1, -1 << 63} {
		for i := range 5 {
			s := suite.NewTestGraph(4)
			x, given := s.In(5, 5), tensor.Of([]int64{index}, 1, 1)
			switch i {
			case 0, 1:
				s.Out(s.Add(ops.Gather{Axis: i}, x, s.InputOf(tensor.Of([]int64{0, index}, 2))))
			case 2:
				s.Out(s.Add(ops.Gather{}, x, ir.Const(given)))
			case 3:
				s.Out(s.Add(ops.Scatter{}, x, s.InputOf(given), s.In(1, 1)))
			case 4:
				s.Out(s.Add(ops.Scatter{ND: true}, x, ir.Const(given), s.In(1, 5)))
			}
			_, err := s.Compile(t).Run(t.Context(), s.Inputs)
			if want := fmt.Sprintf("index %d is outside a dimension of 5", index); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("graph %d: got %v, want %q", i, err, want)
			}
		}
	}
}

// assignRow is x[row] = update, as PyTorch exports it for a matrix.
func assignRow(s *suite.TestGraph, x *ir.Value, row int, update *ir.Value) *ir.Value {
	var tuples []int64
	for column := range x.Shape[1] {
		tuples = append(tuples, int64(row), int64(column))
	}
	return s.Add(ops.Scatter{ND: true}, x, ir.Const(tensor.Of(tuples, x.Shape[1], 2)), update)
}

func rowOf(s *suite.TestGraph, x *ir.Value, row int) *ir.Value {
	return s.Add(ops.Gather{}, x, ir.Scalar(tensor.Int64, float64(row)))
}

func TestAChainOfScattersWorksInPlace(t *testing.T) {
	s := suite.NewTestGraph(5)
	state := s.In(5, 37)
	for row := range 3 {
		state = assignRow(s, state, row, s.Map(ir.Neg, rowOf(s, state, row+1)))
	}
	s.Out(state)

	kernels := slices.DeleteFunc(checkOptimised(t, s, 0), func(name string) bool { return name != "copy" && name != "gather" })
	if !slices.Equal(kernels, []string{"copy", "copy"}) {
		t.Errorf("data is moved by %v, want only a copy in and a copy out", kernels)
	}
}

func TestAScatterSparesWhatIsStillRead(t *testing.T) {
	for name, build := range map[string]func(s *suite.TestGraph, x *ir.Value){
		"an output": func(s *suite.TestGraph, x *ir.Value) { s.Out(x, assignRow(s, x, 1, s.In(7))) },
		"a later reader": func(s *suite.TestGraph, x *ir.Value) {
			s.Out(s.Map(ir.Sub, assignRow(s, x, 1, s.In(7)), x))
		},
		"an earlier view": func(s *suite.TestGraph, x *ir.Value) {
			row := rowOf(s, x, 1)
			s.Out(s.Map(ir.Sub, assignRow(s, x, 1, s.In(7)), row))
		},
		"a view that is an output": func(s *suite.TestGraph, x *ir.Value) {
			s.Out(rowOf(s, x, 1))
			s.Out(assignRow(s, x, 1, s.In(7)))
		},
		"the source of a view": func(s *suite.TestGraph, x *ir.Value) {
			y := assignRow(s, s.Add(ops.Reshape{}, x, ir.Ints(7, 5)), 1, s.In(5))
			s.Out(s.Add(ops.MatMul{}, x, y))
		},
		"a part of a concatenation": func(s *suite.TestGraph, x *ir.Value) {
			y := assignRow(s, s.Add(ops.Concat{}, x, s.In(2, 7)), 1, s.In(7))
			s.Out(s.Add(ops.MatMul{}, x, y))
		},
		"a part that is copied again": func(s *suite.TestGraph, x *ir.Value) {
			part := s.Add(ops.Slice{}, x, ir.Ints(-1), ir.Ints(-9), ir.Ints(1), ir.Ints(-1))
			y := assignRow(s, s.Add(ops.Concat{}, part, s.In(2, 7)), 1, s.In(7))
			s.Out(s.Add(ops.MatMul{}, s.Add(ops.Norm{Epsilon: 1e-5}, part), y))
		},
		"the updates": func(s *suite.TestGraph, x *ir.Value) {
			s.Out(s.Add(ops.Scatter{ND: true}, x, ir.Const(tensor.Of([]int64{4, 3, 2, 1, 0}, 5, 1)), x))
		},
		"a broadcast": func(s *suite.TestGraph, x *ir.Value) {
			s.Out(assignRow(s, s.Add(ops.Expand{}, rowOf(s, x, 2), ir.Ints(3, 7)), 1, s.In(7)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(6)
			build(s, s.Add(ops.Softmax{Axis: 1}, s.In(5, 7)))
			s.Check(t, 1e-5)
		})
	}
}
