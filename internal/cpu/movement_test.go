package cpu_test

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// Random views, whose short and long axes lead to each kernel of a strided copy.
func TestCopiesOfRandomViews(t *testing.T) {
	lengths, steps := []int{1, 2, 2, 3, 3, 4, 7, 19, 37, 70}, []int{1, 1, 1, 1, -1, 2, 3, -2}
	eachType(t, typesOfEachWidth, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(1)
		for len(s.Inputs) < 120 {
			shape := make(ir.Shape, 2+s.Random.IntN(3))
			for i := range shape {
				shape[i] = lengths[s.Random.IntN(len(lengths))]
			}
			if shape.Len() > 3000 {
				continue
			}

			x, axis, step := inputOf(s, typ, shape...), s.Random.IntN(len(shape)), steps[s.Random.IntN(len(steps))]
			x = s.Add(ops.Slice{}, x, ir.Ints(min(step, 0)), ir.Ints(999*step), ir.Ints(axis), ir.Ints(step))
			switch s.Random.IntN(4) {
			case 0, 1:
				x = s.Add(ops.Transpose{Perm: s.Random.Perm(len(shape))}, x)
			case 2:
				x = s.Add(ops.Expand{}, s.Add(ops.Unsqueeze{}, x, ir.Ints(-1)), ir.Ints(lengths[s.Random.IntN(8)]))
			}
			if s.Random.IntN(4) == 0 {
				x = s.Add(ops.Concat{Axis: -1}, x, x)
			}
			s.Out(x)
		}
		s.Check(t, 0, on)
	})
}

// The last block of each of these is too narrow for the kernel that takes the others.
func TestCopiesOfManyBlocks(t *testing.T) {
	for _, typ := range typesOfEachWidth {
		s := suite.NewTestGraph(2)
		s.Out(s.Add(ops.Transpose{}, inputOf(s, typ, 3, 2049)), s.Add(ops.Transpose{}, inputOf(s, typ, 2049, 3)),
			s.Add(ops.Transpose{}, inputOf(s, typ, 257, 193)))
		s.Check(t, 0, anylane.Threads(3))
	}
}

func TestBitCastOfAView(t *testing.T) {
	s := suite.NewTestGraph(3)
	s.Out(s.Add(ops.BitCast{To: tensor.Int32}, s.Add(ops.Transpose{}, s.In(19, 37))))
	checkOptimised(t, s, 0)
}
