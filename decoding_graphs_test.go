package anylane_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

const varies = ir.Unknown

type decoderGraph struct{ *suite.TestGraph }

func newDecoderGraph() decoderGraph { return decoderGraph{suite.NewTestGraph(1)} }

// input declares a shape, and gives noise of another if there is one.
func (s decoderGraph) input(name string, typ tensor.Type, declared []int, actual ...int) *ir.Value {
	if actual != nil {
		s.Inputs[name] = s.RandomTensor(typ, actual...)
	}
	return bridge.BuilderOf(s.Public()).Input(name, ir.Info{Type: typ, Shape: declared})
}

func (s decoderGraph) dim(x *ir.Value, axes ...int) *ir.Value {
	return s.Add(ops.Gather{}, s.Add(ir.ShapeOf{}, x), ir.Ints(axes...))
}

func (s decoderGraph) attend(q, k, v, mask *ir.Value) *ir.Value {
	perm := ir.Iota(k.Rank())
	slices.Reverse(perm[len(perm)-2:])
	scores := s.Add(ops.MatMul{}, q, s.Add(ops.Transpose{Perm: perm}, k))
	if mask != nil {
		scores = s.Map(ir.Add, scores, mask)
	}
	return s.Add(ops.MatMul{}, s.Add(ops.Softmax{Axis: -1}, scores), v)
}

func TestAttentionOnACacheBroadcasts(t *testing.T) {
	const f = tensor.Float32
	open := []int{varies, 2, varies, 8}
	cached := func(s decoderGraph, batch int) (k, v *ir.Value) {
		k = s.Add(ops.Concat{Axis: 2}, s.input("pk", f, open, batch, 2, 5, 8), s.input("k", f, open, batch, 2, 1, 8))
		v = s.Add(ops.Concat{Axis: 2}, s.input("pv", f, open, batch, 2, 5, 8), s.input("v", f, open, batch, 2, 1, 8))
		return k, v
	}
	t.Run("one cache for a batch of queries", func(t *testing.T) {
		s := newDecoderGraph()
		k, v := cached(s, 1)
		s.Out(s.attend(s.input("q", f, open, 3, 2, 1, 8), k, v, nil), k, v)
		s.Check(t, 1e-5)
	})
	t.Run("learned queries for a batch of caches", func(t *testing.T) {
		s := newDecoderGraph()
		k, v := cached(s, 3)
		s.Out(s.attend(s.Weights(1, 2, 4, 8), k, v, nil), k, v)
		s.Check(t, 1e-5)
	})
	t.Run("a mask enlarges the batch", func(t *testing.T) {
		s := newDecoderGraph()
		k, v := cached(s, 1)
		mask := s.input("m", f, []int{varies, 1, 1, varies}, 3, 1, 1, 6)
		s.Out(s.attend(s.input("q", f, open, 1, 2, 1, 8), k, v, mask), k, v)
		s.Check(t, 1e-5)
	})
	repeat := func(s decoderGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Expand{}, s.Add(ops.Unsqueeze{}, x, ir.Ints(2)), ir.Ints(2, 1, 1))
	}
	t.Run("no cache, shared heads, one memory for all beams", func(t *testing.T) {
		s := newDecoderGraph()
		heads := func(x *ir.Value) *ir.Value { return s.Add(ops.Reshape{}, repeat(s, x), ir.Ints(0, 4, -1, 8)) }
		k, v := s.input("k", f, open, 1, 2, 5, 8), s.input("v", f, open, 1, 2, 5, 8)
		s.Out(s.attend(s.input("q", f, []int{varies, 4, varies, 8}, 3, 4, 1, 8), heads(k), heads(v), nil))
		s.Check(t, 1e-5)
	})
	t.Run("static, the group merges into the tokens", func(t *testing.T) {
		s := newDecoderGraph()
		tokens := func(x *ir.Value) *ir.Value { return s.Add(ops.Reshape{}, repeat(s, x), ir.Ints(1, 2, 10, 8)) }
		s.Out(s.attend(s.In(1, 2, 3, 8), tokens(s.In(1, 2, 5, 8)), tokens(s.In(1, 2, 5, 8)), nil))
		s.Check(t, 1e-5)
	})
	t.Run("static, keys of rank 5", func(t *testing.T) {
		s := newDecoderGraph()
		s.Out(s.attend(s.In(2, 2, 3, 8), repeat(s, s.In(2, 2, 5, 8)), repeat(s, s.In(2, 2, 5, 8)), nil))
		s.Check(t, 1e-5)
	})
}

func TestRunBytesBoundsTheCaches(t *testing.T) {
	const layers, limit = 60, 1 << 20
	s, carry := newDecoderGraph(), map[string]string{}
	open := []int{1, 8, varies, 64}
	rows := s.input("rows", tensor.Float32, open, 1, 8, 1, 64)
	for i := range layers {
		name := string(rune('A' + i))
		bridge.BuilderOf(s.Public()).Output("present"+name, s.Add(ops.Concat{Axis: 2}, s.input(name, tensor.Float32, open, 1, 8, 0, 64), rows))
		carry["present"+name] = name
	}
	stream, _ := s.Compile(t, anylane.Limit(anylane.Limits{RunBytes: limit})).NewStream(carry)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := stream.Run(t.Context(), s.Inputs)
	runtime.ReadMemStats(&after)
	if grown := after.TotalAlloc - before.TotalAlloc; err != nil || grown > 2*limit {
		t.Errorf("one token took %d bytes under a RunBytes of %d: %v", grown, limit, err)
	}
}

// An encoder-decoder has a second mask of ones, whose length is fixed.
func TestAnEncoderMaskPlansNothing(t *testing.T) {
	const f = tensor.Float32
	for _, encoderLength := range []int{2, 500} {
		s := newDecoderGraph()
		open := []int{1, 2, varies, 8}
		x := s.input("x", f, open)
		bias := s.Cast(s.Add(ops.Unsqueeze{}, s.input("encoder_mask", tensor.Int64, []int{1, varies}), ir.Ints(1, 2)), f)
		memory := s.input("memory", f, open)
		carry, first := map[string]string{}, anylane.Tensors{}
		for i := range 12 {
			name := string(rune('A' + i))
			k := s.Add(ops.Concat{Axis: 2}, s.input(name, f, open), x)
			bridge.BuilderOf(s.Public()).Output("present"+name, k)
			carry["present"+name], first[name] = name, s.RandomTensor(f, 1, 2, 3, 8)
			x = s.attend(s.attend(x, k, k, nil), memory, memory, bias)
		}
		s.Out(x)
		in := anylane.Tensors{"x": s.RandomTensor(f, 1, 2, 1, 8), "memory": s.RandomTensor(f, 1, 2, encoderLength, 8),
			"encoder_mask": tensor.Of(slices.Repeat([]int64{1}, encoderLength), 1, encoderLength)}
		for name, value := range in {
			first[name] = value
		}
		stream, _ := s.Compile(t, anylane.Threads(1)).NewStream(carry)
		out := anylane.Tensors{}
		if err := stream.RunInto(t.Context(), first, out); err != nil {
			t.Fatal(err)
		}
		allocations := testing.AllocsPerRun(100, func() {
			if err := stream.RunInto(t.Context(), in, out); err != nil {
				t.Fatal(err)
			}
		})
		if allocations > 0 {
			t.Errorf("encoder of %d: a token makes %v allocations", encoderLength, allocations)
		}
	}
}

func TestMixedKeepsTheRangeOfAHistory(t *testing.T) {
	s := newDecoderGraph()
	open := []int{1, 1, varies, 1}
	all := s.Add(ops.Concat{Axis: 2}, s.input("past", tensor.Float32, open, 1, 1, 0, 1), s.input("x", tensor.Float32, open))
	s.Out(all, s.Add(ops.Reduce{Kind: ops.ReduceMax}, all))
	s.Inputs["x"] = tensor.Of([]float32{1e5}, 1, 1, 1, 1)
	stream, _ := s.Compile(t, anylane.Precision(anylane.Mixed)).NewStream(map[string]string{"out0": "past"})
	out, err := stream.Run(t.Context(), s.Inputs)
	if err != nil || ir.ToFloat64(out["out1"])[0] != 1e5 {
		t.Errorf("got %v, %v; want 1e5", ir.ToFloat64(out["out1"]), err)
	}
}
