package onnx_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/anylane/anylane"
)

// cancellable is a model with external weights that are turned, a nested graph and many nodes.
func cancellable(t *testing.T, nodes int) (folder string, embedded []byte) {
	const side = 256
	branch := func(name, kind string) []byte { return graphAttribute(name, node(kind, "g", "b"), output("b")) }
	rest := slices.Concat(input("x", float32Type, 1, side), input("c", boolType), output("y"),
		node("Gemm", "x,w", "g", intAttribute("transB", 1)),
		node("If", "c", "v0", branch("then_branch", "Neg"), branch("else_branch", "Tanh")),
		numbered(nodes, func(this, next string) []byte { return slices.Concat(node("Softmax", this, next), output(next)) }),
		node("Neg", "v1", "y"))
	folder = t.TempDir()
	writeAll(t, folder, map[string][]byte{
		"model.onnx": model(external("w", "w.bin", side, side), rest), "w.bin": make([]byte, 4*side*side),
	})
	return folder, model(zeros("w", float32Type, 4, side, side), rest)
}

// everyWayToLoad returns functions that each load the model and close it.
func everyWayToLoad(t *testing.T, folder string, embedded []byte) map[string]func(anylane.Option) error {
	g, err := anylane.ReadBytes(embedded)
	succeed(t, err)
	closed := func(m *anylane.Model, err error) error {
		if err != nil {
			return err
		}
		return m.Close()
	}
	ways := map[string]func(anylane.Option) error{
		"LoadBytes": func(o anylane.Option) error { return closed(anylane.LoadBytes(embedded, o)) },
		"ReadBytes": func(o anylane.Option) error { _, err := anylane.ReadBytes(embedded, o); return err },
		"Compile":   func(o anylane.Option) error { return closed(anylane.Compile(g, o)) },
		"Validate":  func(o anylane.Option) error { return anylane.Validate(g, o) },
	}
	for way, load := range loaders {
		ways[way] = func(o anylane.Option) error { return closed(load(folder, "model.onnx", o)) }
	}
	return ways
}

// cancelAt returns a context that is cancelled the n-th time it is asked.
func cancelAt(t *testing.T, n int) *interrupter {
	ctx, cancel := context.WithCancel(t.Context())
	return &interrupter{Context: ctx, at: n, act: cancel}
}

func TestALoadStopsWhereverItIsCancelled(t *testing.T) {
	const nodes, unwinding = 40, 20
	folder, embedded := cancellable(t, nodes)
	for way, load := range everyWayToLoad(t, folder, embedded) {
		for at := 1; ; at++ {
			ctx := cancelAt(t, at)
			err := load(anylane.Context(ctx))
			if ctx.asked < at {
				succeed(t, err)
				if at < 2*nodes {
					t.Errorf("%s asked only %d times", way, ctx.asked)
				}
				break
			}
			if !errors.Is(err, context.Canceled) || ctx.asked > at+unwinding {
				t.Fatalf("%s, cancelled at step %d: got %v at step %d", way, at, err, ctx.asked)
			}
		}
	}
}

func TestAModelDoesNotKeepTheContextOfItsLoad(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	holder := &interrupter{Context: ctx}
	held := weak.Make(holder)
	m, err := anylane.LoadBytes(release(2, false)["model.onnx"], anylane.Context(holder))
	succeed(t, err)
	cancel()
	runtime.GC()
	if held.Value() != nil {
		t.Error("the context is still in memory")
	}
	if got := product(t, m); got != 8 {
		t.Errorf("got %v", got)
	}
}

func TestANilContextIsAnError(t *testing.T) {
	var none context.Context
	if _, err := anylane.LoadBytes(release(2, false)["model.onnx"], anylane.Context(none)); err == nil {
		t.Error("the model loaded")
	}
}
