package suite

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/testenv"
)

// A smallCase is what case.json says about a small model, beyond the fields of a ModelCase.
type smallCase struct {
	Group   string
	Refused bool     // the right outcome is an error, and there are no expected outputs
	Flags   []string // of the command line
	Runs    int      // in turn on one stream; 0 for a case whose arrays are not named by their runs
	Quanta  int      // as in a Sequence
}

var optionsByFlags = map[string][]anylane.Option{
	"":                            nil,
	"--precision mixed":           {anylane.Precision(anylane.Mixed)},
	"--signature serving_default": {anylane.Signature("serving_default")},
}

// Answers checks the small reference cases of the group "answers". Each holds a corner in which an engine easily gives a
// wrong result.
func Answers(t *testing.T, options ...anylane.Option) { checkGroup(t, "answers", options) }

// Formats checks those of the group "formats". Each has a kind of operator, file or state that real models use.
func Formats(t *testing.T, options ...anylane.Option) { checkGroup(t, "formats", options) }

func checkGroup(t *testing.T, group string, options []anylane.Option) {
	folders, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "cases"), "*"))
	checked := 0
	for _, folder := range folders {
		var c smallCase
		readDescription(t, folder, &c)
		if c.Group != group {
			continue
		}
		checked++
		t.Run(filepath.Base(folder), func(t *testing.T) { c.check(t, folder, options) })
	}
	if checked == 0 {
		t.Error("no case is in the group")
	}
}

func readDescription(t testing.TB, folder string, into any) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, "case.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(text, into); err != nil {
		t.Fatalf("%s: %v", folder, err)
	}
}

func (c smallCase) check(t *testing.T, folder string, options []anylane.Option) {
	own, known := optionsByFlags[strings.Join(c.Flags, " ")]
	if !known {
		t.Fatalf("no options stand for the flags %q", c.Flags)
	}
	options = append(own[:len(own):len(own)], options...)
	switch {
	case c.Refused:
		checkRefusal(t, folder, options)
	case c.Runs > 0 || c.Quanta > 0:
		c.checkSequence(t, ReadFolder(t, folder), options)
	default:
		ReadFolder(t, folder).Check(t, options...)
	}
}

func (c smallCase) checkSequence(t *testing.T, arrays ModelCase, options []anylane.Option) {
	s := Sequence{[]anylane.Tensors{arrays.Inputs}, []anylane.Tensors{arrays.Expected}, arrays.Tolerance, c.Quanta}
	if c.Runs > 0 {
		s.Inputs, s.Expected = splitRuns(arrays.Inputs), splitRuns(arrays.Expected)
		if len(s.Inputs) != c.Runs || len(s.Expected) != c.Runs {
			t.Fatalf("there are inputs for %d runs and outputs for %d, want %d", len(s.Inputs), len(s.Expected), c.Runs)
		}
	}
	s.Check(t, arrays.load(t, options))
}

func checkRefusal(t *testing.T, folder string, options []anylane.Option) {
	inputs, err := npy.ReadArchive(filepath.Join(folder, "inputs.npz"))
	if err != nil {
		t.Fatal(err)
	}
	model, err := anylane.Load(modelIn(t, folder), options...)
	if err == nil {
		defer model.Close()
		_, err = model.Run(t.Context(), inputs)
	}
	if err == nil {
		t.Error("the model ran, and should have been refused")
	}
}
