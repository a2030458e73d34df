package main

import (
	"os"
	"testing"
)

func TestALinkDoesNotLeadOutOfTheModelsFolder(t *testing.T) {
	s := newShell(t)
	location := field(13, field(1, "location"), field(2, "weights"))
	weights := field(5, field(1, 1), field(2, onnxFloat), field(8, "w"), location, field(14, 1))
	s.write("stranger/model.onnx", onnxModel(weights, onnxOutput("y", "Neg", "w")))
	s.write("secret", []byte("1234"))
	s.check(os.Symlink("../secret", s.path("stranger/weights")))

	const want = `"weights": a symbolic link leads out of the model's folder`
	s.refuses(exitFailure, map[string]string{"run stranger/model.onnx": want, "bench stranger/model.onnx": want})
	s.match(s.succeeds("inspect stranger/model.onnx"), want)
}
