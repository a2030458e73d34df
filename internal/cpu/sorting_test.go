package cpu_test

import (
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

var sortedTypes = append([]tensor.Type{tensor.Float16, tensor.BFloat16, tensor.Int16, tensor.Uint32, tensor.Uint64}, commonTypes...)

func TestTopKInEachType(t *testing.T) {
	eachType(t, sortedTypes, func(t *testing.T, typ tensor.Type, on anylane.Option) {
		s := suite.NewTestGraph(1)
		add := func(x *ir.Value, axis int, counts ...int) {
			for _, k := range counts {
				for _, smallest := range []bool{false, true} {
					s.Out(s.AddAll(ops.TopK{Axis: axis, Smallest: smallest}, x, ir.Ints(k))...)
				}
			}
		}
		add(extremeInput(s, typ, 20, 2, 23, 3), 1, 0, 1, 20, 23)
		add(extremeInput(s, typ, 200, 2, 1301), -1, 1, 5, 40, 300, 1301)
		add(s.InputOf(tensor.New(typ, 1301)), 0, 3, 70)
		checkOptimised(t, s, 0, on)
	})
}

// Each element of an ascending row beats the threshold, so that the candidates are cut again and again.
func TestTopKOfASortedRow(t *testing.T) {
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Int16} {
		s := suite.NewTestGraph(2)
		x := s.Add(ops.Range{}, ir.Scalar(typ, -2500), s.InputOf(ir.Scalar(typ, 2501).Const), ir.Scalar(typ, 1))
		s.Out(x)
		for _, k := range []int{4, 50} {
			s.Out(s.AddAll(ops.TopK{}, x, ir.Ints(k))...)
		}
		checkOptimised(t, s, 0)
	}
}

func TestNonZeroAndUniqueInEachType(t *testing.T) {
	for _, typ := range append(sortedTypes, tensor.Bool) {
		s := suite.NewTestGraph(3)
		for _, shape := range [][]int{{}, {0}, {1}, {301}, {3, 0}, {0, 3}, {90, 2}, {5, 3, 1, 29}} {
			x := extremeInput(s, typ, 2, shape...)
			s.Out(s.Add(ops.NonZero{}, x))
			for axis := range shape {
				s.Out(s.AddAll(ops.Unique{Axis: axis, Sorted: true}, x)...)
				s.Out(s.AddAll(ops.Unique{Axis: axis}, x)...)
			}
		}
		t.Run(typ.String(), func(t *testing.T) { checkOptimised(t, s, 0) })
	}
}

func TestNonZeroAndUniqueOfMany(t *testing.T) {
	s := suite.NewTestGraph(4)
	x := s.In(7, 50, 3, 131)
	for _, least := range []float64{-1, 3} {
		s.Out(s.Add(ops.NonZero{}, s.Map(ir.Less, ir.Scalar(tensor.Float32, least), x)))
	}
	s.Out(s.AddAll(ops.Unique{}, inputOf(s, tensor.Int32, 70_001))...)
	model := s.Check(t, 0)

	s.Inputs["in0"] = s.RandomTensor(tensor.Float32, 7, 50, 3, 131)
	s.Recheck(t, model, 0)
}

func TestNonMaxSuppression(t *testing.T) { eachSet(t, testNonMaxSuppression) }

func testNonMaxSuppression(t *testing.T, on anylane.Option) {
	s := suite.NewTestGraph(5)
	number := func(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }
	for _, count := range []int{0, 7, 150} {
		boxes, scores := extremeInput(s, tensor.Float32, 50, 2, count, 4), extremeInput(s, tensor.Float32, 20, 2, 3, count)
		for _, options := range [][]*ir.Value{
			{}, {ir.Ints(1000)}, {ir.Scalar(tensor.Int32, 9), number(0.3)}, {ir.Ints(1000), number(0.2), number(-0.5)},
			{ir.Ints(9), number(-1)}, {ir.Ints(9), nil, number(0)}, {ir.Ints(-1)},
		} {
			for _, isCentred := range []bool{false, true} {
				s.Out(s.Add(ops.NonMaxSuppression{CentrePointBox: isCentred}, append([]*ir.Value{boxes, scores}, options...)...))
			}
		}
	}

	// The IoU of these two is ½, at any scale.
	for _, scale := range []float32{1, 0x1p-80, 0x1p80} {
		boxes := s.InputOf(tensor.Of([]float32{0, 0, scale, 2 * scale, 0, 0, scale, scale}, 1, 2, 4))
		for _, overlap := range []float64{0.5, 0.5 - 0x1p-25} {
			s.Out(s.Add(ops.NonMaxSuppression{}, boxes, s.In(1, 1, 2), ir.Ints(2), number(overlap)))
		}
	}

	// Far from the origin, small boxes have wide margins. These have an IoU of ⅓ with their neighbours.
	for _, offset := range []float32{0, 1000, 3e5, 4e6} {
		var corners []float32
		for i := float32(0); i < 20; i++ {
			corners = append(corners, offset, offset+i, offset+2, offset+i+2)
		}
		boxes := s.InputOf(tensor.Of(corners, 1, 20, 4))
		for _, overlap := range []float64{0.2, 0.33333, 1.0 / 3, 0.4} {
			s.Out(s.Add(ops.NonMaxSuppression{}, boxes, s.In(1, 1, 20), ir.Ints(20), number(overlap)))
		}
	}
	checkOptimised(t, s, 0, on)
}
