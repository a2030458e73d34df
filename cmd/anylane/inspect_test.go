package main

import (
	"math"
	"testing"

	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestInspect(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", upscalerModel)
	s.match(s.succeeds("inspect model.onnx --shape height=10 --shape width=10"),
		`^file +24\d kB$`, `^opset +ai.onnx 17$`, `^parameters +59,857 `, `^work +1[12]\.\d+ MFLOP`,
		`^input +image +float32\[batch 3 height width\]$`, `^output +upscaled `, `^8 +Conv$`, `runs every node`)
	s.set("ANYLANE_ISA", "go") // which has no half arithmetic
	s.match(s.succeeds("inspect model.onnx --precision f16"), `^8 +Conv$`, `does not load on CPU:\n.*use mixed`)
}

func TestInspectAModelThatDoesNotLoad(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 2),
		tinyonnx.Output("p", "Guess", "x"), tinyonnx.Output("q", "Guess", "x"), tinyonnx.Output("r", "Dream", "x")))
	s.match(s.succeeds("inspect model.onnx"), `^input +x +float32\[2\]$`, `^2 +Guess$`, `does not load`,
		`^ +Guess +"p" and 1 more `, `^ +Dream +"r" `)
	var found inspection
	s.decode(s.succeeds("inspect model.onnx --json"), &found)
	if found.Loads || len(found.Unsupported) != 3 {
		t.Errorf("got %+v", found)
	}
}

func TestInspectAModelThatRejectsMadeUpInputs(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", tinyonnx.Model(tinyonnx.Input("a", tinyonnx.Float, 1, "k"), tinyonnx.Input("b", tinyonnx.Float, 3, 2),
		tinyonnx.Output("y", "MatMul", "a", "b")))
	s.match(s.succeeds("inspect model.onnx"), `FLOPs are unknown`, `--shape`)
	s.match(s.succeeds("inspect model.onnx --shape k=3"), `^work +12 FLOP`)
}

func TestInspectCountsWithoutRunning(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", tinyonnx.Model(tinyonnx.Input("a", tinyonnx.Float, "n", "n"), tinyonnx.Output("y", "MatMul", "a", "a")))
	s.match(s.succeeds("inspect model.onnx --shape n=10000 --max-run-bytes 1kB --max-input-bytes 1kB"), `^work +2 TFLOP`)

	s.writeArray("vector.npy", tensor.New(tensor.Float32, 2))
	s.match(s.succeeds("inspect model.onnx vector.npy"), `FLOPs are unknown:\n.*"a": got float32\[2\], expected`)
}

func TestInspectSaysWhereSizesDependOnData(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 4),
		tinyonnx.Output("r", "Relu", "x"), tinyonnx.Output("places", "NonZero", "r"), tinyonnx.Output("y", "Neg", "places")))
	stdout, stderr := s.exits(0, "inspect model.onnx")
	s.match(stdout, `^work +at least 4 FLOP.*\n.*depends on the data, from NonZero "places"`)
	s.match(stderr, `\A\z`)
	s.match(s.succeeds("inspect model.onnx --json"), `"flops": 4,\s+"flops_depend_on": "NonZero`)

	s.writeArray("x.npy", tensor.Of([]float32{1, -1, 1, 1}, 4))
	cmd := s.command("inspect model.onnx x.npy")
	inOrder, err := cmd.CombinedOutput()
	s.check(err)
	s.match(string(inOrder), `runs every node.\nrunning the model .*NonZero.*\n\nwork +7 FLOP`)
}

func TestInspectAgreesWithAProfile(t *testing.T) {
	for _, name := range []string{"silero-vad", "ppocr-orientation", "resnet8-int8", "vittrack"} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			model, inputs := suite.ReadCase(t, name).Path, testenv.Shared(t, "models", name, "inputs.npz")
			var found inspection
			stdout, stderr := s.exits(0, "inspect --json", model, inputs)
			s.decode(stdout, &found)
			var measured benchResult
			s.decode(s.succeeds("bench --runs 1 --profile --json", model, inputs), &measured)

			want := 0.0
			for _, step := range measured.Profile.Steps {
				want += step.Flops
			}
			// Fusion, which differs between devices, changes what is counted for element-wise work.
			if found.Flops == nil || math.Abs(*found.Flops-want) > 0.01*want || stderr != "" {
				t.Errorf("want %v FLOPs with no run, got\n%s%s", want, stdout, stderr)
			}
		})
	}
}
