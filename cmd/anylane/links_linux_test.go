package main

import (
	"os"
	"testing"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
)

func TestALinkDoesNotLeadOutOfTheModelsFolder(t *testing.T) {
	s := newShell(t)
	location := tinyonnx.Field(13, tinyonnx.Field(1, "location"), tinyonnx.Field(2, "weights"))
	weights := tinyonnx.Field(5, tinyonnx.Field(1, 1), tinyonnx.Field(2, tinyonnx.Float), tinyonnx.Field(8, "w"), location, tinyonnx.Field(14, 1))
	s.write("stranger/model.onnx", tinyonnx.Model(weights, tinyonnx.Output("y", "Neg", "w")))
	s.write("secret", []byte("1234"))
	s.check(os.Symlink("../secret", s.path("stranger/weights")))

	const want = `"weights": a symbolic link leads out of the model's folder`
	s.refuses(exitFailure, map[string]string{"run stranger/model.onnx": want, "bench stranger/model.onnx": want})
	s.match(s.succeeds("inspect stranger/model.onnx"), want)
}
