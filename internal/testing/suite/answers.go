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
}

var optionsByFlags = map[string][]anylane.Option{
	"":                  nil,
	"--precision mixed": {anylane.Precision(anylane.Mixed)},
}

// Answers checks the small reference cases of the group "answers". Each holds a corner in which an engine easily gives a
// wrong result.
func Answers(t *testing.T, options ...anylane.Option) {
	folders, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "cases"), "*"))
	checked := 0
	for _, folder := range folders {
		var c smallCase
		readDescription(t, folder, &c)
		if c.Group != "answers" {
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
	if !c.Refused {
		ReadFolder(t, folder).Check(t, options...)
		return
	}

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
