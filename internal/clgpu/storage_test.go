package clgpu

import (
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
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
		t.Run(precision.String(), func(t *testing.T) { suite.Overflows(t, tolerances[precision], on(d, precision)...) })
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
