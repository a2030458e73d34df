package cpu_test

import (
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

func TestASeedGivesTheNumbersOfPackageRefAtEverySize(t *testing.T) {
	s := suite.NewTestGraph(1)
	shape := s.InputOf(tensor.Of([]int32{3, 5}, 2))
	s.Out(s.Add(ops.Random{Seeded: true, Seed: 7}, shape), s.Add(ops.Random{Normal: true, Seeded: true, Seed: 8}, shape))
	model := s.Check(t, 0)
	for _, sizes := range [][]int32{{2, 40001}, {7, 1}, {0, 3}} {
		s.Inputs["in0"] = tensor.Of(sizes, 2)
		s.Recheck(t, model, 0)
	}

	s.Inputs["in0"] = tensor.Of([]int32{2, -1}, 2)
	if _, err := model.Run(t.Context(), s.Inputs); err == nil {
		t.Error("a negative size was accepted")
	}
}

// The bounds are at least eight standard errors wide.
func TestWithoutASeedEachRunDrawsAnew(t *testing.T) {
	const count = 100_001
	for _, c := range []struct {
		op             ops.Random
		mean, variance float64
	}{{ops.Random{}, 0.5, 1.0 / 12}, {ops.Random{Normal: true}, 0, 1}} {
		s := suite.NewTestGraph(1)
		s.Out(s.Add(c.op, ir.Ints(count)))
		model, out := s.Compile(t), anylane.Tensors{}
		run := func() {
			if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
				t.Fatal(err)
			}
		}
		run()
		first := ir.ToFloat64(out["out0"])
		if allocations := testenv.WarmAllocations(run); allocations != 0 {
			t.Errorf("%+v: a warm run made %v allocations", c.op, allocations)
		}

		var mean, variance, neighbouring, repeated float64
		for i, v := range ir.ToFloat64(out["out0"]) {
			deviation := first[i] - c.mean
			mean += deviation / math.Sqrt(c.variance) / count
			variance += deviation * deviation / c.variance / count
			neighbouring += deviation * (first[(i+1)%count] - c.mean) / c.variance / count
			repeated += deviation * (v - c.mean) / c.variance / count
		}
		if !(max(math.Abs(mean), math.Abs(variance-1), math.Abs(neighbouring), math.Abs(repeated)) < 0.04) {
			t.Errorf("%+v: the scaled mean is %v, the variance %v, and the correlations %v and %v",
				c.op, mean, variance, neighbouring, repeated)
		}
		if !c.op.Normal && (slices.Min(first) < 0 || slices.Max(first) >= 1) {
			t.Errorf("uniform numbers range from %v to %v", slices.Min(first), slices.Max(first))
		}
	}
}
