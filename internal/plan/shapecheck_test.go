package plan_test

import (
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

const oddRows = `ShapeCheck "pairs": got 3 rows`

func requireEvenRows(b *ir.Builder, x *ir.Value) {
	label := b.Label
	b.Label = "pairs"
	rows := lower.Dim(b, x, 0)
	lower.Require(b, rows, ir.MultipleOf, ir.Ints(2), "got %d rows", rows)
	b.Label = label
}

func expectFailure(t *testing.T, model *anylane.Model, in anylane.Tensors, want string) {
	t.Helper()
	for range 2 { // a plan that failed must not be cached
		if _, err := model.Run(t.Context(), in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAShapeCheckAddsNoStepAndNoAllocation(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	y := product(s, s.In(4, 8))
	requireEvenRows(s.Builder, y)
	s.Out(s.Map(ir.Tanh, s.Map(ir.Add, y, s.Weights(8))))
	if got := kernels(t, s); got != "gemm" {
		t.Errorf("got the steps %q, want one product with its epilogue", got)
	}

	model, out := s.Compile(t), anylane.Tensors{}
	allocations := testing.AllocsPerRun(5, func() {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a warm run allocates %v times", allocations)
	}
	expectFailure(t, model, anylane.Tensors{"in0": tensor.New(tensor.Float32, 3, 8)}, oddRows)
}

func TestAShapeCheckInABranchAppliesOnlyWhenItIsTaken(t *testing.T) {
	matrix, flag := ir.Info{Type: tensor.Float32, Shape: ir.UnknownShape(2)}, ir.Info{Type: tensor.Bool}
	for _, outer := range []bool{false, true} {
		for _, inner := range []bool{false, true} {
			branches := func(b *ir.Builder, side bool, guarded *ir.Graph, in ...*ir.Value) []*ir.Value {
				other := nested(func(_ *ir.Builder, in ...*ir.Value) []*ir.Value { return in[1:] }, flag, matrix)
				if side {
					return b.AddAll(ir.If{Then: guarded, Else: other}, in...)
				}
				return b.AddAll(ir.If{Then: other, Else: guarded}, in...)
			}
			checked := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
				requireEvenRows(b, in[1])
				return in[1:]
			}, flag, matrix)
			middle := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value {
				return branches(b, inner, checked, in[0], in[0], in[1])
			}, flag, matrix)

			s := suite.NewTestGraph(1)
			s.DynamicShapes = true
			s.Out(branches(s.Builder, outer, middle,
				s.InputOf(tensor.Of([]bool{!outer})), s.InputOf(tensor.Of([]bool{inner})), s.In(3, 8))...)
			model := s.Check(t, 0)
			s.Inputs["in0"], s.Inputs["in1"] = tensor.Of([]bool{outer}), tensor.Of([]bool{!inner})
			s.Recheck(t, model, 0)
			s.Inputs["in1"] = tensor.Of([]bool{inner})
			expectFailure(t, model, s.Inputs, oddRows)
		}
	}
}

func TestAShapeCheckOfASizeThatDependsOnData(t *testing.T) {
	for name, check := range map[string]func(s *suite.TestGraph, x *ir.Value) *ir.Value{
		"a shape": func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			places := s.Add(ops.Transpose{}, s.Add(ops.NonZero{}, x))
			requireEvenRows(s.Builder, places)
			return places
		},
		"a computed number": func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			rows := s.Cast(s.Add(ops.Reduce{Kind: ops.ReduceSum}, x), tensor.Int64)
			s.Label = "pairs"
			lower.Require(s.Builder, rows, ir.MultipleOf, ir.Ints(2), "got %d rows", rows)
			return s.Map(ir.Neg, x)
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				s := suite.NewTestGraph(1)
				s.Out(check(s, s.InputOf(tensor.Of([]float32{1, 0, 1}, 3))))
				device := remote{cpu.Driver{Features: isa.Available()[0]}, seed, new(int)}
				model := s.Check(t, 0, anylane.On(backend.NewDevice[anylane.Device](device)))
				expectFailure(t, model, anylane.Tensors{"in0": tensor.Of([]float32{1, 1, 1}, 3)}, oddRows)
			}
		})
	}
}
