//go:build linux && amd64 && !noopencl

package doctor

import (
	"os"
	"strings"
	"testing"

	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/testing/faulty"
	"github.com/anylane/anylane/opencl"
)

func TestAPhonesGPU(t *testing.T) {
	t.Setenv("ANYLANE_OPENCL", faulty.Build(t, t.TempDir()))
	examine := func(fault faulty.Fault, tasks []task) *Report {
		t.Setenv(faulty.Variable, faulty.Setting(fault, 1))
		device, err := gpu.Open(gpu.Cache(""))
		if err != nil {
			t.Fatal(err)
		}
		defer device.Close()
		e := patient()
		e.device = device
		return &Report{Report: new(opencl.Report), Examined: []Examination{{Results: e.runAll(t.Context(), "", tasks)}}}
	}

	checks := checksIn(backend.F32)
	if os.Getenv("ANYLANE_TEST_FULL") != "" {
		checks = checksIn(backend.F32, backend.F16, backend.Mixed)
	}
	if r := examine(faulty.None, checks); r.Examined[0].count(Passed) != len(checks) || r.HasFailures() {
		t.Errorf("a sound driver gets:\n%v", r)
	}
	for fault, phrase := range map[faulty.Fault]string{faulty.Drop: "computes wrongly", faulty.Reject: "build"} {
		r := examine(fault, checks[:3])
		if r.Examined[0].count(Failed) != 3 || !r.HasFailures() || !strings.Contains(r.String(), phrase) {
			t.Errorf("a driver with the fault %q gets:\n%v", fault, r)
		}
	}
}
