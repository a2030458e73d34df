package gpu_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/opencl"
)

func intel(t *testing.T) *opencl.Device {
	t.Helper()
	devices, err := opencl.Open(testenv.Intel(t))
	if failure, ok := errors.AsType[*opencl.NotFoundError](err); ok && (errors.Is(err, opencl.ErrNotInBuild) ||
		failure.Candidates[0].Fate == opencl.WrongArchitecture) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return devices[0]
}

func TestOpenNeverPicksACPU(t *testing.T) {
	t.Setenv("ANYLANE_OPENCL", testenv.Intel(t))
	if device, err := gpu.Open(); !errors.Is(err, opencl.ErrNoDevice) {
		t.Errorf("got %v and error %v", device, err)
	}
}

func TestOpenNamed(t *testing.T) {
	intel(t)
	t.Setenv("ANYLANE_OPENCL", testenv.Intel(t))
	for name, want := range map[string]string{
		"cpu": "", "auto": "", "opencl:0": "OpenCL", "gpu": "no OpenCL GPU", "opencl:1": "there is no opencl:1",
		"opencl:-1": "expected cpu, gpu", "": "expected cpu, gpu",
	} {
		device, err := gpu.OpenNamed(name, gpu.Cache(""))
		got := ""
		if err != nil {
			got = err.Error()
		} else if device != nil {
			got = "OpenCL"
		}
		device.Close()
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q gave %q, want %q", name, got, want)
		}
	}
}

func TestCacheFolderHoldsProgramsAndTuning(t *testing.T) {
	fromEnvironment, named := t.TempDir(), t.TempDir()
	t.Setenv("ANYLANE_CACHE", fromEnvironment)
	for _, c := range []struct {
		option gpu.Option
		used   []string
	}{{gpu.Cache(""), nil}, {gpu.Cache(named), []string{named}}, {nil, []string{fromEnvironment, named}}} {
		device, err := gpu.Open(gpu.Use(intel(t)), c.option)
		if err != nil {
			t.Fatal(err)
		}
		if y := run(device); !slices.Equal(y, []float32{13, 24}) {
			t.Errorf("got %v", y)
		}
		results, err := gpu.Tune(t.Context(), device, 100*time.Millisecond, nil)
		if err = errors.Join(err, device.Close()); err != nil || len(results) != 1 {
			t.Fatalf("got %v and error %v", results, err)
		}
		for _, folder := range []string{fromEnvironment, named} {
			for _, kind := range []string{"programs", "tuning"} {
				files, _ := os.ReadDir(filepath.Join(folder, kind))
				if (len(files) > 0) != slices.Contains(c.used, folder) {
					t.Errorf("with %v in use, %s has %d files of %s", c.used, folder, len(files), kind)
				}
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	device, err := gpu.Open(gpu.Use(intel(t)))
	if err != nil {
		t.Fatal(err)
	}
	defer device.Close()
	failure := func(_ any, err error) error { return err }
	for want, err := range map[string]error{
		"nil":            failure(gpu.Open(gpu.Use(nil))),
		"context is nil": failure(gpu.Open(gpu.UseContext(nil))),
		"model is nil":   gpu.Run(t.Context(), nil, nil, gpu.Tensors{}),
		"come from Load": gpu.Run(t.Context(), new(anylane.Model), nil, gpu.Tensors{}),
		"older than":     failure(gpu.Open(gpu.Use(new(opencl.Device)))),
		"gpu.Open":       failure(gpu.Tune(t.Context(), nil, time.Second, nil)),
		"budget":         failure(gpu.Tune(t.Context(), device, 0, nil)),
		"run the":        failure(gpu.Tune(t.Context(), device, time.Second, nil)),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, expected one with %q", err, want)
		}
	}
}
