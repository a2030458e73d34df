package cpu_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/quantised"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestRandomQuantisedGraphs(t *testing.T) {
	count := uint64(300)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		count *= 20
	}
	first := uint64(0) // each set has its own graphs
	check := func(t *testing.T, on anylane.Option) {
		for seed := first; seed < first+count; seed++ {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				s := suite.NewTestGraph(seed)
				s.DynamicShapes, s.Unranked = seed%2 == 0, seed%5 == 0
				s.MakeRandomQuantisedGraph(1+int(seed%11), rand.New(rand.NewPCG(seed, 2)).IntN)
				defer func() {
					for i := 0; t.Failed() && i < len(s.Graph.Nodes); i++ {
						n := s.Graph.Nodes[i]
						t.Logf("%v%+v of %v gives %v", n, n.Op, n.Infos(), n.Outputs[0].Info)
					}
				}()
				s.Check(t, 0, on, anylane.Threads(1+int(seed%3)))
			})
		}
		first += count
	}
	eachSet(t, check)
	eachOf(t, true, check)
}

func integerConv(s *suite.TestGraph, conv ops.Conv, x *ir.Value, weights ...int) *ir.Value {
	return s.Add(ops.IntegerProduct{Op: conv}, x, ir.Const(s.RandomQuantised(tensor.Int8, weights...)),
		ir.Scalar(tensor.Uint8, 3), ir.Scalar(tensor.Int8, 0))
}

// An input of few channels reaches the operator with any strides, and without padding nothing else makes it be copied.
func TestIntegerConvolutionsOfMirroredImages(t *testing.T) {
	check := func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		for _, channels := range []int{1, 3, 4} {
			for axis := range 4 {
				x := s.Map(ir.Not, s.InputOf(s.RandomQuantised(tensor.Uint8, 2, 5, 6, channels)))
				x = s.Add(ops.Slice{}, x, ir.Ints(-1), ir.Ints(-9), ir.Ints(axis), ir.Ints(-1))
				s.Out(integerConv(s, ops.Conv{Groups: 1}, x, 5, 3, 2, channels),
					integerConv(s, ops.Conv{Groups: channels}, x, channels, 3, 2, 1))
			}
		}
		s.Check(t, 0, on)
	}
	eachSet(t, check)
	eachOf(t, true, check)
}

func TestIntegerPaddingThatOverflowsIsRefused(t *testing.T) {
	const far = 1<<22 - 1 // the padded input has 2⁶⁸ elements
	s := suite.NewTestGraph(1)
	window := ops.Window{Size: []int{1, 1, 1}, Strides: slices.Repeat([]int{far},
		3), Pads: []int{far, far, far, 0, 0, 0}}
	s.Out(integerConv(s, ops.Conv{Window: window, Groups: 1},
		s.InputOf(s.RandomQuantised(tensor.Uint8, 1, 1, 1, 1, 4)), 4,
		1, 1, 1, 4))
	if _, err := s.Compile(t).Run(t.Context(), s.Inputs); !strings.Contains(fmt.Sprint(err), "too large to address") {
		t.Errorf("got %v", err)
	}
}

// A scale whose length only a run decides may turn out to be one for all, and then its axis means nothing.
func TestScalesOfUnknownLength(t *testing.T) {
	for _, grain := range []ir.Granularity{{Axis: 0}, {Axis: 1}, {Axis: 1, BlockSize: 2}, {Axis: -5}} {
		t.Run(fmt.Sprint(grain), func(t *testing.T) {
			s := suite.NewTestGraph(1)
			s.Unranked = true
			x := s.Add(ir.Dequantise{Granularity: grain}, s.InputOf(s.RandomQuantised(tensor.Uint8, 4, 6)),
				s.InputOf(tensor.Of([]float32{0.5})), nil)
			s.Out(x, s.Add(ops.Transpose{Perm: []int{1, 0}}, x), s.Add(ops.Gather{}, x, ir.Ints(2, 3)))
			s.Check(t, 0)
		})
	}
}

func TestChainsOfBytes(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, typ := range []tensor.Type{tensor.Uint8, tensor.Int8} {
			s := suite.NewTestGraph(1)
			s.AllowOffByOne = true
			scale := func(v float64) *ir.Value { return ir.Scalar(tensor.Float32, v) }
			in := func(step float64, shape ...int) *ir.Value {
				return s.Add(ir.Dequantise{}, s.InputOf(s.RandomQuantised(typ, shape...)), scale(step), ir.Scalar(typ, 119))
			}
			out := func(y *ir.Value) { s.Out(s.Add(ir.Quantise{To: typ}, y, scale(0.0271), ir.Scalar(typ, 101))) }

			out(s.Map(ir.Tanh, in(0.013, 3, 211)))
			out(s.Map(ir.Max, s.Map(ir.Add, in(0.0171, 5, 7, 67), in(0.0113, 5, 7, 67)), scale(0)))
			out(s.Map(ir.Mul, in(0.0171, 5, 7, 67), in(0.0113, 5, 7, 67)))
			steps, err := s.Check(t, 0, on).Profile(t.Context(), s.Inputs)
			if err != nil {
				t.Fatal(err)
			}
			var kernels []string
			for _, step := range steps {
				kernels = append(kernels, step.Kernel)
			}
			if want := []string{"int8 table", "int8 elementwise", "int8 elementwise"}; !slices.Equal(kernels, want) {
				t.Errorf("%v ran on %q, want %q", typ, kernels, want)
			}
		}
	})
}

// Without AMX, the Go version of its instructions still tests the packing, the copies of windows, and the indexing.
func TestIntegerProductsOnAMX(t *testing.T) {
	limits := &quantised.AMXLimits
	usual := *limits
	defer func() { *limits = usual }()
	limits.Rows, limits.Depth, limits.Columns = 0, 1, 1

	eachWith(t, isa.AMX, testIntegerProductsOnAMX)
}

func testIntegerProductsOnAMX(t *testing.T, on anylane.Option) {
	for seed := range uint64(150) {
		s := suite.NewTestGraph(seed)
		s.DynamicShapes = seed%2 == 0
		s.MakeRandomQuantisedGraph(1+int(seed%11), rand.New(rand.NewPCG(seed, 3)).IntN)
		s.Check(t, 0, on, anylane.Threads(1+int(seed%3)))
	}

	// These have several blocks, chunks and depth steps.
	s := suite.NewTestGraph(1)
	in := func(shape ...int) *ir.Value {
		return s.Map(ir.Not, s.InputOf(s.RandomQuantised(tensor.Uint8, shape...)))
	}
	s.Out(integerConv(s, ops.Conv{Groups: 1, Window: ops.Window{Pads: []int{1, 1, 1, 1}}}, in(2, 13, 11, 17), 35, 3, 3, 17))
	for _, depth := range []int{67, 128} {
		weights, zeroPoints := ir.Const(s.RandomQuantised(tensor.Int8, depth, 163)), ir.Const(s.RandomQuantised(tensor.Int8, 163))
		product := ops.IntegerProduct{Op: ops.MatMul{}}
		s.Out(s.Add(product, in(251, depth), weights, ir.Scalar(tensor.Uint8, 3), zeroPoints))
		scaled := s.Add(product, in(251, depth), weights, ir.Scalar(tensor.Uint8, 5), zeroPoints, ir.Scalar(tensor.Float32, 0.25))
		s.Out(s.Map(ir.Abs, scaled))
	}
	if kernels := checkOptimised(t, s, 0, on); !slices.Contains(kernels, "int8 conv amx") || slices.Contains(kernels, "int8 gemm") {
		t.Errorf("the kernels are %v", kernels)
	}
}
