package plan_test

import (
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func passOn(_ *ir.Builder, in ...*ir.Value) []*ir.Value { return in }

// A branch may have been written knowing less about its inputs than the graph around it comes to know.
func TestABranchThatCannotRunFailsOnlyWhenTaken(t *testing.T) {
	vague := ir.Info{Type: tensor.Float32, Shape: ir.UnknownShape(2)}
	for name, c := range map[string]struct {
		shape []int
		want  string
		build func(s *suite.TestGraph, b *ir.Builder, x *ir.Value) *ir.Value
	}{
		"product": {[]int{3, 5}, "5 columns but 8 rows",
			func(s *suite.TestGraph, b *ir.Builder, x *ir.Value) *ir.Value {
				return b.Map(ir.Tanh, b.Add(ops.MatMul{}, x, s.Weights(8, 8)))
			}},
		"chain": {[]int{3, 5}, "do not broadcast", func(s *suite.TestGraph, b *ir.Builder, x *ir.Value) *ir.Value {
			return b.Map(ir.Tanh, b.Map(ir.Add, x, s.Weights(8)))
		}},
		"empty weights": {[]int{3, 0}, "", func(s *suite.TestGraph, b *ir.Builder, x *ir.Value) *ir.Value {
			return b.Map(ir.Tanh, b.Add(ops.MatMul{}, s.Weights(2, 3), x))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := suite.NewTestGraph(1)
			odd := nested(func(b *ir.Builder, in ...*ir.Value) []*ir.Value { return []*ir.Value{c.build(s, b, in[0])} }, vague)
			s.Out(s.Add(ir.If{Then: odd, Else: nested(passOn, vague)}, s.InputOf(tensor.Of([]bool{false})),
				s.In(c.shape...)))
			model := s.Check(t, 0)
			s.Inputs["in0"] = tensor.Of([]bool{true})
			if c.want == "" {
				s.Recheck(t, model, 0)
			} else if _, err := model.Run(t.Context(), s.Inputs); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestAConditionThatFoldsMustHaveOneElement(t *testing.T) {
	for _, length := range []int{0, 2} {
		s := suite.NewTestGraph(1)
		x := s.In(3)
		condition := s.Add(ops.Expand{}, ir.Scalar(tensor.Bool, 1), s.Map(ir.Abs, ir.Ints(length)))
		s.Out(s.Add(ir.If{Then: nested(passOn, x.Like()), Else: nested(passOn, x.Like())}, condition, x))
		if _, err := anylane.Compile(s.Public()); err == nil || !strings.Contains(err.Error(), "expected one element") {
			t.Errorf("%d elements: got %v", length, err)
		}
	}
}
