package suite

import (
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Algebra checks products, convolutions and norms of float64, integer products, and determinants.
func Algebra(t *testing.T, options ...anylane.Option) {
	all := map[string]func(*TestGraph){}
	for _, typ := range []tensor.Type{tensor.Float64, tensor.Int32, tensor.Uint64} {
		all["matmul/"+typ.String()] = func(s *TestGraph) { s.typedProducts(typ) }
		all["conv/"+typ.String()] = func(s *TestGraph) { s.typedConvolutions(typ) }
	}
	for _, typ := range []tensor.Type{tensor.Float32, tensor.Float64} {
		all["determinant/"+typ.String()] = func(s *TestGraph) {
			for _, shape := range [][]int{{37, 3, 3}, {2, 3, 1, 1}, {2, 0, 0}, {13, 13}} {
				s.Out(s.Add(ops.Determinant{}, s.InputOf(s.RandomTensor(typ, shape...))))
			}
			singular := tensor.Of([]float32{0, 1, 2, 0, 3, 4, 0, 5, 7}, 3, 3)
			s.Out(s.Add(ops.Determinant{}, s.Cast(s.InputOf(singular), typ)))
		}
	}
	all["rows/float64"] = func(s *TestGraph) {
		in := func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(tensor.Float64, shape...)) }
		x := in(3, 7, 37)
		s.Out(s.Add(ops.Softmax{Axis: 1}, x), s.Add(ops.Softmax{Axis: -1, Log: true}, x),
			s.Add(ops.Norm{Epsilon: 1e-2}, x, in(37), in(37)), s.Add(ops.Norm{Epsilon: 1e-5, RMS: true}, x),
			s.Add(ops.Softmax{Axis: 1}, in(3, 0)), s.Add(ops.Norm{}, in(3, 0)))
	}

	isSingle := func(name string) bool { return strings.HasSuffix(name, "float32") }
	checkAll(t, all, isSingle, 1e-6, options...)
	checkAll(t, all, func(name string) bool { return !isSingle(name) }, 1e-12, options...)
}

func (s *TestGraph) typedProducts(typ tensor.Type) {
	in := func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(typ, shape...)) }
	for _, shapes := range [][2][]int{
		{{37, 53}, {53, 71}}, {{3, 1, 601}, {601, 19}}, {{2, 1, 5, 7}, {3, 7, 11}}, {{7}, {3, 7, 5}}, {{3, 5, 7}, {7}},
		{{41}, {41}}, {{3, 0}, {0, 5}},
	} {
		a := in(shapes[0]...)
		s.Out(s.Add(ops.MatMul{}, a, in(shapes[1]...)), s.Add(ops.MatMul{}, a, ir.Const(s.RandomTensor(typ, shapes[1]...))))
	}
	transposed := s.Add(ops.MatMul{}, s.Add(ops.Transpose{}, in(43, 29)), s.Add(ops.Transpose{}, in(67, 43)))
	s.Out(s.Add(ops.Transpose{}, s.Map(ir.Add, transposed, in(67))))
}

func (s *TestGraph) typedConvolutions(typ tensor.Type) {
	in := func(shape ...int) *ir.Value { return s.InputOf(s.RandomTensor(typ, shape...)) }
	weights := func(shape ...int) *ir.Value { return ir.Const(s.RandomTensor(typ, shape...)) }
	same := ops.Window{AutoPad: ops.SameUpper}
	s.Out(s.Add(ops.Conv{Window: same, Groups: 1}, in(2, 5, 7, 67), weights(19, 3, 3, 67), weights(19)),
		s.Add(ops.Conv{Window: same, Groups: 5}, in(1, 5, 7, 5), weights(5, 3, 3, 1)),
		s.Add(ops.Conv{Window: ops.Window{Strides: []int{2}, Dilations: []int{3}}, Groups: 3}, in(2, 23, 6), in(21, 3, 2), in(21)),
		s.Add(ops.Conv{Window: ops.Window{Pads: []int{2, 2}}, Groups: 1}, in(1, 0, 3), weights(4, 3, 3), weights(4)))
}
