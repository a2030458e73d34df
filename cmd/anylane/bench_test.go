package main

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
)

func TestBenchGivesJSONAProfileAndATrace(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", upscalerModel)
	text := s.succeeds("bench model.onnx --shape image=1x3x9x11 --threads 1 --runs 3 --json --profile --trace t.json")
	s.match(text, `"device": "CPU`, `"threads": 1,`, `"runs": 3,`, `"load_ms"`, `"first_ms"`, `"median_ms"`, `"p99_ms"`)
	var result benchResult
	s.decode(text, &result)
	var steps, kernels cost
	for _, step := range result.Profile.Steps {
		steps.add(step)
	}
	for _, kernel := range result.Profile.Kernels {
		kernels.Steps, kernels.Flops = kernels.Steps+kernel.Steps, kernels.Flops+kernel.Flops
	}
	const weights = 9 * (3*32 + 6*32*32 + 32*12)
	if ratio := steps.Flops / (2 * weights * 9 * 11); ratio < 1 || ratio > 1.05 || kernels.Flops != steps.Flops ||
		kernels.Steps != steps.Steps {
		t.Errorf("the steps add up to %+v, and the kernels to %+v", steps, kernels)
	}
	var trace struct{ TraceEvents []struct{ Ph, Name string } }
	s.decode(string(s.read("t.json")), &trace)
	if len(trace.TraceEvents) != 1+steps.Steps {
		t.Errorf("the trace of %d steps is %+v", steps.Steps, trace)
	}
	s.match(s.succeeds("bench model.onnx --shape 1x3x9x11 --time 1ms --profile"),
		`^step +ms +time +GFLOP/s .*kernel +node$`, `Conv.*"conv0"`, ` all$`, `^median +[\d.]+ ms$`)
}

func TestShapesAreGivenLearntOrGuessed(t *testing.T) {
	s := newShell(t)
	s.write("model.onnx", tinyonnx.Model(
		tinyonnx.Input("ids", tinyonnx.Int64, "batch", "sequence"), tinyonnx.Input("mask", tinyonnx.Int64, "batch", "sequence"),
		tinyonnx.Input("photo", tinyonnx.Float, "batch", "c", "h", "w"), tinyonnx.Output("y", "Mul", "ids", "mask")))
	s.writeArray("ids.npy", tensor.New(tensor.Int32, 2, 5))
	for flags, want := range map[string][]int{
		"": {1, 128}, "--shape mask=3x7": {3, 7}, "--shape sequence=9 --shape batch=2": {2, 9}, "ids.npy": {2, 5},
	} {
		var result benchResult
		s.decode(s.succeeds("bench model.onnx --runs 1 --json "+flags), &result)
		shapes := map[string][]int{"ids": want, "mask": want, "photo": {want[0], 3, 224, 224}}
		if difference := cmp.Diff(shapes, result.Shapes); difference != "" {
			t.Errorf("%q: %s", flags, difference)
		}
	}
	s.refuses(exitUsage, map[string]string{"bench model.onnx --shape z=1": `"z", which is neither`})
	s.refuses(exitFailure, map[string]string{
		"bench model.onnx --shape ids=1x2x3":                `expected int64\[batch sequence\]`,
		"bench model.onnx --shape ids=999999999x999999999":  `too large`,
		"bench model.onnx --shape ids=1x2 --shape mask=1x3": `The inputs were made up`,
	})
}

func TestMadeUpIntegersAreValid(t *testing.T) {
	for name, want := range map[string][2]int64{
		"input_ids": {0, 1}, "attention_mask": {1, 1}, "token_type_ids": {0, 0}, "position_ids": {0, 31},
		"sr": {16000, 16000},
	} {
		port := anylane.Port{Name: name, Type: tensor.Int64, Shape: []int{2, 32}}
		values := ir.ToInt64(synthesise(port, rand.New(rand.NewPCG(1, 2))))
		if got := [2]int64{slices.Min(values), slices.Max(values)}; got != want {
			t.Errorf("%s ranges over %v, want %v", name, got, want)
		}
	}
}

func TestQuantiles(t *testing.T) {
	var times []time.Duration
	for _, i := range rand.Perm(200) {
		times = append(times, time.Duration(i+1)*time.Millisecond)
	}
	for share, want := range map[float64]float64{0: 1, 0.5: 100, 0.99: 198, 1: 200} {
		if got := quantile(times, share); got != want {
			t.Errorf("quantile %v is %v, want %v", share, got, want)
		}
	}
}
