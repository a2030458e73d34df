package clgpu

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/tuner"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

func oneProduct() *testGraph {
	s := newTestGraph()
	s.Out(s.Add(ops.MatMul{}, s.In(13, 19), s.Weights(19, 28)))
	return s
}

func TestTune(t *testing.T) {
	device := mainDevice(t)
	cache := t.TempDir()
	s := oneProduct()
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
	device := mainDevice(t)
	cache := t.TempDir()
	s := oneProduct()
	d := newDriver(t, device, cache)
	unusual := gemm.Config{M0: 3, N0: 8, K0: 8, Right: gemm.Layout{Lines: 8, Depth: 8, Run: 3, Deep: true}, Splits: 2}
	check(t, d.Tuning.Record(map[gemm.Problem]gemm.Config{matrices(13, 28, 19): unusual}))
	sound, err := os.ReadFile(d.Tuning.Path())
	check(t, err)
	change := func(from, to string) []byte { return bytes.Replace(sound, []byte(from), []byte(to), 1) }
	for name, file := range map[string][]byte{
		"sound": sound, "cut short": sound[:len(sound)/2], "another version": change(`"version": `, `"version": 9`),
		"another device": change(`"device": "`, `"device": "x`), "no such kernel": change(`"n0": 8`, `"n0": 7`),
	} {
		check(t, os.WriteFile(d.Tuning.Path(), file, 0o600))
		kernels := s.verify(t, newDriver(t, device, cache), backend.F32)
		if slices.Contains(kernels, unusual.String()) != (name == "sound") {
			t.Errorf("%s: the kernels were %v", name, kernels)
		}
	}

	// Weights in the tuned format must serve the shapes that were not tuned.
	check(t, os.WriteFile(d.Tuning.Path(), sound, 0o600))
	s = newTestGraph()
	s.Out(s.Add(ops.MatMul{}, s.In(67, 19), s.Weights(19, 28)))
	s.verify(t, newDriver(t, device, cache), backend.F32)
}

// Users keep these files, so neither a field's name nor a type's number may change within a version.
func TestTuningFileOfVersion1(t *testing.T) {
	cache := t.TempDir()
	d := newDriver(t, mainDevice(t), cache)
	check(t, clcache.WriteAtomically(filepath.Join(cache, "tuning",
		clcache.Digest(clcache.Identity(&d.CL.Info))+".v1.json"), fmt.Appendf(nil, `{
		"version": 1, "device": %q, "entries": [{
			"problem": {
				"Batch": 2, "Rows": 5, "Columns": 28, "Channels": 19, "Left": 1, "Right": 3, "Constant": true,
				"Window": {"Axes": [
					{"In": 11, "Out": 5, "Size": 3, "Stride": 2, "Dilation": 2, "Before": 1, "After": 2},
					{"In": 1, "Out": 1, "Size": 1, "Stride": 1, "Dilation": 1},
					{"In": 1, "Out": 1, "Size": 1, "Stride": 1, "Dilation": 1}]}},
			"method": {"m0": 3, "n0": 8, "k0": 8, "group": 1, "image": true, "splits": 2,
				"right": {"lines": 8, "depth": 8, "run": 3, "deep": true, "interleave": true}}}]}`,
		clcache.Identity(&d.CL.Info))))
	p := gemm.Problem{
		Batch: 2, Rows: 5, Columns: 28, Channels: 19, Left: tensor.Float32, Right: tensor.Float16, Constant: true,
		Window: gemm.WindowOf([]ops.WindowAxis{{In: 11, Out: 5, Size: 3, Stride: 2, Dilation: 2, Before: 1, After: 2}}),
	}
	want := gemm.Config{
		M0: 3, N0: 8, K0: 8, Group: 1, Image: true, Splits: 2,
		Right: gemm.Layout{Lines: 8, Depth: 8, Run: 3, Deep: true, Interleave: true},
	}
	if got, _ := d.Tuning.Lookup(p); got != want {
		t.Errorf("the file gives %#v, expected %#v", got, want)
	}
}

func TestTuningAgainStartsWithTheEarlierWinner(t *testing.T) {
	d := newDriver(t, mainDevice(t), "")
	p := matrices(13, 28, 19)
	winner := gemm.Config{M0: 3, N0: 8, K0: 8, Right: gemm.Panels, Splits: 2}
	check(t, d.Tuning.Record(map[gemm.Problem]gemm.Config{p: winner}))
	if first := tuner.NewSearch(d.Device, p).Untried[0]; first != winner {
		t.Errorf("the search starts with %v, expected %v", first, winner)
	}
}

func TestTrialOfATransposedWindow(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	s := newTestGraph()
	paths["transposed conv"](s)
	s.verify(t, d, backend.F32)
	p := d.Tuning.SeenProblems()[0]
	verifyConfig(t, d, p, d.Family.Choose(p, d.Family.WeightFormat(p), &d.CL.Info))
}

func TestAWrongKernelFailsItsCheck(t *testing.T) {
	d := newDriver(t, mainDevice(t), sharedCache())
	p := matrices(13, 28, 19)
	trial, err := tuner.NewTrial(d.Device, p)
	check(t, err)
	defer trial.Close()
	m := d.Family.Choose(p, d.Family.WeightFormat(p), &d.CL.Info)
	check(t, trial.Check(t.Context(), m))
	ir.Elements[float32](trial.Left)[100] += 0.5 // the device keeps the old value
	says(t, trial.Check(t.Context(), m), nil, "row 5")
}

func TestAnInterruptedSearchKeepsWhatItFinished(t *testing.T) {
	device := mainDevice(t)
	cache := t.TempDir()
	s := oneProduct()
	s.Out(s.Add(ops.MatMul{}, s.In(23, 19), s.Weights(19, 29)))
	d := newDriver(t, device, cache)
	s.verify(t, d, backend.F32)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	results, err := d.Tune(ctx, 300*time.Millisecond, func(float64) { cancel() })
	says(t, err, context.Canceled)
	if stored := newDriver(t, device, cache).Tuning.Read(); len(results) != 1 || len(stored) != 1 {
		t.Errorf("got %d results and stored %d, expected one of each", len(results), len(stored))
	}
}

// The first release wrote testdata/cache on Intel's runtime, for five convolutions of ResNet-8.
func TestTuningFileOfTheFirstRelease(t *testing.T) {
	device := openLibrary(t, testenv.Intel(t))
	device.Name = "AMD EPYC"
	device.DeviceVersion = "OpenCL 3.1 (Build 0)"
	device.DriverVersion = "2026.22.10.0.01_160000"
	device.Platform = "Intel(R) OpenCL"
	device.PlatformVersion = "OpenCL 3.1 LINUX"
	device.ComputeUnits = 2

	s := newTestGraph()
	for _, c := range []struct{ side, channels, filters, stride int }{
		{32, 16, 16, 1}, {32, 16, 32, 2}, {16, 32, 32, 1}, {16, 32, 64, 2}, {8, 64, 64, 1},
	} {
		s.Out(s.conv(s.In(1, c.side, c.side, c.channels), s.Weights(c.filters, 3, 3, c.channels), nil, c.stride, 1))
	}

	cache := t.TempDir()
	untuned := s.verify(t, newDriver(t, device, cache), backend.F32)
	check(t, os.CopyFS(cache, os.DirFS("testdata/cache")))
	d := newDriver(t, device, cache)
	tuned := s.verify(t, d, backend.F32)

	// One entry has a wider tile than the default.
	const wider = "gemm_direct_4x8x4"
	if count(tuned, wider) != 1 || count(untuned, wider) != 0 {
		t.Errorf("the kernels are %v with the file, and %v without", tuned, untuned)
	}

	problems := d.Tuning.SeenProblems()
	if entries := d.Tuning.Read(); len(entries) != 5 || len(problems) != 5 {
		t.Errorf("%d entries were read for %d problems, expected 5 of each", len(entries), len(problems))
	}
	for _, p := range problems {
		if _, found := d.Tuning.Lookup(p); !found {
			t.Errorf("%v has no entry", p)
		}
	}

	// Migrating the entries shows that no key or value is lost, and leaves the old file to the old release.
	oldPath := strings.Replace(d.Tuning.Path(), ".v2.", ".v1.", 1)
	released, err := os.ReadFile(oldPath)
	check(t, err)
	check(t, d.Tuning.Record(nil))
	migrated, err := os.ReadFile(d.Tuning.Path())
	check(t, err)
	if !bytes.Equal(migrated, bytes.Replace(released, []byte(`"version": 1`), []byte(`"version": 2`), 1)) {
		t.Errorf("the file has become\n%s", migrated)
	}
	if kept, _ := os.ReadFile(oldPath); !bytes.Equal(kept, released) {
		t.Errorf("the old file has become\n%s", kept)
	}
}

func TestMigrationLeavesWinogradWhereItRan(t *testing.T) {
	large, small := filtered(matrices(0, 512, 512), 1, 3, 1), filtered(matrices(0, 64, 64), 1, 3, 1)
	large.Rows *= 16
	tiled := gemm.Config{M0: 4, N0: 4, K0: 16, LocalM: 8, LocalN: 16, Right: gemm.Panels}
	device := &opencl.Info{
		Family: opencl.NVIDIA, LocalMemory: 48 << 10, MaxWorkGroupSize: 1024, MaxWorkItemSizes: [3]int{1024, 1024, 64},
	}
	tuning := clcache.NewTuning(device, clcache.Dir(t.TempDir()))
	file, err := json.Marshal(map[string]any{
		"version": 1, "device": clcache.Identity(device),
		"entries": []map[string]any{{"problem": large, "method": tiled}, {"problem": small, "method": tiled}},
	})
	check(t, err)
	check(t, clcache.WriteAtomically(strings.Replace(tuning.Path(), ".v2.", ".v1.", 1), file))

	winograd := tiled
	winograd.Winograd = true
	if got := tuning.Read(); got[large] != winograd || got[small] != tiled {
		t.Errorf("the entries have become %+v", got)
	}
}

func TestRecordingKeepsEntriesThatCannotRun(t *testing.T) {
	d := newDriver(t, mainDevice(t), t.TempDir())
	check(t, d.Tuning.Record(map[gemm.Problem]gemm.Config{matrices(13, 28, 19): {M0: 4, N0: 7, K0: 4}}))
	check(t, d.Tuning.Record(map[gemm.Problem]gemm.Config{matrices(14, 28, 19): {M0: 4, N0: 4, K0: 4}}))
	if file, _ := os.ReadFile(d.Tuning.Path()); !bytes.Contains(file, []byte(`"n0": 7`)) {
		t.Errorf("the file has become\n%s", file)
	}
}

func TestProcessesThatTuneAtOnceLoseNothing(t *testing.T) {
	const processes, each = 4, 25
	device := &opencl.Info{Name: "shared"}
	if message := os.Getenv(childVariable); message != "" {
		number, cache, _ := strings.Cut(message, " ")
		columns, err := strconv.Atoi(number)
		check(t, err)
		tuning := clcache.NewTuning(device, clcache.Dir(cache))
		for rows := range each {
			winner := gemm.Config{M0: 4, N0: 4, K0: 4, Right: gemm.Panels}
			check(t, tuning.Record(map[gemm.Problem]gemm.Config{matrices(rows, columns, 8): winner}))
		}
		return
	}

	cache := t.TempDir()
	var all sync.WaitGroup
	for i := range processes {
		all.Go(func() { inChild(t, fmt.Sprint(i, " ", cache)) })
	}
	all.Wait()
	if stored := clcache.NewTuning(device, clcache.Dir(cache)).Read(); len(stored) != processes*each {
		t.Errorf("%d entries are stored, expected %d", len(stored), processes*each)
	}
}

// Whatever the tuner may choose for a phone must be offered, pass its check, and be what a later load runs.
func TestTunerCoversImagesWinogradAndDepthwise(t *testing.T) {
	s := newTestGraph()
	x := s.Map(ir.Neg, s.In(1, 9, 10, 8))
	s.Out(s.conv(x, s.Weights(12, 3, 3, 8), s.Weights(12), 1, 1), s.conv(x, s.Weights(8, 3, 3, 1), s.Weights(8), 2, 8))
	d := withFamily(newDriver(t, mainDevice(t), ""), opencl.Mali)
	s.verify(t, d, backend.F32)
	dense, depthwise := d.Tuning.SeenProblems()[0], d.Tuning.SeenProblems()[1]

	for _, c := range []struct {
		problem gemm.Problem
		kernel  string
		wanted  func(gemm.Config) bool
	}{
		{dense, "winograd_out", func(m gemm.Config) bool { return m.Winograd }},
		{dense, "gemm_direct_4x8x4_texture", func(m gemm.Config) bool { return m.LeftImage && m.M0 == 4 && m.N0 == 8 }},
		{depthwise, "depthwise_3x4", func(m gemm.Config) bool { return m.M0 == 3 && !m.LeftImage }},
		{depthwise, "depthwise_4x4_texture", func(m gemm.Config) bool { return m.M0 == 4 && m.LeftImage }},
	} {
		candidates := tuner.Candidates(d.Device, c.problem)
		i := slices.IndexFunc(candidates, c.wanted)
		if i < 0 {
			t.Fatalf("%s is not among %v", c.kernel, candidates)
		}

		verifyConfig(t, d, c.problem, candidates[i])
		check(t, d.Tuning.Record(map[gemm.Problem]gemm.Config{c.problem: candidates[i]}))
		if kernels := s.verify(t, d, backend.F32); !slices.Contains(kernels, c.kernel) {
			t.Errorf("the kernels are %v, expected %s", kernels, c.kernel)
		}
	}
}
