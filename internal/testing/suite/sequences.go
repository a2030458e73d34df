package suite

import (
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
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

// A Sequence is consecutive runs on one stream, with the outputs that another engine gave for each.
type Sequence struct {
	Inputs, Expected []anylane.Tensors
	Tolerance        float64
	Quanta           int // if it is not 0, the largest difference in a quantised output, in place of Tolerance
}

// splitRuns sorts arrays that are named RUN/NAME by their runs.
func splitRuns(arrays anylane.Tensors) (runs []anylane.Tensors) {
	for {
		run := anylane.Tensors{}
		for key, array := range arrays {
			if name, found := strings.CutPrefix(key, fmt.Sprint(len(runs), "/")); found {
				run[name] = array
			}
		}
		if len(run) == 0 {
			return runs
		}
		runs = append(runs, run)
	}
}

// Step makes one of the runs on a stream, and compares its outputs.
func (s Sequence) Step(t testing.TB, stream *anylane.Stream, run int) {
	t.Helper()
	out, err := stream.Run(t.Context(), s.Inputs[run])
	if err != nil {
		t.Fatalf("run %d: %v", run, err)
	}
	for name, want := range s.Expected[run] {
		if err := s.compare(out[name], want); err != nil {
			t.Errorf("run %d, %s: %v", run, name, err)
		}
	}
}

func (s Sequence) compare(got, want *tensor.Tensor) error {
	if s.Quanta == 0 || !ir.IsInteger(want.Type()) || want.Type().Bits() > 16 || got.String() != want.String() {
		return Compare(got, want, s.Tolerance)
	}
	wanted := ir.ToFloat64(want)
	for i, e := range ir.ToFloat64(got) {
		if math.Abs(e-wanted[i]) > float64(s.Quanta) {
			return fmt.Errorf("element %d of %v is %v, want %v within %d", i, want, e, wanted[i], s.Quanta)
		}
	}
	return nil
}

// Check makes all the runs on a new stream, the later half again on a fork of it, and then all again after a reset.
func (s Sequence) Check(t testing.TB, model *anylane.Model) {
	t.Helper()
	stream, err := model.NewStream(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	steps := func(on *anylane.Stream, from, to int) {
		for run := from; run < to; run++ {
			s.Step(t, on, run)
		}
	}

	runs := len(s.Inputs)
	steps(stream, 0, runs/2)
	fork, err := stream.Fork(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer fork.Close()
	steps(stream, runs/2, runs)
	if err := stream.Reset(); err != nil {
		t.Fatal(err)
	}
	steps(fork, runs/2, runs)
	steps(stream, 0, runs)
}

// A StatefulModel is a TFLite file with variables that internal/tflite/testdata/state.py has made.
type StatefulModel struct {
	File []byte
	// Sequence has LiteRT's answers. It has no runs if anylane refuses the file.
	Sequence
}

// ReadStatefulModels returns all such models by name.
func ReadStatefulModels(t testing.TB) map[string]StatefulModel {
	t.Helper()
	parts := map[string]anylane.Tensors{} // by MODEL:PART
	models := map[string]StatefulModel{}
	for key, array := range readCompressedArchive(t, filepath.Join(testenv.Root(), "internal", "tflite", "testdata", "state.npz.gz")) {
		last := strings.LastIndex(key, ":")
		switch group, name := key[:last], key[last+1:]; {
		case name == "model" || name == "refused":
			models[group] = StatefulModel{File: array.Bytes()}
		case parts[group] == nil:
			parts[group] = anylane.Tensors{name: array}
		default:
			parts[group][name] = array
		}
	}

	for name, m := range models {
		m.Sequence = Sequence{splitRuns(parts[name+":inputs"]), splitRuns(parts[name+":expected"]), 1e-5, 1}
		models[name] = m
	}
	return models
}

func readCompressedArchive(t testing.TB, path string) anylane.Tensors {
	t.Helper()
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	reader, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	arrays, err := npy.DecodeArchive(data)
	if err != nil {
		t.Fatal(err)
	}
	return arrays
}

// Load loads the model, and closes it when the test ends.
func (m StatefulModel) Load(t testing.TB, options ...anylane.Option) *anylane.Model {
	t.Helper()
	model, err := anylane.LoadBytes(m.File, options...)
	if err != nil {
		t.Fatal(err)
	}
	closeAtEnd(t, model)
	return model
}

// Variables checks that streams carry the variables of each StatefulModel as LiteRT does.
func Variables(t *testing.T, options ...anylane.Option) {
	models := ReadStatefulModels(t)
	for _, name := range slices.Sorted(maps.Keys(models)) {
		if m := models[name]; len(m.Inputs) > 0 {
			t.Run(name, func(t *testing.T) { m.Check(t, m.Load(t, options...)) })
		}
	}
}
