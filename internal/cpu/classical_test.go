package cpu_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestClassical(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) { suite.Classical(t, on) })
}

// mixedForest has trees for both methods, and keeps the sums in float64, where any change of order shows.
func mixedForest(rows int) *suite.TestGraph {
	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	f := s.RandomForest(suite.ForestShape{Trees: 41, MostLeaves: 701, Features: 5, Targets: 3})
	x := s.InputOf(s.Features(tensor.Float32, rows, 5))
	s.Out(s.Add(ops.TreeEnsemble{Forest: f, Aggregate: ops.ReduceSum, Result: tensor.Float64}, x))
	return s
}

func TestTreesDependOnNeitherThreadsNorOtherRows(t *testing.T) {
	const rows = 1031
	s := mixedForest(rows)
	all, model := s.Results(t, anylane.Threads(3))[0], s.Check(t, 1e-12, anylane.Threads(1))
	x := ir.Elements[float32](s.Inputs["in0"])
	for row := range rows {
		out, err := model.Run(t.Context(), anylane.Tensors{"in0": tensor.Of(x[5*row:][:5], 1, 5)})
		if err != nil || !slices.Equal(ir.ToFloat64(out["out0"]), all[3*row:][:3]) {
			t.Fatalf("row %d gives %v alone, and %v among others: %v", row, ir.ToFloat64(out["out0"]), all[3*row:][:3], err)
		}
	}
}

func TestAWarmRunOfTreesAllocatesNothing(t *testing.T) {
	s := mixedForest(21)
	model, out := s.Compile(t, anylane.Threads(1)), anylane.Tensors{}
	run := func() {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
	}
	if count := testing.AllocsPerRun(20, run); count > 0 {
		t.Errorf("a run allocates %v times", count)
	}
}

func TestFindingIntegers(t *testing.T) {
	s := suite.NewTestGraph(2)
	x := s.InputOf(tensor.Of([]int64{math.MinInt64, -8, -7, -1, 0, 3, 5, 6, 7, 1 << 32, 1<<32 + 5, math.MaxInt64 - 1, math.MaxInt64}, 13))
	for _, keys := range [][]int64{
		{}, {5}, {-7, -1, 0, 4, 5}, {-7, 1 << 32}, {math.MinInt64, 3, math.MaxInt64}, {math.MaxInt64 - 3, math.MaxInt64}, {math.MinInt64},
	} {
		s.Out(s.Add(ops.Find{}, x, ir.Ints(keys...)))
	}
	checkOptimised(t, s, 0)
}

func TestCountingNGrams(t *testing.T) {
	s := suite.NewTestGraph(3)
	for _, spacing := range []int64{1, 1 << 40} {
		for n := 1; n <= 3; n++ {
			var table []int64
			for _, at := range ir.Dense(slices.Repeat([]int{4}, n)).All() {
				if s.Random.IntN(3) == 0 {
					continue
				}
				for shift := 2 * (n - 1); shift >= 0; shift -= 2 {
					table = append(table, spacing*int64(at>>shift&3))
				}
				table = append(table, s.Random.Int64N(7))
			}

			for _, length := range []int{0, 1, 2, 5, 41, 515} {
				tokens := make([]int64, 3*length)
				for i := range tokens {
					tokens[i] = spacing * (s.Random.Int64N(6) - 1)
				}
				x, known := s.InputOf(tensor.Of(tokens, 3, length)), ir.Const(tensor.Of(table, len(table)/(n+1), n+1))
				s.Out(s.Add(ops.CountNGrams{Columns: 7}, x, known), s.Add(ops.CountNGrams{Columns: 7, MaxSkip: 2}, x, known))
			}
		}
	}
	checkOptimised(t, s, 0)
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left int
}

func (c *countdown) Err() error {
	c.left--
	if c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestOneTileOfManyTreesCanBeCancelled(t *testing.T) {
	s := suite.NewTestGraph(1)
	f := s.RandomForest(suite.ForestShape{Trees: 1, MostLeaves: 2000, Features: 3, Targets: 1})
	f.Roots = slices.Repeat(f.Roots, 100_000)
	f.Measure()
	s.Out(s.Add(ops.TreeEnsemble{Forest: f, Aggregate: ops.ReduceSum, Result: tensor.Float32}, s.In(1, 3)))
	model := s.Check(t, 1e-6, anylane.Threads(1))
	if _, err := model.Run(&countdown{t.Context(), 100}, s.Inputs); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
