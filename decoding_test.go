package anylane_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestDecodingStreams(t *testing.T) {
	t.Run("f32", func(t *testing.T) { suite.Decoding(t, nil, 1e-5) })
	t.Run("mixed", func(t *testing.T) { suite.Decoding(t, nil, 3e-3, anylane.Precision(anylane.Mixed)) })
}

// promptedStream returns a stream of a decoder that has read so many tokens.
func promptedStream(t *testing.T, d *suite.Decoder, tokens int, options ...anylane.Option) *anylane.Stream {
	t.Helper()
	stream, err := d.Compile(t, options...).NewStream(suite.DecoderCarry)
	if err == nil {
		_, err = stream.Run(t.Context(), d.EmptyPast(d.Step(0, tokens, false)))
	}
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func TestATokenAllocatesNothing(t *testing.T) {
	for _, name := range []string{"exported", "exported, float16", "counts"} {
		for _, precision := range []anylane.PrecisionMode{anylane.F32, anylane.Mixed} {
			const prompt, tokens = 400, 300
			d := suite.NewDecoder(suite.DecoderForms[name])
			stream := promptedStream(t, d, prompt, anylane.Precision(precision))
			var steps []anylane.Tensors
			for i := range tokens + 1 {
				steps = append(steps, d.Step(prompt+i, 1, false))
			}

			out := anylane.Tensors{}
			allocations := testing.AllocsPerRun(tokens, func() {
				if err := stream.RunInto(t.Context(), steps[0], out); err != nil {
					t.Fatal(err)
				}
				steps = steps[1:]
			})
			if allocations != 0 {
				t.Errorf("%s at %v: a token makes %v allocations", name, precision, allocations)
			}
		}
	}
}

func TestACacheGrowsInPlaceUnderAnyMask(t *testing.T) {
	const prompt, tokens = 600, 20
	d := suite.NewDecoder(suite.DecoderForms["exported"])
	bytesPerToken := func(isPadded, copies bool) float64 {
		stream := promptedStream(t, d, prompt)
		var total uint64
		for i := range tokens {
			in := d.Step(prompt+i, 1, isPadded)
			if copies {
				fork, _ := stream.Fork(t.Context())
				defer fork.Close()
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			if _, err := stream.Run(t.Context(), in); err != nil {
				t.Fatal(err)
			}
			runtime.ReadMemStats(&after)
			total += after.TotalAlloc - before.TotalAlloc
		}
		return float64(total) / tokens
	}

	const cacheBytes = 2 * 2 * 2 * prompt * 8 * 4
	if inPlace, copied := bytesPerToken(true, false), bytesPerToken(true, true); copied-inPlace < cacheBytes {
		t.Errorf("a token allocates %.0f bytes, and %.0f if it must copy a cache of %d", inPlace, copied, cacheBytes)
	}
}

func TestEveryPlanOfATokenGivesTheSameBits(t *testing.T) {
	d := suite.NewDecoder(suite.DecoderForms["exported"])
	stream := promptedStream(t, d, 300)
	for length := 300; length < 305; length++ {
		in := d.Step(length, 1, false)
		fork, err := stream.Fork(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		copied, err := fork.Run(t.Context(), in) // which leaves the stream its buffer
		if err != nil {
			t.Fatal(err)
		}
		inPlace, err := stream.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(copied["y"].Bytes(), inPlace["y"].Bytes()) {
			t.Fatalf("the results differ at a length of %d", length)
		}
	}
}

func TestMixedHoldsACacheInHalves(t *testing.T) {
	stream := promptedStream(t, suite.NewDecoder(suite.DecoderForms["exported"]), 20, anylane.Precision(anylane.Mixed))
	values, err := stream.Carried(t.Context(), "past.value")
	if err != nil {
		t.Fatal(err)
	}
	halves := tensor.New(tensor.Float16, values.Shape()...)
	ir.StoreFloats(halves, ir.ToFloat64(values))
	if values.Type() != tensor.Float32 || !slices.Equal(ir.ToFloat64(halves), ir.ToFloat64(values)) {
		t.Errorf("%v is not float32 that has been rounded to halves", values)
	}
}

func TestForkedStreamsRunOnManyGoroutines(t *testing.T) {
	const prompt, tokens = 30, 8
	d := suite.NewDecoder(suite.DecoderForms["exported"])
	stream := promptedStream(t, d, prompt)
	var steps []anylane.Tensors
	for i := range tokens {
		steps = append(steps, d.Step(prompt+i, 1, false))
	}

	streams := []*anylane.Stream{stream}
	for range 5 {
		fork, err := stream.Fork(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		streams = append(streams, fork)
	}
	results := make([]anylane.Tensors, len(streams))
	var group sync.WaitGroup
	for i, s := range streams {
		group.Go(func() {
			for _, in := range steps {
				var err error
				if results[i], err = s.Run(t.Context(), in); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	for i, out := range results {
		if !slices.Equal(out["y"].Bytes(), results[0]["y"].Bytes()) {
			t.Errorf("stream %d has another result", i)
		}
	}
}

// mergedDecoder is like optimum's Whisper. Its first branch makes the values of cross-attention, and the second gives a
// placeholder for them. Both add the new rows to a cache, and sum both caches.
func mergedDecoder(t *testing.T) *anylane.Model {
	cache := ir.Info{Type: tensor.Float32, Shape: ir.Shape{ir.Unknown, 1, ir.Unknown, 1}}
	branch := func(hasPast bool) *ir.Graph {
		var b ir.Builder
		rows, self, cross := b.Input("rows", cache), b.Input("self", cache), b.Input("cross", cache)
		crossOut := ir.Const(tensor.New(tensor.Float32, 0, 1, 1, 1))
		if hasPast {
			self = b.Add(ops.Concat{Axis: 2}, self, rows)
		} else {
			self, cross = b.Map(ir.Abs, rows), b.Map(ir.Mul, rows, ir.Scalar(tensor.Float32, 100))
			crossOut = cross
		}
		sum := func(x *ir.Value) *ir.Value { return b.Add(ops.Reduce{Kind: ops.ReduceSum}, x) }
		b.Graph.Outputs = []*ir.Value{b.Map(ir.Add, sum(self), sum(cross)), self, crossOut}
		return &b.Graph
	}

	s := suite.NewTestGraph(1)
	s.DynamicShapes = true
	in := []*ir.Value{s.InputOf(tensor.Of([]bool{true}, 1)), s.In(1, 1, 1, 1), s.In(1, 1, 1, 1), s.In(1, 1, 1, 1)}
	s.Out(s.AddAll(ir.If{Then: branch(true), Else: branch(false)}, in...)...)
	return s.Compile(t)
}

func TestAStreamKeepsWhatAPlaceholderStandsFor(t *testing.T) {
	rows := func(values ...float32) *tensor.Tensor { return tensor.Of(values, 1, 1, len(values), 1) }
	stream, err := mergedDecoder(t).NewStream(map[string]string{"out1": "in2", "out2": "in3"})
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want float64, hasPast bool, in anylane.Tensors) {
		t.Helper()
		in["in0"] = tensor.Of([]bool{hasPast}, 1)
		out, err := stream.Run(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		if got := ir.ToFloat64(out["out0"])[0]; got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	}

	expect(303, false, anylane.Tensors{"in1": rows(1, 2), "in2": rows(), "in3": rows()})
	if err := stream.Rewind(1); err != nil {
		t.Fatal(err)
	}
	for _, want := range []float64{305, 309, 313} {
		expect(want, true, anylane.Tensors{"in1": rows(4)})
	}

	// What the caller gives is kept too.
	expect(1017, true, anylane.Tensors{"in1": rows(4), "in3": rows(400, 600)})
	expect(1021, true, anylane.Tensors{"in1": rows(4)})
}

func TestRewindSaysWhyItCannot(t *testing.T) {
	d := suite.NewDecoder(suite.DecoderForms["exported"])
	prompted := promptedStream(t, d, 4)
	fresh, _ := d.Compile(t).NewStream(suite.DecoderCarry)
	carriesNothing, _ := d.Compile(t).NewStream(nil)

	s := suite.NewTestGraph(1)
	s.Out(s.Map(ir.Tanh, s.In(3)))
	recurrent, _ := s.Compile(t).NewStream(map[string]string{"out0": "in0"})
	if _, err := recurrent.Run(t.Context(), s.Inputs); err != nil {
		t.Fatal(err)
	}

	for want, err := range map[string]error{
		"[2 2 4 8] to 5 tokens":          prompted.Rewind(5),
		"[2 2 4 8] to -1 tokens":         prompted.Rewind(-1),
		"nothing has been carried":       fresh.Rewind(0),
		"carries no KV cache":            carriesNothing.Rewind(0),
		`"in0", which is not a KV cache`: recurrent.Rewind(0),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}

	if err := prompted.Close(); err != nil {
		t.Fatal(err)
	}
	_, forkErr := prompted.Fork(t.Context())
	if err := prompted.Rewind(1); !errors.Is(err, anylane.ErrClosed) || !errors.Is(forkErr, anylane.ErrClosed) {
		t.Errorf("a closed stream gives %v and %v", err, forkErr)
	}
}

func TestAForkHasItsOwnRecurrentState(t *testing.T) {
	s := suite.NewTestGraph(1)
	x := s.InputOf(tensor.Of([]float32{1}, 1))
	s.Out(s.Map(ir.Add, x, x))
	stream, _ := s.Compile(t).NewStream(map[string]string{"out0": "in0"})
	if _, err := stream.Run(t.Context(), s.Inputs); err != nil {
		t.Fatal(err)
	}
	fork, err := stream.Fork(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if _, err := fork.Run(t.Context(), nil); err != nil {
			t.Fatal(err)
		}
	}

	for want, s := range map[float64]*anylane.Stream{2: stream, 8: fork} {
		if got, err := s.Carried(t.Context(), "in0"); err != nil || ir.ToFloat64(got)[0] != want {
			t.Errorf("got %v and %v, want %v", ir.ToFloat64(got), err, want)
		}
	}
}
