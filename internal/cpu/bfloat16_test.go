package cpu_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

var inBFloat16 = anylane.Precision(anylane.BF16)

func eachBFloat16(t *testing.T, test func(t *testing.T, on anylane.Option)) {
	eachWith(t, isa.BF16, test)
	t.Run("tiles in Go", func(t *testing.T) {
		test(t, anylane.On(backend.NewDevice[anylane.Device](cpu.Driver{Features: isa.BF16 | isa.AMX})))
	})
}

// exactInBFloat16 returns numbers that rounding leaves alone, so that a product of them has only the error of its sums.
func exactInBFloat16(s *suite.TestGraph, shape ...int) *tensor.Tensor {
	made := s.RandomTensor(tensor.Float32, shape...)
	for i, v := range ir.Elements[float32](made) {
		ir.Elements[float32](made)[i] = tensor.ToBF16(v).Float32()
	}
	return made
}

func TestBFloat16Products(t *testing.T) {
	eachBFloat16(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		in := func(shape ...int) *ir.Value { return s.InputOf(exactInBFloat16(s, shape...)) }
		weights := func(shape ...int) *ir.Value { return ir.Const(exactInBFloat16(s, shape...)) }
		relu := func(x *ir.Value) *ir.Value { return s.Map(ir.Max, x, ir.Scalar(tensor.Float32, 0)) }
		for _, size := range [][3]int{{1, 33, 291}, {3, 1101, 17}, {251, 35, 141}, {17, 64, 32}} {
			rows, depth, columns := size[0], size[1], size[2]
			product := func() *ir.Value { return s.Add(ops.MatMul{}, in(rows, depth), weights(depth, columns)) }
			s.Out(product(), relu(s.Map(ir.Add, s.Map(ir.Add, product(), s.Weights(columns)), s.In(rows, columns))))
			s.Out(s.Map(ir.Add, product(), s.In(rows, columns)), s.Map(ir.Abs, product()))
		}
		backwards := s.Add(ops.Slice{}, in(2, 9, 37), ir.Ints(-1), ir.Ints(-99), ir.Ints(1), ir.Ints(-2))
		s.Out(s.Add(ops.MatMul{}, backwards, weights(37, 19)), s.Add(ops.MatMul{}, in(37), weights(37, 19)))

		strided := ops.Window{Pads: []int{3, 2, 1, 3}, Strides: []int{2, 2}}
		s.Out(relu(s.Add(ops.Conv{Groups: 1, Window: strided}, in(2, 13, 11, 3), weights(21, 5, 5, 3), s.Weights(21))))
		s.Out(s.Add(ops.Conv{Groups: 2, Window: ops.Window{Dilations: []int{2}}}, in(2, 23, 18), weights(34, 5, 9)))

		for _, kernel := range checkOptimised(t, s, 2e-5, on, inBFloat16) {
			if kernel == "gemm" || kernel == "conv" {
				t.Errorf("a product is left in float32")
			}
		}
		one, many := s.Results(t, on, inBFloat16, anylane.Threads(1)), s.Results(t, on, inBFloat16, anylane.Threads(3))
		if !slices.EqualFunc(one, many, slices.Equal) {
			t.Error("the results depend on the threads")
		}
	})
}

func TestBFloat16RoundsBothOperands(t *testing.T) {
	eachBFloat16(t, func(t *testing.T, on anylane.Option) {
		const depth, columns = 33, 16
		s := suite.NewTestGraph(1)
		x := slices.Repeat([]float32{1 + 0x1p-9}, 3*depth)
		x[depth] = float32(math.NaN()) // which must reach no other row
		weights := ir.Const(tensor.Of(slices.Repeat([]float32{1 + 0x3p-9}, depth*columns), depth, columns))
		s.Out(s.Add(ops.MatMul{}, s.InputOf(tensor.Of(x, 3, depth)), weights))

		for i, got := range s.Results(t, on, inBFloat16)[0] {
			if isSpoilt := i/columns == 1; isSpoilt != math.IsNaN(got) || !isSpoilt && got != depth*(1+0x1p-7) {
				t.Fatalf("element %d is %v", i, got)
			}
		}
	})
}

func TestBFloat16IsRefusedWithItsRemedy(t *testing.T) {
	s := suite.NewTestGraph(1)
	s.Out(s.In(3))
	_, err := anylane.Compile(s.Public(), anylane.On(backend.NewDevice[anylane.Device](cpu.Driver{})), inBFloat16)
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "use f32") {
		t.Errorf("got %v", err)
	}
}
