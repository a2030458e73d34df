package cpu_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// A cacheCase is causal attention of the last queries of one sequence, on a cache that has room for more.
type cacheCase struct {
	heads, shared, queries, length, size int
	window                               int
	cacheType                            tensor.Type
}

// cacheCases cross the parts of the decoding kernel, and the blocks of the one for prompts.
var cacheCases = map[string]cacheCase{
	"short token":       {heads: 6, shared: 2, queries: 1, length: 61, size: 64, cacheType: tensor.Float32},
	"token":             {heads: 14, shared: 2, queries: 1, length: 1301, size: 64, cacheType: tensor.Float16},
	"tokens, window":    {heads: 4, shared: 2, queries: 5, length: 643, size: 24, window: 255, cacheType: tensor.Float32},
	"prompt":            {heads: 2, shared: 1, queries: 101, length: 563, size: 16, cacheType: tensor.Float32},
	"prompt, window":    {heads: 2, shared: 2, queries: 67, length: 701, size: 10, window: 530, cacheType: tensor.Float16},
	"prompt, no length": {heads: 2, shared: 1, queries: 50, length: 0, size: 8, cacheType: tensor.Float32},
}

// scaled is the chain that multiplies the scores by its one further input.
var scaled = ir.Chain{Links: []ir.Link{{Map: ir.Map{Func: ir.Mul}, Args: []int{0, 1}}}}

// scaledAndMasked has a scale and a mask as its further inputs.
var scaledAndMasked = ir.Chain{Links: []ir.Link{scaled.Links[0], {Map: ir.Map{Func: ir.Add}, Args: []int{3, 2}}}}

func transposed(s *suite.TestGraph, keys *ir.Value) *ir.Value {
	return s.Add(ops.Transpose{Perm: []int{0, 1, 3, 2}}, keys)
}

// cache returns keys or values, with NaN in the rows that no query sees. The others do not depend on the capacity.
func (c cacheCase) cache(s *suite.TestGraph, capacity int) *tensor.Tensor {
	first := 0
	if c.window > 0 {
		first = max(c.length-c.queries+1-c.window, 0)
	}
	values := slices.Repeat([]float64{math.NaN()}, c.shared*capacity*c.size)
	for head := range c.shared {
		for i := first * c.size; i < c.length*c.size; i++ {
			values[head*capacity*c.size+i] = s.Random.NormFloat64()
		}
	}
	cache := tensor.New(c.cacheType, 1, c.shared, capacity, c.size)
	ir.StoreFloats(cache, values)
	return cache
}

func (c cacheCase) attend(s *suite.TestGraph, queries *ir.Value, keys, values *tensor.Tensor) *ir.Value {
	number64 := func(n int) *ir.Value { return s.InputOf(tensor.Of([]int64{int64(n)}, 1)) }
	op := ops.Attention{Scores: scaled, Grouped: true, Causal: true, Window: c.window}
	return s.Add(op, queries, transposed(s, s.InputOf(keys)), s.InputOf(values), number64(c.length-c.queries), number64(c.length),
		nil, number(1/math.Sqrt(float64(c.size))))
}

func (c cacheCase) graph(capacity int) *suite.TestGraph {
	s := suite.NewTestGraph(1)
	s.Out(c.attend(s, s.In(1, c.heads, c.queries, c.size), c.cache(s, capacity), c.cache(s, capacity)))
	return s
}

func TestAttentionDependsOnNeitherCapacityNorThreads(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for name, c := range cacheCases {
			tight := c.graph(max(c.length, 1))
			tight.Check(t, 1e-5, on)
			want := tight.Results(t, on, anylane.Threads(1))[0]
			for threads, spare := range map[int]int{1: 1, 3: 700, 16: 2048 - c.length} {
				if got := c.graph(c.length+spare).Results(t, on, anylane.Threads(threads))[0]; !slices.Equal(got, want) {
					t.Errorf("%s: the result changes with %d spare rows and %d threads", name, spare, threads)
				}
			}
		}
	})
}

func TestAttentionDoesNotAllocate(t *testing.T) {
	for name, c := range cacheCases {
		s := c.graph(c.length + 9)
		model, out, ctx := s.Compile(t), anylane.Tensors{}, t.Context()
		if n := testenv.WarmAllocations(func() { _ = model.RunInto(ctx, s.Inputs, out) }); n != 0 {
			t.Errorf("%s: %v allocations", name, n)
		}
	}
}

func TestALaterTokenCannotSpoilAnEarlierOne(t *testing.T) {
	eachSet(t, func(t *testing.T, on anylane.Option) {
		for _, queries := range []int{4, 61} {
			c := cacheCase{heads: 4, shared: 2, queries: queries, length: 131, size: 16, cacheType: tensor.Float32}
			s := suite.NewTestGraph(1)
			keys, values := c.cache(s, c.length), c.cache(s, c.length)
			ir.Elements[float32](keys)[(c.length-1)*c.size] = float32(math.NaN())
			ir.Elements[float32](values)[(c.length-2)*c.size+5] = float32(math.NaN())
			ir.Elements[float32](values)[(2*c.length-3)*c.size+7] = float32(math.Inf(1))
			s.Out(c.attend(s, s.In(1, c.heads, c.queries, c.size), keys, values))
			s.Check(t, 1e-5, on)
		}
	})
}

// hidingMask returns a causal mask on a sequence that is padded on the left. Its first query sees no key, and its second has
// a NaN among those that are hidden.
func hidingMask(queries, keys int, hidden float32) *tensor.Tensor {
	mask := make([]float32, queries*keys)
	for i := range mask {
		if query, key := i/keys, i%keys; query == 0 || key < 150 || key > keys-queries+query-20 {
			mask[i] = hidden
		}
	}
	mask[2*keys-3] = float32(math.NaN())
	return tensor.Of(mask, queries, keys)
}

func TestMasksThatHideKeys(t *testing.T) {
	const keys, size = 709, 16
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		k, v := transposed(s, s.In(1, 1, keys, size)), s.In(1, 1, keys, size)
		for _, queries := range []int{3, 99} {
			q := s.In(1, 2, queries, size)
			for _, hidden := range []float32{-math.MaxFloat32, float32(math.Inf(-1))} {
				mask := s.InputOf(hidingMask(queries, keys, hidden))
				for _, op := range []ops.Attention{{}, {ZeroNaN: true}, {Grouped: true}} {
					op.Scores = scaledAndMasked
					s.Out(s.Add(op, q, k, v, nil, nil, nil, number(0.25), mask))
				}
				op := ops.Attention{Scores: scaledAndMasked, Grouped: true, ZeroNaN: true}
				s.Out(s.Add(op, q, k, v, nil, nil, s.Weights(2), number(-0.25), mask))
			}
		}
		s.Check(t, 1e-5, on)
	})
}

func TestGroupedAttentionTakesAnyStrides(t *testing.T) {
	const keys, size = 139, 16
	eachSet(t, func(t *testing.T, on anylane.Option) {
		s := suite.NewTestGraph(1)
		backwards := func(x *ir.Value, axis int64) *ir.Value {
			return s.Add(ops.Slice{}, x, ir.Ints[int64](-1), ir.Ints[int64](math.MinInt32), ir.Ints(axis), ir.Ints[int64](-1))
		}
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float16} {
			columns := s.InputOf(s.RandomTensor(typ, 1, 2, size, keys))
			rows := s.InputOf(s.RandomTensor(typ, 1, 2, keys, size))
			for _, queries := range []int{2, 17} {
				q, op := s.In(1, 4, queries, size), ops.Attention{Scores: scaledAndMasked, Grouped: true}
				perQuery := s.Add(ops.Expand{}, s.In(queries, 1), ir.Ints(queries, keys))
				s.Out(s.Add(op, q, columns, transposed(s, columns), nil, nil, nil, number(0.25), perQuery),
					s.Add(op, q, transposed(s, backwards(rows, 2)), backwards(rows, 3), nil, nil, nil, number(0.25),
						backwards(s.In(queries, keys), 0)))
			}
		}
		s.Check(t, 1e-5, on)
	})
}

func TestAPositionOutsideTheRotaryTablesFailsTheRun(t *testing.T) {
	for _, position := range []int64{-1, 7, math.MaxInt64} {
		s := suite.NewTestGraph(1)
		s.Out(s.Add(ops.Rotary{}, s.In(1, 2, 2, 8), s.Weights(7, 4), s.Weights(7, 4), s.InputOf(tensor.Of([]int64{6, position}, 1, 2))))
		if _, err := s.Compile(t).Run(t.Context(), s.Inputs); !errors.Is(err, ops.ErrRotaryPosition) {
			t.Errorf("position %d gives %v", position, err)
		}
	}
}

// benchmarkLayers reports the time of each of a graph's layers, at several counts of threads.
func benchmarkLayers(b *testing.B, s *suite.TestGraph, layers int) {
	for _, threads := range []int{1, 4, 16} {
		b.Run(fmt.Sprint(threads, " threads"), func(b *testing.B) {
			model, out := s.Compile(b, anylane.Threads(threads)), anylane.Tensors{}
			run := func() {
				if err := model.RunInto(b.Context(), s.Inputs, out); err != nil {
					b.Fatal(err)
				}
			}
			run()
			for b.Loop() {
				run()
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*layers), "µs/layer")
		})
	}
}

// BenchmarkGroupedAttention has the heads of Qwen2.5-0.5B. A token goes through all its layers, whose caches do not fit in L2.
func BenchmarkGroupedAttention(b *testing.B) {
	for _, size := range [][2]int{{1, 64}, {1, 512}, {1, 2048}, {16, 2048}, {17, 2048}, {256, 256}, {2048, 2048}} {
		for _, typ := range []tensor.Type{tensor.Float32, tensor.Float16} {
			c := cacheCase{heads: 14, shared: 2, queries: size[0], length: size[1], size: 64, cacheType: typ}
			b.Run(fmt.Sprintf("%d by %d, %v", c.queries, c.length, typ), func(b *testing.B) {
				s, layers := suite.NewTestGraph(1), max(24/c.queries, 1)
				x, keys, values := s.In(1, c.heads, c.queries, c.size), c.cache(s, 2048), c.cache(s, 2048)
				for range layers {
					x = c.attend(s, x, keys.Clone(), values.Clone())
				}
				s.Out(x)
				benchmarkLayers(b, s, layers)
			})
		}
	}
}

// BenchmarkAttention has the sizes of one layer of some models whose heads are not grouped.
func BenchmarkAttention(b *testing.B) {
	for _, c := range []struct {
		name                       string
		heads, queries, keys, size int
	}{
		{"MiniLM", 12, 16, 16, 32}, {"BERT", 12, 128, 128, 64}, {"ViT", 12, 197, 197, 64}, {"Swin", 192, 49, 49, 32},
		{"Whisper's encoder", 6, 1500, 1500, 64}, {"Whisper's decoder", 6, 1, 1500, 64},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := suite.NewTestGraph(1)
			q, k, v := s.In(1, c.heads, c.queries, c.size), s.In(1, c.heads, c.keys, c.size), s.In(1, c.heads, c.keys, c.size)
			s.Out(s.Add(ops.Attention{Scores: scaledAndMasked}, q, transposed(s, k), v, nil, nil, nil, number(0.125), s.In(c.keys)))
			benchmarkLayers(b, s, 1)
		})
	}
}
