package anylane_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

const upscaler = "cmd/anylane/demo/upscaler.onnx"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func loadUpscaler(t *testing.T, options ...anylane.Option) *anylane.Model {
	model := must(anylane.Load(upscaler, options...))
	t.Cleanup(func() { model.Close() })
	return model
}

func photo(height, width int) anylane.Tensors {
	return anylane.Tensors{"image": suite.NewTestGraph(1).RandomTensor(tensor.Float32, 1, 3, height, width)}
}

func same(a, b anylane.Tensors) bool {
	return maps.EqualFunc(a, b, func(x, y *tensor.Tensor) bool {
		return x.String() == y.String() && bytes.Equal(x.Bytes(), y.Bytes())
	})
}

func TestEveryWayToLoadGivesTheSameModel(t *testing.T) {
	in, data := photo(9, 7), must(os.ReadFile(upscaler))
	want := must(loadUpscaler(t).Run(t.Context(), in))
	models := []*anylane.Model{
		must(anylane.LoadBytes(data)), must(anylane.LoadFS(fstest.MapFS{"a/m.onnx": {Data: data}}, "a/m.onnx")),
	}
	clear(data)
	for i, model := range models {
		got := must(model.Run(t.Context(), in))
		model.Close()
		if !same(got, want) {
			t.Errorf("model %d differs, or kept the caller's bytes", i)
		}
	}
}

func TestWrongInputsAreNamed(t *testing.T) {
	const want = "float32[batch 3 height width]"
	model, good := loadUpscaler(t), photo(2, 2)["image"]
	for _, c := range []struct {
		in   anylane.Tensors
		want anylane.InputError
	}{
		{nil, anylane.InputError{Name: "image", Got: "nothing", Want: want}},
		{anylane.Tensors{"image": tensor.New(tensor.Float32, 1, 4, 2, 2)},
			anylane.InputError{Name: "image", Got: "float32[1 4 2 2]", Want: want}},
		{anylane.Tensors{"image": tensor.New(tensor.Float32, 3, 2, 2)},
			anylane.InputError{Name: "image", Got: "float32[3 2 2]", Want: want}},
		{anylane.Tensors{"image": tensor.New(tensor.Uint8, 1, 3, 2, 2)},
			anylane.InputError{Name: "image", Got: "uint8[1 3 2 2]", Want: want}},
		{anylane.Tensors{"image": nil},
			anylane.InputError{Name: "image", Got: "a faulty tensor (the tensor is nil)", Want: want}},
		{
			anylane.Tensors{"image": tensor.Of([]float32{1}, 1, 3, 1, 1)},
			anylane.InputError{Name: "image", Got: "a faulty tensor (shape [1 3 1 1] needs 3 elements, got 1)", Want: want},
		},
		{anylane.Tensors{"imgae": good}, anylane.InputError{Name: "imgae", Got: "a name that the model does not have",
			Want: `one of ["image"]`}},
	} {
		_, err := model.Run(t.Context(), c.in)
		if got, _ := errors.AsType[*anylane.InputError](err); !cmp.Equal(got, &c.want) {
			t.Errorf("got %v, want %v", err, &c.want)
		}
	}
}

func TestBadOptionsAreErrors(t *testing.T) {
	t.Setenv("ANYLANE_ISA", "go") // which has no half arithmetic
	for want, option := range map[string]anylane.Option{
		"-1 threads": anylane.Threads(-1), "precision mode 9": anylane.Precision(9),
		"use mixed": anylane.Precision(anylane.F16),
	} {
		if _, err := anylane.Load(upscaler, option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	t.Setenv("ANYLANE_ISA", "mmx")
	if _, err := anylane.Load(upscaler); err == nil || !strings.Contains(err.Error(), `ANYLANE_ISA: "mmx"`) {
		t.Errorf("got %v", err)
	}
}

// countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellingStopsARunAndLeavesTheModelUsable(t *testing.T) {
	model, in := loadUpscaler(t), photo(60, 70)
	ctx := &countdown{Context: t.Context()}
	ctx.left.Store(1 << 40)
	want := must(model.Run(ctx, in))
	whole := 1<<40 - ctx.left.Load()
	for _, after := range []int64{0, 3, whole / 3} {
		ctx.left.Store(after)
		if _, err := model.Run(ctx, in); !errors.Is(err, context.Canceled) || -ctx.left.Load() > whole/2 {
			t.Errorf("after %d of %d looks: got %v, and %d more looks", after, whole, err, -ctx.left.Load())
		}
	}
	if !same(must(model.Run(t.Context(), in)), want) {
		t.Error("a later run differs")
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))
	for _, name := range slices.Concat(suite.FloatModels[1:3], suite.DynamicModels) {
		c := suite.ReadCase(t, name)
		want := must(c.Check(t, anylane.Threads(1)).Run(t.Context(), c.Inputs))
		for _, threads := range []int{2, 7} {
			if !same(must(c.Check(t, anylane.Threads(threads)).Run(t.Context(), c.Inputs)), want) {
				t.Errorf("%s differs with %d threads", name, threads)
			}
		}
	}
}

// testing.AllocsPerRun would hide the helpers, since it sets GOMAXPROCS to 1. The runtime allocates now and then for
// itself, so that the quietest of several rounds counts.
func TestRunIntoDoesNotAllocate(t *testing.T) {
	check := func(t *testing.T, model *anylane.Model, in anylane.Tensors) {
		out, ctx, fewest := anylane.Tensors{}, t.Context(), ^uint64(0)
		for round := 0; round < 20 && fewest > 0; round++ {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for range 3 {
				if err := model.RunInto(ctx, in, out); err != nil {
					t.Fatal(err)
				}
			}
			runtime.ReadMemStats(&after)
			fewest = min(fewest, after.Mallocs-before.Mallocs)
		}
		if fewest > 0 {
			t.Errorf("%d allocations in 3 runs", fewest)
		}
	}
	t.Run("upscaler", func(t *testing.T) { check(t, loadUpscaler(t), photo(40, 50)) })
	for _, name := range slices.Concat(suite.FloatModels, suite.DynamicModels) {
		t.Run(name, func(t *testing.T) {
			c := suite.ReadCase(t, name)
			check(t, c.Check(t), c.Inputs)
		})
	}
}

func TestOutputsMayBeTheInputs(t *testing.T) {
	s := suite.NewTestGraph(1)
	x := s.In(40, 40)
	s.Out(s.Add(ops.MatMul{}, x, x), s.Add(ops.Transpose{}, x))
	model := s.Compile(t)
	want, given := must(model.Run(t.Context(), s.Inputs)), s.Inputs["in0"]
	for name, reuse := range map[string]func(x *tensor.Tensor) anylane.Tensors{
		"the input": func(x *tensor.Tensor) anylane.Tensors { return anylane.Tensors{"out0": x} },
		"its memory": func(x *tensor.Tensor) anylane.Tensors {
			return anylane.Tensors{"out1": tensor.OfBytes(tensor.Uint8, x.Bytes(), len(x.Bytes()))}
		},
		"memory that it grows into": func(x *tensor.Tensor) anylane.Tensors {
			whole := tensor.New(tensor.Float32, 1+x.Len())
			copy(whole.Bytes()[4:], x.Bytes())
			*x = *tensor.OfBytes(tensor.Float32, whole.Bytes()[4:], x.Shape()...)
			whole.Reset(tensor.Float32, 1)
			return anylane.Tensors{"out0": whole}
		},
		"one tensor twice": func(x *tensor.Tensor) anylane.Tensors {
			shared := x.Clone()
			return anylane.Tensors{"out0": shared, "out1": shared}
		},
	} {
		in := anylane.Tensors{"in0": given.Clone()}
		out := reuse(in["in0"])
		if err := model.RunInto(t.Context(), in, out); err != nil || !same(out, want) {
			t.Errorf("%s: the results differ (%v)", name, err)
		}
	}
}

func TestManyGoroutinesShareAModelUntilItCloses(t *testing.T) {
	model := loadUpscaler(t)
	var group sync.WaitGroup
	var runs atomic.Int32
	var inputs, outputs [16]anylane.Tensors
	for i := range inputs {
		inputs[i] = photo(5+i, 23)
		outputs[i] = must(model.Run(t.Context(), inputs[i]))
	}
	for i, in := range inputs {
		group.Go(func() {
			for {
				got, err := model.Run(t.Context(), in)
				if errors.Is(err, anylane.ErrClosed) {
					return
				} else if err != nil || !same(got, outputs[i]) {
					t.Errorf("the results differ (%v)", err)
					return
				}
				if runs.Add(1) == 100 {
					model.Close()
				}
			}
		})
	}
	group.Wait()
}

// This is mostly for the race detector: plans, weights and nested routines are shared between runs.
func TestGoroutinesShareAModelWithControlFlow(t *testing.T) {
	for seed := range uint64(40) {
		s := suite.NewTestGraph(seed)
		s.DynamicShapes = true
		s.MakeRandomDynamicGraph(15, s.Random.IntN)
		want, model := must(s.Compile(t).Run(t.Context(), s.Inputs)), s.Compile(t)
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				if got, err := model.Run(t.Context(), s.Inputs); err != nil || !same(got, want) {
					t.Errorf("seed %d: the results differ (%v)", seed, err)
				}
			})
		}
		group.Wait()
	}
}

func TestAStreamSurvivesAFailedRun(t *testing.T) {
	s := suite.NewTestGraph(1)
	total := s.Map(ir.Add, s.InputOf(tensor.Of([]float32{0})),
		s.Add(ops.Gather{}, s.InputOf(tensor.Of([]float32{1, 10}, 2)), s.InputOf(tensor.Of([]int64{1}))))
	s.Out(total)
	model := s.Compile(t)
	stream := must(model.NewStream(map[string]string{"out0": "in0"}))
	for _, index := range []int64{1, 0, 2, 1} {
		s.Inputs["in2"] = tensor.Of([]int64{index})
		out, err := stream.Run(t.Context(), s.Inputs)
		delete(s.Inputs, "in0")
		if len(out) > 0 ||
			(index == 2) != (err != nil && strings.Contains(err.Error(), "index 2 is outside")) {
			t.Errorf("index %d: got %v, %v", index, out, err)
		}
	}
	if got := ir.ToFloat64(must(stream.Carried(t.Context(), "in0"))); got[0] != 21 {
		t.Errorf("carried %v, want 21", got)
	}
	stream.Close()
	if _, err := stream.Run(t.Context(), s.Inputs); !errors.Is(err, anylane.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
	for _, carry := range []map[string]string{{"x": "in0"}, {"out0": "x"}, {"out0": "in2"}} {
		if _, err := model.NewStream(carry); err == nil {
			t.Errorf("%v was accepted", carry)
		}
	}
}
