package main

import (
	"path/filepath"
	"testing"

	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/opencl"
)

// usePoCL makes that runtime the only OpenCL device.
func (s *shell) usePoCL() {
	library := testenv.PoCL(s)
	if _, err := opencl.Open(library); err != nil {
		testenv.Missing(s, "a PoCL that this build can load", err.Error())
	}
	s.set("ANYLANE_OPENCL", library)
}

// checkDevices holds the JSON to the fields that are promised.
func (s *shell) checkDevices(ids ...string) {
	var entries []map[string]any
	s.decode(s.succeeds("devices --json"), &entries)
	if len(entries) != len(ids) {
		s.Fatalf("got %v, want %q", entries, ids)
	}
	for i, entry := range entries {
		lanes, _ := entry["lanes"].(map[string]any)
		if size, _ := lanes["size"].(float64); entry["id"] != ids[i] || size < 1 || lanes["source"] == "" {
			s.Errorf("entry %d is %v", i, entry)
		}
		for _, key := range []string{"name", "kind", "fp16", "image_from_buffer", "pitch_alignment"} {
			if entry[key] == nil {
				s.Errorf("%s has no %s", ids[i], key)
			}
		}
	}
}

func TestWithoutADriver(t *testing.T) {
	s := newShell(t)
	s.write("pair.onnx", tinyonnx.Pair())
	s.checkDevices("cpu")
	s.match(s.succeeds("devices"), `\Adevice .*\ncpu +CPU .*instruction sets .*go\n\z`)
	stdout, stderr := s.exits(0, "bench pair.onnx --device auto --runs 1 --shape n=2")
	s.match(stdout, `^device +CPU`)
	s.match(stderr, `\Arunning on the CPU: .+\n\z`)
	s.refuses(exitFailure, map[string]string{
		"run pair.onnx --device gpu": `opencl`, "run pair.onnx --device opencl:0": `opencl`, "tune pair.onnx": `opencl`,
		"demo --device gpu": `opencl`,
	})
	stdout, _ = s.exits(exitFailure, "doctor")
	s.match(stdout, `^Result$`, `^What to do$`)
	s.set("ANYLANE_ISA", "mmx")
	s.refuses(exitFailure, map[string]string{"devices": `ANYLANE_ISA.*"mmx"`})
}

func TestFullDoctorWithoutADriver(t *testing.T) {
	s := newShell(t)
	stdout, stderr := s.exits(0, "doctor --full")
	s.match(stdout, `^What to do$`, `^cpu: CPU`, `^  checks and benchmarks: \d+ passed`)
	s.match(stderr, `^CPU .*: 1×1 convolution in f32$`)
	s.refuses(exitUsage, map[string]string{"doctor --full --root .": `cannot be combined`})
}

func TestDoctorExaminesACopy(t *testing.T) {
	s := newShell(t)
	s.write("phone/system/build.prop", []byte("ro.product.cpu.abi=arm64-v8a\n"))
	s.write("phone/vendor/lib64/egl/libGLES_mali.so", []byte("not a library"))
	stdout, _ := s.exits(exitFailure, "doctor --root phone")
	s.match(stdout, `libGLES_mali.so +damaged`, `uses-native-library`)
	stdout, _ = s.exits(exitFailure, "doctor --root phone --json")
	var report opencl.Report
	s.decode(stdout, &report)
	if report.OS != "android" || report.OK {
		t.Errorf("got %+v", report)
	}
	s.refuses(exitFailure, map[string]string{"doctor --root absent": `absent`})
}

func TestWithPoCL(t *testing.T) {
	s := newShell(t)
	s.usePoCL()
	s.checkDevices("cpu", "opencl:0")
	s.match(s.succeeds("doctor"), `ran a kernel`)
	s.write("pair.onnx", tinyonnx.Pair())
	s.write("rare.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 2, 2), tinyonnx.Output("y", "NonZero", "x")))
	s.match(s.succeeds("bench pair.onnx --device opencl:0 --strict --precision mixed --runs 1 --profile"),
		`^step +ms +time +GFLOP/s +kernel`, `^precision +mixed$`)
	s.match(s.succeeds("bench pair.onnx --device auto --runs 1"), `^device +CPU`)
	s.match(s.succeeds("inspect rare.onnx --device opencl:0"), `leaves these to the CPU:\n +NonZero +"y"`)
	s.refuses(exitFailure, map[string]string{
		"run pair.onnx --device opencl:1":          `the last .* is opencl:0`,
		"run pair.onnx --device gpu":               `no OpenCL GPU`,
		"run rare.onnx --device opencl:0 --strict": `cannot run:\n +NonZero`,
	})
}

func TestTune(t *testing.T) {
	s := newShell(t)
	s.usePoCL()
	weights := tinyonnx.Weights("w", tinyonnx.Float, make([]byte, 4*16*8), 16, 8)
	s.write("model.onnx", tinyonnx.Model(tinyonnx.Input("x", tinyonnx.Float, 12, 16), weights, tinyonnx.Output("y", "MatMul", "x", "w")))
	s.match(s.succeeds("tune model.onnx --device opencl:0 --budget 300ms"), `^12×8×16.* ms +\d+ +gemm`, `^all 1 `)
	if files, _ := filepath.Glob(s.path("cache/tun*")); files == nil {
		t.Error("nothing was kept")
	}
}
