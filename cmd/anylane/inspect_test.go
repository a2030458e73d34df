package main

import "testing"

func TestInspect(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", upscalerModel)
	s.match(s.succeeds("inspect model.onnx --shape height=10 --shape width=10"),
		`^file +24\d kB$`, `^opset +ai.onnx 17$`, `^parameters +59,857 `, `^work +1[12]\.\d+ MFLOP`,
		`^input +image +float32\[batch 3 height width\]$`, `^output +upscaled `, `^8 +Conv$`, `runs every node`)
	s.match(s.succeeds("inspect model.onnx --precision f16"), `^8 +Conv$`, `does not load on CPU:\n.*use mixed`)
}

func TestInspectAModelThatDoesNotLoad(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", onnxModel(onnxInput("x", onnxFloat, 2),
		onnxOutput("p", "Guess", "x"), onnxOutput("q", "Guess", "x"), onnxOutput("r", "Dream", "x")))
	s.match(s.succeeds("inspect model.onnx"), `^input +x +float32\[2\]$`, `^2 +Guess$`, `does not load`,
		`^ +Guess +"p" and 1 more `, `^ +Dream +"r" `)
	var found inspection
	if s.decode(s.succeeds("inspect model.onnx --json"), &found); found.Loads || len(found.Unsupported) != 3 {
		t.Errorf("got %+v", found)
	}
}

func TestInspectAModelThatRejectsMadeUpInputs(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", onnxModel(onnxInput("a", onnxFloat, 1, "k"), onnxInput("b", onnxFloat, 3, 2),
		onnxOutput("y", "MatMul", "a", "b")))
	s.match(s.succeeds("inspect model.onnx"), `FLOPs are unknown`, `--shape`)
	s.match(s.succeeds("inspect model.onnx --shape k=3"), `^work +12 FLOP`)
}
