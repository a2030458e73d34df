package anylane_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestSoak(t *testing.T) { suite.Soak(t, func() int64 { return 0 }) }

// lengthy draws models that run for seconds or for ever when their first input is 1, and briefly when it is 0.
var lengthy = map[string]func(s *suite.TestGraph, size func(long int) *ir.Value) *ir.Value{
	"product": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		x := s.Add(ops.Expand{}, s.In(), s.Add(ops.Concat{}, size(6000), size(6000)))
		return s.Add(ops.MatMul{}, x, x)
	},
	"deep row": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		x := s.Add(ops.Expand{}, s.In(), s.Add(ops.Concat{}, ir.Ints(1), size(300), size(300), ir.Ints(64)))
		return s.Add(ops.Conv{Groups: 1, Window: ops.Window{AutoPad: ops.SameUpper}}, x, s.Weights(16, 31, 31, 64))
	},
	"one long sum": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		return s.Add(ops.Reduce{Kind: ops.ReduceSum}, s.Map(ir.Sin, s.Add(ops.Expand{}, s.In(), size(100_000_000))))
	},
	"one long softmax": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		return s.Add(ops.Softmax{}, s.Add(ops.Expand{}, s.In(), size(20_000_000)))
	},
	"sort": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		x := s.Map(ir.Sin, s.Cast(s.Add(ops.Range{}, ir.Scalar(tensor.Int64, 0),
			s.Add(ops.Reshape{}, size(5_000_000), ir.Ints[int]()),
			ir.Scalar(tensor.Int64, 1)), tensor.Float64))
		return s.Add(ops.Unique{}, x)
	},
	"loop": func(s *suite.TestGraph, size func(int) *ir.Value) *ir.Value {
		var body ir.Builder
		body.Input("turn", ir.Info{Type: tensor.Int64})
		body.Graph.Outputs = []*ir.Value{body.Input("go", ir.Info{Type: tensor.Bool}), body.Input("x", ir.Info{Type: tensor.Float32})}
		return s.Add(ir.Loop{Body: &body.Graph, Carried: 1}, s.Map(ir.Mul, size(1<<30), size(1<<30)), nil, s.In())
	},
}

// interrupt runs a lengthy model until a deadline, then briefly, and returns how long the first run took to stop.
func interrupt(t testing.TB, name string, after time.Duration) time.Duration {
	s, long := suite.NewTestGraph(1), []int64{1}
	given := s.InputOf(tensor.Of(long, 1))
	s.Out(lengthy[name](s, func(n int) *ir.Value { return s.Map(ir.MulAdd, given, ir.Ints(n), ir.Ints(2)) }))
	model := s.Compile(t, anylane.Limit(anylane.Limits{LoopTurns: 1 << 62}))
	ctx, cancel := context.WithTimeout(t.Context(), after)
	defer cancel()
	_, err := model.Run(ctx, s.Inputs)
	deadline, _ := ctx.Deadline()
	late := time.Since(deadline)
	long[0] = 0
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("%s: got %v", name, err)
	}
	s.Recheck(t, model, 1e-4)
	if err := model.Close(); err != nil {
		t.Error(err)
	}
	return late
}

func TestEveryKindOfLongRunCanBeStopped(t *testing.T) {
	for name := range lengthy {
		interrupt(t, name, 10*time.Millisecond)
	}
}

// BenchmarkStopping shows the longest that a run goes on after its deadline.
func BenchmarkStopping(b *testing.B) {
	for name := range lengthy {
		b.Run(name, func(b *testing.B) {
			var late []time.Duration
			for i := 0; b.Loop(); i++ {
				late = append(late, interrupt(b, name, time.Duration(1+i%8*i%8*9)*time.Millisecond))
			}
			b.ReportMetric(slices.Max(late).Seconds()*1000, "ms-late")
		})
	}
}
