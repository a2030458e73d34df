package cpu_test

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

func TestTheIndexingOfTextModelsDoesNotAllocate(t *testing.T) {
	for _, typ := range []tensor.Type{tensor.Int32, tensor.Int64, tensor.Float32} {
		s := suite.NewTestGraph(1)
		x, picks := s.InputOf(s.RandomTensor(typ, 3, 11, 13, 10)), s.InputOf(s.RandomTensor(tensor.Int32, 3, 5, 7, 2))
		s.Out(s.Add(ops.GatherND{BatchDims: 1}, x, picks), s.Add(ops.GatherElements{Axis: -2}, x, picks),
			s.Add(ops.Range{}, s.InputOf(s.RandomTensor(typ)), ir.Scalar(typ, -999), ir.Scalar(typ, -3)),
			s.Add(ops.Reduce{}, x, ir.Ints(0, 2)), s.Add(ops.Reduce{}, x))
		for i := range 4 {
			s.Out(s.Add(ops.Cumulative{Exclusive: i < 2, Reverse: i%2 == 0}, x, ir.Ints(i)))
		}
		model, out, ctx := s.Check(t, 1e-5), anylane.Tensors{}, t.Context()
		if n := testenv.WarmAllocations(func() { _ = model.RunInto(ctx, s.Inputs, out) }); n != 0 {
			t.Errorf("%v: %v allocations", typ, n)
		}
	}
}
