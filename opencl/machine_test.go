package opencl

import (
	"encoding/json"
	"testing"

	"github.com/anylane/anylane/opencl/internal/search"
)

// exercise runs kernels on whatever the search found on this machine, and logs it.
func exercise(t *testing.T, d *discovery) {
	report := d.report()
	t.Logf("\n%v", report)
	for i, device := range d.devices {
		t.Logf("%s", must(json.Marshal(report.Devices[i]))(t))
		equal(t, report.Devices[i].Error, "")
		newBench(t, device).computes()
		if device.Family == NVIDIA && device.Platform == "NVIDIA CUDA" {
			equal(t, report.Devices[i].Lanes, Lanes{32, VendorQuery})
		}
		if device.Kind == GPU {
			equal(t, must(d.bestGPU())(t).Kind, GPU)
			binding(t, newBench(t, device))
		}
	}
}

func TestThisMachine(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	d := findDefault()
	if len(d.devices) == 0 {
		t.Skip(d.notFound())
	}
	exercise(t, d)
}

// The vendors' libraries must be found by their names alone.
func TestThisMachineWithNoLoaderAndNoICDFile(t *testing.T) {
	if !inOwnProcess(t) {
		return
	}
	d := newDiscovery(search.Running())
	d.run(d.system.Drivers())
	for _, c := range d.candidates {
		if c.Name == "libpocl.so.2" && c.Path != "" && c.Fate != WrongArchitecture {
			equal(t, c.Fate, Works)
		}
	}
	if len(d.devices) == 0 {
		t.Skip(d.notFound())
	}
	exercise(t, d)
}

func TestLoaderAndVendorLibraryGiveOneDevice(t *testing.T) {
	pocl := openRuntime(t, "PoCL")
	d := findNamed("the test", []string{"libOpenCL.so.1", pocl.Library})
	if d.candidates[0].Fate != Works {
		t.Skipf("needs a loader that knows PoCL: %+v", d.candidates[0])
	}
	count := 0
	for _, device := range d.devices {
		if device.Name == pocl.Name {
			count++
		}
	}
	equal(t, count, 1)
}
