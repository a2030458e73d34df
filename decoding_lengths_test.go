package anylane_test

import (
	"maps"
	"math"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

// compareStreamWithRuns decodes with a stream and with Model.Run. The body gets the new row, the past and the cache.
func compareStreamWithRuns(t *testing.T, tolerance float64, body func(s decoderGraph, x, past, cache *ir.Value) []*ir.Value, options ...anylane.Option) {
	const f = tensor.Float32
	s := newDecoderGraph()
	x, past := s.input("x", f, []int{1, 2, 1, 8}), s.input("past", f, []int{1, 2, varies, 8})
	cache := s.Add(ops.Concat{Axis: 2}, past, x)
	s.Out(cache)
	s.Out(body(s, x, past, cache)...)
	model := s.Compile(t, options...)
	stream, _ := model.NewStream(map[string]string{"out0": "past"})
	plain := s.RandomTensor(f, 1, 2, 2, 8)
	in := anylane.Tensors{"past": plain}
	for length := 2; length < 40; length++ {
		in["x"] = s.RandomTensor(f, 1, 2, 1, 8)
		got, err := stream.Run(t.Context(), in)
		if err != nil {
			t.Fatal(length, err)
		}
		in["past"] = plain
		want, err := model.Run(t.Context(), in)
		if err != nil {
			t.Fatal(length, err)
		}
		for name := range maps.Keys(got) {
			if err := suite.Compare(got[name], want[name], tolerance); err != nil {
				t.Fatalf("%s after %d tokens: %v", name, length, err)
			}
		}
		plain = want["out0"]
		clear(in)
	}
}

func TestAGenericPlanIsRightAtEveryLength(t *testing.T) {
	type values = []*ir.Value
	zero := ir.Scalar(tensor.Float32, 0)
	positions := func(s decoderGraph, from, to *ir.Value) *ir.Value { return s.Add(ops.Range{}, from, to, ir.Ints(1)) }
	last := func(s decoderGraph, x *ir.Value) *ir.Value {
		return s.Add(ops.Slice{}, x, ir.Ints(-1), ir.Ints[int64](math.MaxInt64), ir.Ints(0))
	}
	for name, body := range map[string]func(s decoderGraph, x, past, cache *ir.Value) values{
		// (position % 16).bool(), with positions [1, tokens]
		"cast of a remainder": func(s decoderGraph, x, past, cache *ir.Value) values {
			at := s.Add(ops.Unsqueeze{}, positions(s, s.dim(past, 2), s.dim(cache, 2)), ir.Ints(0))
			return values{s.Map(ir.Where, s.Cast(s.Map(ir.Mod, at, ir.Ints(16)), tensor.Bool), s.attend(x, cache, cache, nil), zero)}
		},
		// (arange(total) % 16 == 0)[-1:]
		"end of a growing pattern": func(s decoderGraph, x, past, cache *ir.Value) values {
			isFirst := s.Map(ir.Equal, s.Map(ir.Mod, positions(s, ir.Ints(0), s.dim(cache, 2)), ir.Ints(16)), ir.Ints(0))
			return values{s.Map(ir.Where, last(s, isFirst), zero, s.attend(x, cache, cache, nil))}
		},
		// Queries at 10 to 19 may not see the first key.
		"mask for some queries": func(s decoderGraph, x, past, cache *ir.Value) values {
			at := s.Add(ops.Unsqueeze{}, positions(s, s.dim(past, 2), s.dim(cache, 2)), ir.Ints(1))
			hidden := s.Map(ir.And, s.Map(ir.Less, positions(s, ir.Ints(0), s.dim(cache, 2)), ir.Ints(1)), s.Map(ir.LessEqual, ir.Ints(10), at))
			hidden = s.Map(ir.And, hidden, s.Map(ir.Less, at, ir.Ints(20)))
			return values{s.attend(x, cache, cache, s.Map(ir.Where, hidden, ir.Scalar(tensor.Float32, -1e9), zero))}
		},
		// The first query of each block of 16 sees only itself.
		"mask by the query's place in a block": func(s decoderGraph, x, past, cache *ir.Value) values {
			at := s.Add(ops.Unsqueeze{}, positions(s, s.dim(past, 2), s.dim(cache, 2)), ir.Ints(1))
			hidden := s.Map(ir.And, s.Map(ir.Less, positions(s, ir.Ints(0), s.dim(cache, 2)), at), s.Map(ir.Equal, s.Map(ir.Mod, at, ir.Ints(16)), ir.Ints(0)))
			return values{s.attend(x, cache, cache, s.Map(ir.Where, hidden, ir.Scalar(tensor.Float32, -1e9), zero))}
		},
		"cast of a difference": func(s decoderGraph, x, past, cache *ir.Value) values {
			return values{s.Map(ir.Where, s.Cast(s.Map(ir.Sub, s.dim(past, 2), ir.Ints(20)), tensor.Bool), s.attend(x, cache, cache, nil), zero)}
		},
	} {
		t.Run(name, func(t *testing.T) { compareStreamWithRuns(t, 1e-5, body) })
	}
}

func TestOtherReadersOfACache(t *testing.T) {
	type values = []*ir.Value
	for name, body := range map[string]func(s decoderGraph, x, past, cache *ir.Value) values{
		"repeat": func(s decoderGraph, x, past, cache *ir.Value) values {
			return values{cache, s.attend(x, cache, cache, nil)}
		},
		"past": func(s decoderGraph, x, past, cache *ir.Value) values { return values{past, s.Map(ir.Tanh, past)} },
		"second": func(s decoderGraph, x, past, cache *ir.Value) values {
			return values{s.Add(ops.Concat{Axis: 2}, past, s.Map(ir.Neg, x))}
		},
		"moves": func(s decoderGraph, x, past, cache *ir.Value) values {
			return values{s.Add(ops.Concat{Axis: 3}, cache, cache), s.Add(ops.Transpose{Perm: []int{0, 3, 2, 1}}, cache),
				s.Add(ops.Reshape{}, cache, ir.Ints(-1)), s.Add(ops.Pad{}, cache, ir.Ints(0, 0, 1, 0, 0, 0, 1, 0)),
				s.Add(ops.Gather{Axis: 2}, cache, ir.Ints(1)), s.Add(ops.Slice{}, cache, ir.Ints(-2), ir.Ints(9999), ir.Ints(2))}
		},
		"length": func(s decoderGraph, x, past, cache *ir.Value) values {
			return values{s.Map(ir.Div, s.attend(x, cache, cache, nil), s.Cast(s.dim(cache, 2), tensor.Float32))}
		},
	} {
		t.Run(name, func(t *testing.T) { compareStreamWithRuns(t, 1e-5, body) })
		t.Run(name+" mixed", func(t *testing.T) { compareStreamWithRuns(t, 5e-3, body, anylane.Precision(anylane.Mixed)) })
	}
}

func TestRewindOfAFixedCache(t *testing.T) {
	s := newDecoderGraph()
	past := s.input("past", tensor.Float32, []int{1, 1, 16, 4}, 1, 1, 16, 4)
	start := s.input("start", tensor.Int64, []int{1})
	s.Inputs["start"] = tensor.Of([]int64{3}, 1)
	s.Out(s.Add(ops.CacheWrite{}, past, s.In(1, 1, 1, 4), start, s.Map(ir.Add, start, ir.Ints(1)), ir.Ints(16)))
	stream, _ := s.Compile(t).NewStream(map[string]string{"out0": "past"})
	if _, err := stream.Run(t.Context(), s.Inputs); err != nil {
		t.Fatal(err)
	}
	delete(s.Inputs, "past")
	if stream.Rewind(3) == nil {
		t.Error("a cache of fixed length was rewound")
	}
	if _, err := stream.Run(t.Context(), s.Inputs); err != nil {
		t.Error(err)
	}
}

// A history [1, C, T, F] whose Concat is an output, but of which only the end is carried.
func TestRewindOfAWindow(t *testing.T) {
	s := newDecoderGraph()
	all := s.Add(ops.Concat{Axis: 2}, s.input("past", tensor.Float32, []int{1, 1, varies, 1}, 1, 1, 0, 1), s.input("x", tensor.Float32, []int{1, 1, varies, 1}))
	s.Out(all, s.Add(ops.Slice{}, all, ir.Ints(-3), ir.Ints(9999), ir.Ints(2)))
	s.Inputs["x"] = tensor.Of([]float32{0, 1, 2, 3, 4}, 1, 1, 5, 1)
	stream, _ := s.Compile(t).NewStream(map[string]string{"out1": "past"})
	if _, err := stream.Run(t.Context(), s.Inputs); err != nil {
		t.Fatal(err)
	}
	if stream.Rewind(2) == nil {
		got, _ := stream.Carried(t.Context(), "past")
		t.Errorf("rewound to %v, want an error", ir.ToFloat64(got))
	}
}
