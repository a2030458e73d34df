package plan_test

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// BenchmarkOverhead shows the fixed cost of a run and of an iteration, with next to no arithmetic.
func BenchmarkOverhead(b *testing.B) {
	const iterations = 1000
	vector := ir.Info{Type: tensor.Float32, Shape: ir.Shape{8}}
	loop := func(s *suite.TestGraph, first *ir.Value, next func(b *ir.Builder, i, state *ir.Value) *ir.Value) *ir.Value {
		body := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value { return []*ir.Value{in[1], next(b, in[0], in[2])} },
			ir.Info{Type: tensor.Int64}, ir.Info{Type: tensor.Bool}, first.Like())
		return s.Add(ir.Loop{Body: body, Carried: 1}, ir.Ints(iterations), nil, first)
	}

	for name, build := range map[string]func(s *suite.TestGraph, x *ir.Value) *ir.Value{
		"run": func(s *suite.TestGraph, x *ir.Value) *ir.Value { return s.Map(ir.Neg, x) },
		"1000 iterations": func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return loop(s, x, func(b *ir.Builder, _, state *ir.Value) *ir.Value { return b.Map(ir.Neg, state) })
		},
		"1000 insertions": func(s *suite.TestGraph, x *ir.Value) *ir.Value {
			return s.Add(ops.SequenceLength{}, loop(s, s.Add(ops.SequenceConstruct{}, x), func(b *ir.Builder, i, state *ir.Value) *ir.Value {
				return b.Add(ops.SequenceInsert{}, state, b.Add(ops.SequenceAt{Element: vector}, state, i))
			}))
		},
	} {
		b.Run(name, func(b *testing.B) {
			s, out := suite.NewTestGraph(1), anylane.Tensors{}
			s.Out(build(s, s.In(vector.Shape...)))
			model := s.Compile(b, anylane.Threads(1))
			for b.Loop() {
				if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
