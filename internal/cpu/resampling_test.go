package cpu_test

import (
	"errors"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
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
