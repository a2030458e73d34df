package main

import (
	"strings"
	"testing"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestWrongFileTypesAreNamed(t *testing.T) {
	s := newShell(t)
	for contents, want := range map[string]string{
		"version https://git-lfs.github.com/spec/v1\noid sha256:0\n": "Git LFS pointer",
		string(coffeePhoto):          "an image",
		string(upscalerModel[:1000]): "cut short",
	} {
		s.write("model.onnx", []byte(contents))
		s.refuses(exitFailure, map[string]string{"run model.onnx": want, "inspect model.onnx": want})
	}
}

func TestNamesAreEscaped(t *testing.T) {
	const name = "a\x1b[2J\n\u009b\u202e\x7f"
	s := newShell(t)
	s.write("good.onnx", tinyonnx.Model(tinyonnx.Input(name, tinyonnx.Float, name), tinyonnx.Output(name+"y", "Relu", name)))
	s.write("bad.onnx", tinyonnx.Model(tinyonnx.Input(name, tinyonnx.Float, name), tinyonnx.Output(name+"y", name, name)))
	s.writeArray("x.npy", tensor.New(tensor.Float32, 1))
	s.write("labels.txt", []byte("\x1b[2J"))
	for _, line := range []string{
		"run good.onnx x.npy", "run good.onnx x.npy --labels labels.txt", "bench good.onnx --runs 1 --profile",
		"inspect good.onnx", "inspect bad.onnx",
	} {
		s.match(s.succeeds(line), `\\x1b\[2J`)
	}
	s.match(s.succeeds("bench good.onnx --runs 1 --profile --json --trace trace.json"), `\\u202e`)
	s.succeeds("run good.onnx x.npy -o out.npz")
	for _, file := range []string{"trace.json", "out.npz"} {
		for _, part := range []string{"\x1b[", "\u009b", "\u202e"} {
			if strings.Contains(string(s.read(file)), part) {
				t.Errorf("%s holds %q", file, part)
			}
		}
	}
	s.refuses(exitUsage, map[string]string{
		"run good.onnx z=x.npy": `\\x1b`, "bench good.onnx --shape z=1": `\\x1b`, "run good.onnx x.npy x.npy": `\\x1b`,
	})
	s.refuses(exitFailure, map[string]string{"run good.onnx": `\\x1b`, "run bad.onnx": `\\x1b`})
	var found inspection
	s.decode(s.succeeds("inspect good.onnx --json"), &found)
	if found.Inputs[0].Name != name {
		t.Errorf("the JSON has %q", found.Inputs[0].Name)
	}
}
