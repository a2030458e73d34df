package clgpu

import (
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func filled(value float32, shape ...int) *tensor.Tensor {
	return tensor.Of(slices.Repeat([]float32{value}, ir.Shape(shape).Len()), shape...)
}

func reducedPrecisions(d *Driver) []backend.Precision {
	if d.CL.FP16 {
		return []backend.Precision{backend.Mixed, backend.F16}
	}
	return []backend.Precision{backend.Mixed}
}

func TestWhatHalfCannotHoldStaysIn32Bits(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for _, precision := range reducedPrecisions(d) {
		s := newTestGraph()
		// Each of these is 32, and a half. The sums of 4,096 of them pass 65,504.
		x := s.Add(ops.MatMul{}, s.InputOf(filled(8, 4, 4)), ir.Const(filled(1, 4, 4096)))
		long := s.Add(ops.MatMul{}, x, ir.Const(filled(1, 4096, 12)))
		heavy := s.Add(ops.MatMul{}, x, ir.Const(filled(1e6, 4096, 12)))
		s.Out(long, s.Add(ops.Transpose{}, s.Add(ops.Reduce{}, x, ir.Ints(1))), s.Add(ops.Reduce{}, heavy),
			s.Add(ops.Reduce{Kind: ops.ReduceMax}, s.Map(ir.Mul, x, ir.Scalar(tensor.Float32, 1e9))))
		s.verify(t, d, precision)
	}
}

func TestLayersPassHalves(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	s := newTestGraph()
	x := s.Add(ops.MatMul{}, s.InputOf(filled(2049, 4, 1)), ir.Const(filled(1, 1, 12)))
	s.Out(s.Add(ops.Reduce{Kind: ops.ReduceMax}, x))
	for precision, want := range map[backend.Precision]float32{backend.F32: 2049, backend.Mixed: 2048} {
		out := anylane.Tensors{}
		check(t, s.Compile(t, on(d, precision)...).RunInto(t.Context(), s.Inputs, out))
		if got := ir.Elements[float32](out["out0"])[0]; got != want {
			t.Errorf("%v gives %v, expected %v", precision, got, want)
		}
	}
}

// The parts of a concatenation or a pad are written to one buffer, the first of them before the rest are known.
func TestJoiningHalvesNarrowsNothing(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	for name, join := range map[string]func(s *testGraph, halves *ir.Value) *ir.Value{
		"concat": func(s *testGraph, halves *ir.Value) *ir.Value {
			return s.Add(ops.Concat{}, halves, s.InputOf(filled(1e6, 4, 12)))
		},
		"pad": func(s *testGraph, halves *ir.Value) *ir.Value {
			return s.Add(ops.Pad{}, halves, ir.Ints(0, 0, 1, 0), ir.Scalar(tensor.Float32, 1e6))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestGraph()
			halves := s.Add(ops.MatMul{}, s.InputOf(filled(2, 4, 1)), ir.Const(filled(1, 1, 12)))
			s.Out(s.Add(ops.Reduce{}, join(s, halves)))
			s.verify(t, d, backend.Mixed)
		})
	}
}

func TestLargeWeightsOnTheLeftOrInABatch(t *testing.T) {
	s := newTestGraph()
	left := s.Add(ops.MatMul{}, ir.Const(filled(1e6, 5, 3)), s.InputOf(filled(2, 3, 12)))
	batched := s.Add(ops.MatMul{}, s.InputOf(filled(2, 2, 5, 3)), ir.Const(filled(1e6, 2, 3, 12)))
	s.Out(s.Add(ops.Reduce{}, left), s.Add(ops.Reduce{}, batched))
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.Mixed)
}
