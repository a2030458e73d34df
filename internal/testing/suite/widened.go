package suite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/onnx/minifloat"
	"github.com/anylane/anylane/tensor"
)

// widenedTypes has graphs of bfloat16 and float8. None rounds a result of arithmetic to those, whose steps are above any
// tolerance.
func widenedTypes(all map[string]func(*TestGraph)) {
	input := func(s *TestGraph, shape ...int) *ir.Value {
		return s.InputOf(s.RandomTensor(tensor.BFloat16, shape...))
	}

	all["widened/bfloat16-casts"] = func(s *TestGraph) {
		for _, other := range []tensor.Type{tensor.Float32, tensor.Float16, tensor.Int32, tensor.Bool} {
			s.Out(s.Cast(input(s, 7, 11), other), s.Cast(s.InputOf(s.RandomTensor(other, 3, 8)), tensor.BFloat16))
		}
	}
	all["widened/bfloat16-rounding"] = func(s *TestGraph) {
		// Ties, their neighbours, and NaNs whose low bits would carry or be lost.
		bits := []uint32{0x3F808000, 0x3F818000, 0xBF808001, 0x3F817FFF, 0x7FFFFFFF, 0x7F800001, 0xFF800000, 0x7F7FFFFF, 0}
		values := make([]float32, len(bits))
		for i, b := range bits {
			values[i] = math.Float32frombits(b)
		}
		x := s.InputOf(tensor.Of(values, len(values)))
		rounded := s.Cast(s.Cast(x, tensor.BFloat16), tensor.Float32)
		s.Out(s.Map(ir.Less, rounded, x), s.Map(ir.Less, x, rounded), s.Cast(s.Map(ir.Neg, x), tensor.BFloat16))
	}
	all["widened/bfloat16-movement"] = func(s *TestGraph) {
		table := ir.Const(s.RandomTensor(tensor.BFloat16, 19, 7))
		rows := s.Add(ops.Gather{}, table, s.InputOf(s.RandomTensor(tensor.Int32, 5)))
		joined := s.Add(ops.Concat{}, rows, s.Add(ops.Transpose{}, input(s, 7, 3)))
		s.Out(s.Add(ops.Pad{}, joined, ir.Ints(1, 0, 2, 3), ir.Scalar(tensor.BFloat16, 1e30)), rows)
	}
	all["widened/bfloat16-product"] = func(s *TestGraph) {
		weights := s.Cast(ir.Const(s.RandomTensor(tensor.BFloat16, 97, 131)), tensor.Float32)
		product := s.Add(ops.MatMul{}, s.Cast(input(s, 5, 97), tensor.Float32), weights)
		s.Out(s.Map(ir.Add, product, s.Cast(input(s, 5, 131), tensor.Float32)))
	}
	all["widened/float8-rounding"] = func(s *TestGraph) {
		s.Out(minifloat.E4M3FN.Round(s.Builder, s.Cast(input(s, 5, 37), tensor.Float32), true))
	}
}
