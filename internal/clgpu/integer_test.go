package clgpu

import (
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// integer adds the exact sums of a product whose zero points are random.
func (s *testGraph) integer(op ir.Op, input, weights tensor.Type, x, w ir.Shape) *ir.Value {
	zeros := s.RandomQuantised(weights, ops.IntegerProduct{Op: op}.Channels(ir.Info{Shape: w}))
	return s.Add(ops.IntegerProduct{Op: op}, s.InputOf(s.RandomQuantised(input, x...)),
		ir.Const(s.RandomQuantised(weights, w...)),
		ir.Const(s.RandomQuantised(input)), ir.Const(zeros))
}

// exactConvolutions reads its input by sixteen bytes, by four and singly.
func (s *testGraph) exactConvolutions(input, weights tensor.Type) {
	conv := ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: 1}
	for _, channels := range []int{16, 12, 3} {
		s.Out(s.integer(conv, input, weights, ir.Shape{1, 3, 3, channels}, ir.Shape{7, 2, 3, channels}))
	}
}

func (s *testGraph) quantisedLayers() {
	s.exactConvolutions(tensor.Uint8, tensor.Int8)
	for _, channels := range [][2]int{{8, 8}, {3, 6}} {
		conv := ops.Conv{Window: ops.Window{AutoPad: ops.SameUpper}, Groups: channels[0]}
		s.Out(s.integer(conv, tensor.Int8, tensor.Uint8, ir.Shape{1, 3, 5, channels[0]}, ir.Shape{channels[1], 3, 3, 1}))
	}
	const columns = 7
	for _, op := range []ops.BlockQuantisedMatMul{{Bits: 4, Depth: 37, BlockSize: 5},
		{Bits: 4, Depth: gemm.MinSplitDepth + 4, BlockSize: 32}} {
		codes := ir.Const(s.RandomQuantised(tensor.Uint8, columns, op.Depth/2+1))
		for _, rows := range []int{1, 5} {
			s.Out(s.Add(op, s.In(rows, op.Depth), codes, s.Weights(columns, op.Blocks()), s.Weights(columns, op.Blocks())))
		}
	}
}

// verifyIntegerKernels checks that integer kernels do every quantised convolution and product of a model. Those that
// are only quantised in their matrix products may have other convolutions.
func verifyIntegerKernels(t *testing.T, m *anylane.Model, in anylane.Tensors, onlyProducts bool) {
	steps, err := m.Profile(t.Context(), in)
	check(t, err)
	count := 0
	for _, step := range steps {
		if strings.HasPrefix(step.Node, "Conv") && !onlyProducts {
			t.Errorf("%s ran as %s", step.Node, step.Kernel)
		}
		if strings.HasPrefix(step.Kernel, "integer_") {
			count++
		}
	}

	if count == 0 {
		t.Error("no integer kernel ran")
	}
}

func TestIntegerCorners(t *testing.T) {
	s := newTestGraph()
	s.integerCorners()
	s.verify(t, newDriver(t, mainDevice(t), sharedCache()), backend.F32)
}

func (s *testGraph) integerCorners() {
	padded := ops.Window{Pads: []int{1, 1, 1, 1}}
	product := func(op ir.Op, x, w ir.Shape) { s.Out(s.integer(op, tensor.Uint8, tensor.Uint8, x, w)) }
	product(ops.Conv{Window: padded, Groups: 1}, ir.Shape{1, 0, 3, 16}, ir.Shape{5, 2, 2, 16})
	product(ops.Conv{Window: padded, Groups: 1}, ir.Shape{1, 3, 3, 0}, ir.Shape{5, 2, 2, 0})
	product(ops.Conv{Window: padded, Groups: 4}, ir.Shape{1, 0, 3, 4}, ir.Shape{4, 2, 2, 1})
	product(ops.Conv{Window: padded, Groups: 2}, ir.Shape{1, 2, 3, 32}, ir.Shape{2, 2, 2, 16})
	for _, groups := range []int{1, 16} { // the padding is a zero point that only the run knows
		conv := ops.IntegerProduct{Op: ops.Conv{Window: padded, Groups: groups}}
		s.Out(s.Add(conv, s.InputOf(s.RandomQuantised(tensor.Uint8, 1, 3, 5, 16)),
			ir.Const(s.RandomQuantised(tensor.Int8, 16, 2, 2, 16/groups)),
			s.InputOf(s.RandomQuantised(tensor.Uint8)), ir.Const(s.RandomQuantised(tensor.Int8))))
	}
	product(ops.MatMul{}, ir.Shape{3, 0}, ir.Shape{0, 5})
	product(ops.MatMul{}, ir.Shape{2, 1, 2, 3, 5}, ir.Shape{3, 1, 5, 67})
	product(ops.MatMul{}, ir.Shape{2, 3, 5}, ir.Shape{5})
}
