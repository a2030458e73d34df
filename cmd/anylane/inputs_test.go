package main

import (
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestAValueForAnInitialiserIsRefused(t *testing.T) {
	s := newShell(t)
	x := tensor.Of([]float32{1, 2}, 2)
	w := slices.Concat(tinyonnx.Field(1, 2), tinyonnx.Field(2, tinyonnx.Float), tinyonnx.Field(8, "w"), tinyonnx.Field(9, tensor.Of([]float32{10, 20}, 2).Bytes()))
	s.write("model.onnx", tinyonnx.Model(
		tinyonnx.Input("x", tinyonnx.Float, 2), tinyonnx.Input("w", tinyonnx.Float, 2), tinyonnx.Field(5, w), tinyonnx.Output("y", "Add", "x", "w")))
	s.writeArray("x.npy", x)
	s.writeArchive("both.npz", anylane.Tensors{"x": x, "w": x})
	s.writeArchive("lone.npz", anylane.Tensors{"w": x})
	s.write("w.pb", w)

	const want = `input "w": got a value for an initialiser, which is a constant`
	s.refuses(exitFailure, map[string]string{
		"run model.onnx both.npz": want, "bench model.onnx both.npz": want, "inspect --json model.onnx both.npz": want,
		"run model.onnx lone.npz": want, "run model.onnx x.npy lone.npz": want, "run model.onnx w.pb": want,
	})
	s.refuses(exitUsage, map[string]string{"run model.onnx x.npy w=x.npy": want})

	for _, input := range []string{"x.npy", "x=lone.npz", "x=both.npz"} {
		s.match(s.succeeds("run model.onnx", input), ` 11 22$`)
	}
}

func TestNoArrayIsIgnoredSilently(t *testing.T) {
	s := newShell(t)
	x := tensor.Of([]float32{1, 2}, 2)
	s.write("model.onnx", identity(tinyonnx.Float, 2))
	s.writeArchive("two.npz", anylane.Tensors{"x": x, "spare": x})
	for _, input := range []string{"two.npz", "x=two.npz"} {
		_, notes := s.exits(0, "run model.onnx", input)
		s.match(notes, `ignoring \["spare"\]`)
	}

	s.writeArray("x.npy", x)
	s.writeCompressed("twice.npz", map[string][]byte{"x.npy": s.read("x.npy"), "x.NPY": s.read("x.npy")})
	s.refuses(exitFailure, map[string]string{"run model.onnx twice.npz": `two arrays named "x"`})
}
