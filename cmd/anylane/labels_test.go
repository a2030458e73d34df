package main

import (
	"testing"

	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

const rankThree = "run model.onnx x.npy --labels labels.txt"

func newClassifierShell(t *testing.T) *shell {
	s := newShell(t)
	s.write("model.onnx", identity(tinyonnx.Float, 3))
	s.writeArray("x.npy", tensor.Of([]float32{0.5, 0.3, 0.2}, 3))
	return s
}

func TestLabelsInAnotherEncodingAreRefused(t *testing.T) {
	s := newClassifierShell(t)
	for contents, line := range map[string]string{
		"a\ncaf\xe9\nc":                           "2", // Windows-1252
		"\ufeffa\r\nb\r\ncaf\xe9":                 "3",
		"\x94\x4c\nb\nc":                          "1", // Shift JIS
		"a\x00\n\x00b\x00\n\x00c\x00":             "1", // UTF-16 without its mark
		"\xff\xfe\x00\x00a\x00\x00\x00":           "1", // UTF-32
		"\xff\xfea\x00\n\x00\x3d\xd8\n\x00c\x00":  "2", // half a surrogate pair
		"\xfe\xff\x00a\x00\n\x00b\x00\n\x00c\x00": "3", // half a code unit
	} {
		s.write("labels.txt", []byte(contents))
		s.refuses(exitFailure, map[string]string{rankThree: `labels.txt: line ` + line + ` is not valid UTF-8, or UTF-16`})
	}
}

func TestALabelMayBeAnyCharacter(t *testing.T) {
	s := newClassifierShell(t)
	for _, contents := range []string{
		"\ufffd\n🐈\nc\n",
		"\ufeff\ufffd\r\n🐈\r\nc\r\n",
		"\xff\xfe\xfd\xff\r\x00\n\x00\x3d\xd8\x08\xdc\r\x00\n\x00c\x00",
		"\xfe\xff\xff\xfd\x00\n\xd8\x3d\xdc\x08\x00\n\x00c",
	} {
		s.write("labels.txt", []byte(contents))
		s.match(s.succeeds(rankThree), `\A\x{fffd} +#0 .*\n🐈 +#1 .*\nc +#2 `)
	}
}
