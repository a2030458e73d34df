package tflite_test

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/anylane/anylane"
)

func TestErrorsEscapeTheModelsNames(t *testing.T) {
	// The recorded files call their tensors t0, t1 and so on. A string follows its length.
	rename := strings.NewReplacer("\x02\x00\x00\x00t", "\x02\x00\x00\x00\x1b", "FlexErf", "Flex\x1b[H")
	escaped := 0
	try := func(data []byte) {
		if _, err := anylane.ReadBytes(data); err != nil {
			escaped += strings.Count(err.Error(), `\x1b`)
			if strings.Contains(err.Error(), "\x1b") {
				t.Errorf("%q", err)
			}
		}
	}
	for _, c := range recorded("file") {
		try([]byte(rename.Replace(string(c["file"].Bytes()))))
	}
	for _, c := range recorded("model") {
		sound, random := []byte(rename.Replace(string(c["model"].Bytes()))), rand.New(rand.NewPCG(1, 1))
		for range 10 {
			data := bytes.Clone(sound)
			data[random.IntN(len(data))&^3] ^= 1
			try(data)
		}
	}
	if escaped < 20 {
		t.Errorf("only %d names were in errors", escaped)
	}
}
