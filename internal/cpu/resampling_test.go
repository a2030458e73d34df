package cpu_test

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

func TestResampling(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Resampling(t, 1e-5, on) })
}

// withoutOverlapAdd is a device that lacks the primitive.
type withoutOverlapAdd struct{ cpu.Driver }

func (d withoutOverlapAdd) Supports(n *ir.Node, s backend.Settings) error {
	if _, isOverlapAdd := n.Op.(ops.OverlapAdd); isOverlapAdd {
		return errors.ErrUnsupported
	}
	return d.Driver.Supports(n, s)
}

func TestOverlapAddBecomesAScatter(t *testing.T) {
	for _, isDynamic := range []bool{false, true} {
		s := suite.NewTestGraph(1)
		s.DynamicShapes = isDynamic
		s.Out(s.Add(ops.OverlapAdd{Strides: []int{2, 1}, Dilations: []int{1, 3}}, s.In(2, 3, 2, 5, 7)))
		model := s.Check(t, 1e-6, anylane.On(backend.NewDevice[anylane.Device](withoutOverlapAdd{})))
		steps, err := model.Profile(t.Context(), s.Inputs)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range steps {
			if step.Kernel == "overlap-add" {
				t.Errorf("%s ran on its own kernel", step.Node)
			}
		}
	}
}

// rareLayers has one of each, large enough to be shared among threads.
func rareLayers() *suite.TestGraph {
	s := suite.NewTestGraph(1)
	typed := func(typ tensor.Type, shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(typ, shape...)) }
	x, regions := s.In(2, 61, 67, 19), s.Map(ir.Mul, s.In(37, 4), ir.Scalar(tensor.Float32, 30))
	window := ops.Window{Size: []int{3, 3}, Strides: []int{2, 2}}
	s.Out(s.Add(ops.Resize{Interpolation: ops.Cubic, CubicA: -0.75}, x, nil, nil, ir.Ints(2, 43, 71, 23)),
		s.Add(ops.Resize{}, x, nil, nil, ir.Ints(2, 43, 71, 38)),
		s.Add(ops.GridSample{Interpolation: ops.Linear}, x, s.In(2, 53, 59, 2)),
		s.Add(ops.RoiAlign{Height: 3, Width: 2, SpatialScale: 1}, x, regions, ir.Ints(make([]int, 37)...)),
		s.Add(ops.MaxPoolIndices{Window: window}, x), s.Add(ops.ConvTranspose{Window: window, Groups: 1}, x, s.In(5, 3, 3, 19)),
		s.Add(ops.OverlapAdd{Strides: []int{3}, Dilations: []int{1}}, s.In(37, 19, 211)),
		s.Add(ops.MatMul{}, typed(tensor.Float64, 67, 71), typed(tensor.Float64, 71, 131)),
		s.Add(ops.Determinant{}, s.In(1009, 5, 5)))

	const size = 19
	weights, scales := make([]float32, size*4*size), slices.Repeat([]float32{1. / 1024}, 4*size)
	for i := range weights {
		weights[i] = float32(s.Random.IntN(256)-100) / 1024
	}
	in := make([]*ir.Value, ops.RecurrentInputs)
	in[ops.RecurrentInput], in[ops.RecurrentWeights] = s.In(11, 29, 4*size), ir.Const(tensor.Of(weights, size, 4*size))
	in[ops.RecurrentWeightsScale] = ir.Const(tensor.Of(scales, 4*size))
	s.Out(s.AddAll(ops.Recurrent{Cell: ops.LSTM}, in...)...)
	return s
}

func TestRareLayersAllocateNothingAndDoNotDependOnThreads(t *testing.T) {
	s := rareLayers()
	if !reflect.DeepEqual(s.Results(t, anylane.Threads(1)), s.Results(t, anylane.Threads(3))) {
		t.Error("one thread and three give different results")
	}

	model, out := s.Compile(t, anylane.Threads(1)), anylane.Tensors{}
	run := func() {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
	}
	if least := testenv.WarmAllocations(run); least > 0 {
		t.Errorf("every warm run makes at least %v allocations", least)
	}
}
