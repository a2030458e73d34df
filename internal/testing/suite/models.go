package suite

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// The reference models, by group, each from the quickest.
var (
	FloatModels     = []string{"mnist", "ultraface", "squeezenet", "yolox-nano"}
	DynamicModels   = []string{"silero-vad", "ppocr-orientation", "yunet", "vittrack"}
	QuantisedModels = []string{"shufflenet-int8", "squeezenet-qdq", "vittrack-int8", "squeezenet-f16"}
	TFLiteModels    = []string{"resnet8-int8", "resnet8", "blazeface", "mobilenet-v2-uint8"}
)

// A ModelCase is a real model with inputs and the outputs that another engine gave for them.
type ModelCase struct {
	Path             string
	Task             string
	Tolerance        float64
	Inputs, Expected anylane.Tensors
}

// ReadCase reads a reference model's case by name.
func ReadCase(t testing.TB, name string) ModelCase {
	t.Helper()
	return ReadFolder(t, testenv.Shared(t, "models", name))
}

// ReadFolder reads the case in a folder: model.*, case.json, inputs.npz and expected.npz.
func ReadFolder(t testing.TB, folder string) (c ModelCase) {
	t.Helper()
	readDescription(t, folder, &c)
	c.Path = modelIn(t, folder)

	var err error
	if c.Inputs, err = npy.ReadArchive(filepath.Join(folder, "inputs.npz")); err != nil {
		t.Fatal(err)
	}
	if c.Expected, err = npy.ReadArchive(filepath.Join(folder, "expected.npz")); err != nil {
		t.Fatal(err)
	}
	return c
}

func modelIn(t testing.TB, folder string) string {
	t.Helper()
	models, _ := filepath.Glob(filepath.Join(folder, "model.*"))
	if len(models) == 0 {
		t.Fatalf("no model in %s", folder)
	}
	return models[0]
}

// Check loads and runs the case, and returns the model, which is closed when the test ends.
func (c ModelCase) Check(t testing.TB, options ...anylane.Option) *anylane.Model {
	t.Helper()
	model := c.load(t, options)
	c.Recheck(t, model)
	return model
}

func (c ModelCase) load(t testing.TB, options []anylane.Option) *anylane.Model {
	t.Helper()
	model, err := anylane.Load(c.Path, options...)
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, model)
	return model
}

func closeAtEnd(t testing.TB, model *anylane.Model) {
	t.Cleanup(func() {
		if err := model.Close(); err != nil {
			t.Error(err)
		}
	})
}

// Recheck runs the case on a model that is loaded already.
func (c ModelCase) Recheck(t testing.TB, model *anylane.Model) {
	t.Helper()
	out, err := model.Run(t.Context(), c.Inputs)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range c.Expected {
		got := out[name]
		if ir.Is8Bit(want.Type()) && got.Type() == want.Type() { // quantised, and so held to the tolerance too
			got, want = tensor.Of(ir.ToFloat64(got), got.Shape()...), tensor.Of(ir.ToFloat64(want), want.Shape()...)
		}
		if err := Compare(got, want, c.Tolerance); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if strings.Contains(c.Task, "classifier") && top(out[name]) != top(want) {
			t.Errorf("%s: the top class is %d, want %d", name, top(out[name]), top(want))
		}
	}
}

func top(t *tensor.Tensor) int {
	scores := ir.ToFloat64(t)
	return slices.Index(scores, slices.Max(scores))
}

// Models checks reference models at their own tolerances.
func Models(t *testing.T, names []string, options ...anylane.Option) {
	for _, name := range names {
		t.Run(name, func(t *testing.T) { ReadCase(t, name).Check(t, options...) })
	}
}
