package cpu_test

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

func eachSetAndExtension(t *testing.T, test func(t *testing.T, on anylane.Option)) {
	eachSet(t, test)
	eachOf(t, true, test)
}

func withWeights(x *ir.Value, weights []*ir.Value) []*ir.Value {
	return append([]*ir.Value{x}, weights...)
}

// roundedToInt8 returns what activations stand for once each block of them has been quantised.
func roundedToInt8(x *tensor.Tensor, op ops.BlockQuantisedMatMul) *tensor.Tensor {
	rounded := x.Clone()
	for row := range slices.Chunk(ir.Elements[float32](rounded), op.Depth) {
		for block := range slices.Chunk(row, op.BlockSize) {
			largest := max(slices.Max(block), -slices.Min(block))
			for i, v := range block {
				block[i] = float32(math.RoundToEven(float64(v*(127/largest)))) * largest / 127
			}
		}
	}
	return rounded
}

// The sizes give several blocks of rows and several chunks of columns.
func TestInt8ActivationsAreRoundedByBlocks(t *testing.T) {
	eachSetAndExtension(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		exact := ops.BlockQuantisedMatMul{Bits: 4, Depth: 1000, BlockSize: 32}
		op := exact
		op.Int8Activations = true
		for _, c := range []struct{ rows, columns int }{{101, 37}, {7, 301}} {
			x, weights := s.RandomTensor(tensor.Float32, c.rows, op.Depth), s.BlockWeights(op, c.columns, suite.BlockForm{})
			s.Out(s.Add(op, withWeights(s.InputOf(x), weights)...),
				s.Add(exact, withWeights(s.InputOf(roundedToInt8(x, op)), weights)...))
		}

		results := s.Results(t, on, anylane.Threads(1))
		for pair := range slices.Chunk(results, 2) {
			if err := suite.Compare(tensor.Of(pair[0], len(pair[0])), tensor.Of(pair[1], len(pair[1])), 1e-5); err != nil {
				t.Error(err)
			}
		}
		if !slices.EqualFunc(results, s.Results(t, on, anylane.Threads(5)), slices.Equal) {
			t.Error("the results depend on the number of threads")
		}
	})
}

func TestZeroPointsThatAreNoWeightsKeepFloatActivations(t *testing.T) {
	for _, zeroPoint := range []float32{7.5, -1, 16} {
		s := suite.NewTestGraph(1)
		op := ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32, Int8Activations: true}
		weights := s.BlockWeights(op, 5, suite.BlockForm{})
		ir.Elements[float32](weights[2].Const)[3] = zeroPoint
		s.Out(s.Add(op, withWeights(s.In(3, op.Depth), weights)...))
		s.Check(t, 1e-5)
	}
}

func TestBlockQuantisedRunsDoNotAllocate(t *testing.T) {
	s := suite.NewTestGraph(1)
	op := ops.BlockQuantisedMatMul{Bits: 4, Depth: 64, BlockSize: 32, Int8Activations: true}
	weights := s.BlockWeights(op, 37, suite.BlockForm{HalfScales: true})
	x := s.Add(ops.BlockQuantisedGather{Table: op}, withWeights(s.InputOf(tensor.Of([]int64{3, 1, 4}, 3)), weights)...)
	s.Out(s.Add(op, withWeights(x, weights)...))

	model, out := s.Compile(t), anylane.Tensors{}
	run := func() {
		if err := model.RunInto(t.Context(), s.Inputs, out); err != nil {
			t.Fatal(err)
		}
	}
	if count := testenv.WarmAllocations(run); count != 0 {
		t.Errorf("a run makes %v allocations", count)
	}
}

// decoderProducts has the products of a language model of Qwen2.5-0.5B's sizes, with the epilogues that they have there. Only
// the last token gets logits.
func decoderProducts(tokens int, int8Activations bool, form suite.BlockForm) *suite.TestGraph {
	const layers, hidden, qkv, feedForward, vocabulary = 24, 896, 1152, 4864, 151936
	s := suite.NewTestGraph(1)
	made := map[[2]int][]*ir.Value{}
	multiply := func(x *ir.Value, columns int) *ir.Value {
		op := ops.BlockQuantisedMatMul{Bits: 4, Depth: x.Dim(-1), BlockSize: 32, Int8Activations: int8Activations}
		size := [2]int{op.Depth, columns}
		if made[size] == nil {
			made[size] = s.BlockWeights(op, columns, form)
		}
		weights := slices.Clone(made[size])
		weights[0] = ir.Const(tensor.OfBytes(tensor.Uint8, weights[0].Const.Bytes(), weights[0].Shape...)) // to be packed anew
		return s.Add(op, withWeights(x, weights)...)
	}
	first := func(x *ir.Value, axis, count int) *ir.Value {
		return s.Add(ops.Slice{}, x, ir.Ints(0), ir.Ints(count), ir.Ints(axis), ir.Ints(1))
	}
	addBounded := func(x, y *ir.Value) *ir.Value { // the clamp stands in for the norms, which keep the values finite
		return s.Map(ir.Clamp, s.Map(ir.Add, x, y), ir.Scalar(tensor.Float32, -1), ir.Scalar(tensor.Float32, 1))
	}

	x := s.In(tokens, hidden)
	for range layers {
		x = addBounded(x, multiply(first(multiply(x, qkv), 1, hidden), hidden))
		gated := s.Map(ir.Mul, s.Map(ir.Silu, multiply(x, feedForward)), multiply(x, feedForward))
		x = addBounded(x, multiply(gated, hidden))
	}
	s.Out(multiply(first(x, 0, 1), vocabulary))
	return s
}

// BenchmarkDecoderProducts decodes a token and reads a prompt, on as many threads as -cpu says.
func BenchmarkDecoderProducts(b *testing.B) {
	for _, c := range []struct {
		name            string
		int8Activations bool
		form            suite.BlockForm
	}{
		{"float32", false, suite.BlockForm{}},
		{"int8", true, suite.BlockForm{}},
		{"int8-half-scales", true, suite.BlockForm{HalfScales: true}},
		{"int8-zero-points", true, suite.BlockForm{HalfScales: true, Asymmetric: true}},
	} {
		for _, tokens := range []int{1, 256} {
			b.Run(fmt.Sprint(c.name, "/", tokens), func(b *testing.B) {
				s := decoderProducts(tokens, c.int8Activations, c.form)
				model, out := s.Compile(b, anylane.Threads(runtime.GOMAXPROCS(0))), anylane.Tensors{}
				run := func() {
					if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
						b.Fatal(err)
					}
				}
				run()
				for b.Loop() {
					run()
				}
				b.ReportMetric(float64(tokens*b.N)/b.Elapsed().Seconds(), "tokens/s")
			})
		}
	}
}
