package clgpu

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func oneProduct() *sketch {
	s := newSketch()
	s.Out(s.Add(ops.MatMul{}, s.In(13, 19), s.Weights(19, 28)))
	return s
}

func TestTune(t *testing.T) {
	device, cache, s := mainDevice(t), t.TempDir(), oneProduct()
	d := newDriver(t, device, cache)
	_, err := d.Tune(t.Context(), time.Second, nil)
	says(t, err, nil, "run the model once")
	s.verify(t, d, backend.F32)

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = d.Tune(cancelled, time.Hour, nil)
	says(t, err, context.Canceled)

	var shares []float64
	results, err := d.Tune(t.Context(), 300*time.Millisecond, func(done float64) { shares = append(shares, done) })
	check(t, err)
	if len(results) != 1 || results[0].Tried < 2 || results[0].Best > results[0].Default {
		t.Fatalf("the results are %+v", results)
	}
	if !slices.IsSorted(shares) || shares[len(shares)-1] != 1 {
		t.Errorf("the progress was %v", shares)
	}
	if kernels := s.verify(t, newDriver(t, device, cache), backend.F32); !slices.Contains(kernels, results[0].Kernel) {
		t.Errorf("a later load ran %v, not %s", kernels, results[0].Kernel)
	}
}

func TestTuningFile(t *testing.T) {
	device, cache, s := mainDevice(t), t.TempDir(), oneProduct()
	d := newDriver(t, device, cache)
	unusual := method{M0: 3, N0: 8, K0: 8, Right: blocks{Lines: 8, Depth: 8, Run: 3, Deep: true}, Splits: 2}
	check(t, d.tuning.record(map[problem]method{matrices(13, 28, 19): unusual}))
	sound, err := os.ReadFile(d.tuning.path())
	check(t, err)
	change := func(from, to string) []byte { return bytes.Replace(sound, []byte(from), []byte(to), 1) }
	for name, file := range map[string][]byte{
		"sound": sound, "cut short": sound[:len(sound)/2], "another version": change(`"version": `, `"version": 9`),
		"another device": change(`"device": "`, `"device": "x`), "no such kernel": change(`"n0": 8`, `"n0": 7`),
	} {
		check(t, os.WriteFile(d.tuning.path(), file, 0o600))
		kernels := s.verify(t, newDriver(t, device, cache), backend.F32)
		if slices.Contains(kernels, unusual.String()) != (name == "sound") {
			t.Errorf("%s: the kernels were %v", name, kernels)
		}
	}

	// Weights in the tuned form must serve the shapes that were not tuned.
	check(t, os.WriteFile(d.tuning.path(), sound, 0o600))
	s = newSketch()
	s.Out(s.Add(ops.MatMul{}, s.In(67, 19), s.Weights(19, 28)))
	s.verify(t, newDriver(t, device, cache), backend.F32)
}

// Users keep these files, so neither a field's name nor a type's number may change within a version.
func TestTuningFileOfVersion1(t *testing.T) {
	cache := t.TempDir()
	d := newDriver(t, mainDevice(t), cache)
	check(t, writeWhole(filepath.Join(cache, "tuning", digest(identity(&d.device.Info))+".v1.json"), fmt.Appendf(nil, `{
		"version": 1, "device": %q, "entries": [{
			"problem": {
				"Batch": 2, "Rows": 5, "Columns": 28, "Channels": 19, "Left": 1, "Right": 3, "Constant": true,
				"Window": {"Axes": [
					{"In": 11, "Out": 5, "Size": 3, "Stride": 2, "Dilation": 2, "Before": 1, "After": 2},
					{"In": 1, "Out": 1, "Size": 1, "Stride": 1, "Dilation": 1},
					{"In": 1, "Out": 1, "Size": 1, "Stride": 1, "Dilation": 1}]}},
			"method": {"m0": 3, "n0": 8, "k0": 8, "group": 1, "image": true, "splits": 2,
				"right": {"lines": 8, "depth": 8, "run": 3, "deep": true, "interleave": true}}}]}`,
		identity(&d.device.Info))))
	p := problem{
		Batch: 2, Rows: 5, Columns: 28, Channels: 19, Left: tensor.Float32, Right: tensor.Float16, Constant: true,
		Window: windowOf([]ops.WindowAxis{{In: 11, Out: 5, Size: 3, Stride: 2, Dilation: 2, Before: 1, After: 2}}),
	}
	want := method{
		M0: 3, N0: 8, K0: 8, Group: 1, Image: true, Splits: 2,
		Right: blocks{Lines: 8, Depth: 8, Run: 3, Deep: true, Interleave: true},
	}
	if got, _ := d.tuning.lookUp(p); got != want {
		t.Errorf("the file gives %#v, expected %#v", got, want)
	}
}

func TestTuningAgainStartsWithTheEarlierWinner(t *testing.T) {
	d, p := newDriver(t, mainDevice(t), ""), matrices(13, 28, 19)
	winner := method{M0: 3, N0: 8, K0: 8, Right: panels, Splits: 2}
	check(t, d.tuning.record(map[problem]method{p: winner}))
	if first := d.newSearch(p).untried[0]; first != winner {
		t.Errorf("the search starts with %v, expected %v", first, winner)
	}
}

func TestTrialOfATransposedWindow(t *testing.T) {
	d, s := newDriver(t, mainDevice(t), sharedCache()), newSketch()
	paths["transposed conv"](s)
	s.verify(t, d, backend.F32)
	p := d.tuning.problems()[0]
	verifyMethod(t, d, p, d.family.choose(p, d.family.formFor(p), &d.device.Info))
}

func TestAWrongKernelFailsItsCheck(t *testing.T) {
	d, p := newDriver(t, mainDevice(t), sharedCache()), matrices(13, 28, 19)
	trial, err := d.newTrial(p)
	check(t, err)
	defer trial.Close()
	m := d.family.choose(p, d.family.formFor(p), &d.device.Info)
	check(t, trial.check(t.Context(), m))
	ir.Elements[float32](trial.left)[100] += 0.5 // the device keeps the old value
	says(t, trial.check(t.Context(), m), nil, "row 5")
}

func TestAnInterruptedSearchKeepsWhatItFinished(t *testing.T) {
	device, cache, s := mainDevice(t), t.TempDir(), oneProduct()
	s.Out(s.Add(ops.MatMul{}, s.In(23, 19), s.Weights(19, 29)))
	d := newDriver(t, device, cache)
	s.verify(t, d, backend.F32)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results, err := d.Tune(ctx, 300*time.Millisecond, func(float64) { cancel() })
	says(t, err, context.Canceled)
	if stored := newDriver(t, device, cache).tuning.read(); len(results) != 1 || len(stored) != 1 {
		t.Errorf("got %d results and stored %d, expected one of each", len(results), len(stored))
	}
}
