package onnx_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/tensor"
)

func integers(name string, values ...int64) []byte {
	return initialiser(name, int64Type, []int64{int64(len(values))}, number(7, values...))
}

// zeros is an initialiser whose elements have so many bytes.
func zeros(name string, typ, width int64, dims ...int64) []byte {
	for _, d := range dims {
		width *= d
	}
	return initialiser(name, typ, dims, message(9, make([]byte, width)))
}

func external(name, file string, dims ...int64) []byte {
	return initialiser(name, float32Type, dims, number(14, 1), message(13, text(1, "location"), text(2, file)))
}

// numbered joins the parts for each number up to n.
func numbered(n int, part func(this, next string) []byte) (all []byte) {
	for i := range n {
		all = append(all, part(fmt.Sprint("v", i), fmt.Sprint("v", i+1))...)
	}
	return all
}

// loop carries x, of two elements, to y. Its body may collect further outputs.
func loop(turns, outputs string, body ...[]byte) []byte {
	ports := slices.Concat(input("i", int64Type), input("go", boolType), input("a", float32Type, 2), output("go"), output("a"))
	return node("Loop", "", outputs, text(1, turns), text(1, ""), text(1, "x"), graphAttribute("body", append([][]byte{ports}, body...)...))
}

// overLimitModels are models that are past a default limit, by its name and a word on how.
func overLimitModels() map[string]func() []byte {
	x, y := input("x", float32Type, 2), output("y")
	made := func(parts ...[]byte) func() []byte {
		return func() []byte { return model(append([][]byte{x, y}, parts...)...) }
	}
	doubling := function("v40", node("Relu", "in", "out"))
	doubling = append(doubling, numbered(40, func(this, next string) []byte {
		return function(this, node(next, "in", "a"), node(next, "a", "out"))
	})...)
	nested := slices.Concat(node("Relu", "x", "y"), y)
	for range 70 {
		nested = slices.Concat(node("Loop", "", "y", graphAttribute("body", nested)), y)
	}
	spread := func(n int64) []byte { return slices.Concat(integers("n", n, 2), node("Expand", "x,n", "wide")) }
	return map[string]func() []byte{
		"FileBytes outside": made(external("y", "w", 1<<20, 1<<13)),
		"FileBytes reread": func() []byte {
			uses := numbered(20_000, func(this, next string) []byte { return node("Add", this+",w", next) })
			return model(input("v0", float32Type, 1), output("v20000"), uses,
				initialiser("w", float32Type, []int64{1 << 18}, message(9, make([]byte, 1<<20))))
		},
		"FileBytes dequantised": func() []byte {
			uses := numbered(20_000, func(this, next string) []byte { return node("MatMul", this+",real", next) })
			return model(input("v0", float32Type, 1024), output("v20000"), zeros("w", int8Type, 1, 1024, 1024),
				zeros("scale", float32Type, 4), node("DequantizeLinear", "w,scale", "real"), uses)
		},
		"Nodes many":       func() []byte { return model(bytes.Repeat(node("Relu", "x", "y"), 1_000_000)) },
		"Nodes attributes": func() []byte { return model(node("Relu", "x", "y", bytes.Repeat(message(5), 5_000_000))) },
		"Nodes doubling": func() []byte {
			unused := numbered(20_000, func(this, _ string) []byte { return node("Constant", "", this, intAttribute("value_int", 1)) })
			return append(model(x, y, unused, node("v0", "x", "y")), doubling...)
		},
		"Nodes steps":       made(integers("p", 0, 100_000_000), node("Pad", "x,p", "y", textAttribute("mode", "reflect"))),
		"Nesting graphs":    made(nested),
		"Nesting recursion": func() []byte { return append(made(node("F", "x", "y"))(), function("F", node("F", "in", "out"))...) },
		"Rank reshaped":     made(integers("s", append(slices.Repeat([]int64{1}, 19), 2)...), node("Reshape", "x,s", "y")),
		"RunBytes output":   made(spread(3<<30), node("Exp", "wide", "y")),
		"RunBytes together": made(spread(1<<28), node("Exp", "wide", "y"), node("Sin", "wide", "b"), node("Cos", "wide", "c"),
			node("Tan", "wide", "d"), node("Neg", "wide", "e"), output("b"), output("c"), output("d"), output("e")),
		"RunBytes plain": made(spread(1<<27), node("Cast", "wide", "short", intAttribute("to", 5)), node("ReduceMax", "short", "y")),
		"RunBytes shapes": made(node("Shape", "x", "s"), integers("n", 1<<29), node("Expand", "s,n", "wide"),
			node("ReduceMax", "wide", "most"), node("Reshape", "x,most", "y")),
		"RunBytes random":   made(node("RandomNormal", "", "y", intAttribute("shape", 1<<15, 1<<14))),
		"LoopTurns stated":  made(initialiser("n", int64Type, nil, number(7, math.MaxInt64)), loop("n", "y")),
		"LoopTurns endless": made(loop("", "y")),
	}
}

func loadAndRun(t testing.TB, data []byte, options ...anylane.Option) error {
	m, err := anylane.LoadBytes(data, options...)
	if err != nil {
		return err
	}
	defer m.Close()
	in := anylane.Tensors{}
	for _, p := range m.Inputs() {
		in[p.Name] = tensor.New(p.Type, p.Shape...)
	}
	_, err = m.Run(t.Context(), in)
	return err
}

// heapGrowth returns the most by which the heap, garbage included, was seen to have grown during some work.
func heapGrowth(work func()) (most int64) {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	read := func() int64 {
		metrics.Read(sample)
		return int64(sample[0].Value.Uint64())
	}
	runtime.GC()
	before, done := read(), make(chan bool)
	go func() {
		defer close(done)
		work()
	}()
	for running := true; running; most = max(most, read()-before) {
		select {
		case <-done:
			running = false
		case <-time.After(time.Millisecond):
		}
	}
	return most
}

func TestWhatIsPastALimitIsRefusedInLittleMemory(t *testing.T) {
	for name, make := range overLimitModels() {
		t.Run(name, func(t *testing.T) {
			if limit, _, _ := strings.Cut(name, " "); math.MaxInt > math.MaxInt32 || limit != "RunBytes" {
				data, err := make(), error(nil)
				grown := heapGrowth(func() { err = loadAndRun(t, data) })
				if !errors.Is(err, anylane.ErrLimit) || !strings.Contains(err.Error(), "limit "+limit) || grown > 200e6 {
					t.Errorf("got %v after %d MB", err, grown/1e6)
				}
			}
		})
	}
}

// BenchmarkRefusal shows how long each refusal takes.
func BenchmarkRefusal(b *testing.B) {
	for name, make := range overLimitModels() {
		b.Run(name, func(b *testing.B) {
			for data := make(); b.Loop(); {
				b.ReportMetric(float64(heapGrowth(func() { _ = loadAndRun(b, data) }))/1e6, "peak-MB")
			}
		})
	}
}

func TestLimitsCanBeChanged(t *testing.T) {
	x, y := input("x", float32Type, 2), output("y")
	hundred := initialiser("n", int64Type, nil, number(7, 100))
	collecting := model(x, output("z"), hundred, loop("n", "y,z", integers("s", 1000, 2), node("Expand", "a,s", "b"), output("b")))
	deep := model(input("x", float32Type, slices.Repeat([]int64{1}, 20)...), node("Relu", "x", "y"), y)
	counted := model(x, y, hundred, loop("n", "y"))
	for _, c := range []struct {
		data       []byte
		low, ample anylane.Limits
	}{
		{counted, anylane.Limits{FileBytes: 50}, anylane.Limits{FileBytes: 1000}},
		{counted, anylane.Limits{LoopTurns: 99}, anylane.Limits{LoopTurns: 100}},
		{collecting, anylane.Limits{Nodes: 1}, anylane.Limits{Nodes: 50}},
		{collecting, anylane.Limits{RunBytes: 500_000}, anylane.Limits{RunBytes: 5_000_000}},
		{deep, anylane.Limits{}, anylane.Limits{Rank: 20}},
		{append(model(x, y, node("F", "x", "y")), slices.Concat(function("F", node("G", "in", "out")),
			function("G", node("Neg", "in", "out")))...), anylane.Limits{Nesting: 1}, anylane.Limits{Nesting: 2}},
	} {
		if err := loadAndRun(t, c.data, anylane.Limit(c.low)); !errors.Is(err, anylane.ErrLimit) {
			t.Errorf("%+v: got %v", c.low, err)
		}
		if err := loadAndRun(t, c.data, anylane.Limit(c.ample)); err != nil {
			t.Errorf("%+v: %v", c.ample, err)
		}
	}
	for _, wrong := range []anylane.Limits{{Nodes: -1}, {Rank: 33}, {Nesting: 1001}} {
		if err := loadAndRun(t, counted, anylane.Limit(wrong)); err == nil || errors.Is(err, anylane.ErrLimit) {
			t.Errorf("%+v: got %v", wrong, err)
		}
	}
}

func TestALargeFileIsRefusedUnread(t *testing.T) {
	folder := t.TempDir()
	name := filepath.Join(folder, "model.onnx")
	if err := errors.Join(os.WriteFile(name, nil, 0o600), os.Truncate(name, 1<<30)); err != nil {
		t.Fatal(err)
	}
	limit := anylane.Limit(anylane.Limits{FileBytes: 1 << 29})
	for way, load := range map[string]func() error{
		"Load":   func() error { _, err := anylane.Load(name, limit); return err },
		"Read":   func() error { _, err := anylane.Read(name, limit); return err },
		"LoadFS": func() error { _, err := anylane.LoadFS(os.DirFS(folder), "model.onnx", limit); return err },
	} {
		var err error
		if grown := heapGrowth(func() { err = load() }); !errors.Is(err, anylane.ErrLimit) || grown > 10e6 {
			t.Errorf("%s: got %v after %d bytes", way, err, grown)
		}
	}
}

// The cache of Hugging Face keeps each file once, by its hash, and links to it from the folder of each revision.
func TestAFolderOfSymbolicLinksLoads(t *testing.T) {
	cache := t.TempDir()
	folder := filepath.Join(cache, "snapshots", "main")
	err := errors.Join(os.MkdirAll(folder, 0o700), os.Mkdir(filepath.Join(cache, "blobs"), 0o700))
	for name, data := range map[string][]byte{
		"model.onnx":      model(external("w", "model.onnx_data", 2), node("Neg", "w", "y"), output("y")),
		"model.onnx_data": tensor.Of([]float32{3, 4}, 2).Bytes(),
	} {
		blob := filepath.Join("blobs", fmt.Sprint(len(name)))
		err = errors.Join(err, os.WriteFile(filepath.Join(cache, blob), data, 0o600),
			os.Symlink(filepath.Join("..", "..", blob), filepath.Join(folder, name)))
	}
	if err != nil {
		t.Fatal(err)
	}
	m, err := anylane.Load(filepath.Join(folder, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	out, err := m.Run(t.Context(), nil)
	if got, _ := tensor.Data[float32](out["y"]); err != nil || !slices.Equal(got, []float32{-3, -4}) {
		t.Errorf("got %v, %v", got, err)
	}
}
