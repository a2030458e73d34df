// Package selfcheck makes a GPU prove itself. No test here has met the drivers that users have, so each model is checked
// where it runs, and the CPU takes over where the caller allows that. docs/gpu-design.md gives the reasons.
//
//	device.go     which drivers are checked, and the device that chooses for itself
//	model.go      loading a model on a GPU, and leaving that for the CPU
//	trial.go      timing the GPU beside the CPU
//	catchup.go    finishing a check that a deadline has interrupted
//	checker.go    running a program one operation at a time
//	operand.go    reading and spoiling values on the device
//	reference.go  computing one node on the CPU
//	compare.go    whether two results agree
//	verdict.go    what is known of a model on a device, and its file
//	marker.go     noticing that a process died inside the driver
package selfcheck

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/opencl"
)

// unchecked is set by the linker for bench/run phones, whose driver compiles kernels and runs none.
var unchecked string

var provenRuntimes = []string{"Intel", "Portable Computing Language", "rusticl"}

// isProven reports whether this project's tests have run on a device's family of drivers.
func isProven(device *opencl.Info) bool {
	switch {
	case device.Family == opencl.NVIDIA:
		return strings.HasPrefix(device.Platform, "NVIDIA")
	case device.Family == "" && device.Platform == "Oclgrind":
		return true
	}
	isInPlatform := func(runtime string) bool { return strings.Contains(device.Platform, runtime) }
	return device.Kind == opencl.CPU && slices.ContainsFunc(provenRuntimes, isInPlatform)
}

// A Device is a GPU whose models are checked. It implements plan.Supervisor.
type Device struct {
	*clgpu.Driver
	cache     string // the folder for verdicts, or "" for none
	mayUseCPU bool
}

// Named returns the driver for a device that was asked for by name. A model runs there or fails.
func Named(driver *clgpu.Driver, cache string) backend.Driver {
	if isProven(&driver.CL.Info) || unchecked != "" {
		return driver
	}
	return &Device{Driver: driver, cache: cache}
}

// Auto returns a driver whose models use the GPU that find returns while that is right and faster, and otherwise host.
func Auto(find func() (*clgpu.Driver, error), host backend.Driver, cache string) backend.Driver {
	search := openVerdict(cache, "search")
	if reason := search.suspension("the OpenCL drivers"); reason != "" {
		return absent{host, reason}
	}
	search.marker.enter()
	driver, err := find()
	search.marker.leave()

	if missing, ok := errors.AsType[*opencl.NotFoundError](err); ok {
		return absent{host, fmt.Sprintf("%s. %s", missing.Reason, missing.Remedy)}
	}
	if err != nil {
		return absent{host, err.Error()}
	}
	return &Device{Driver: driver, cache: cache, mayUseCPU: true}
}

// GPUOf returns the OpenCL driver in a driver from this package, or nil if it has none.
func GPUOf(driver backend.Driver) *clgpu.Driver {
	if checked, ok := driver.(*Device); ok {
		return checked.Driver
	}
	gpu, _ := driver.(*clgpu.Driver)
	return gpu
}

// Resolve implements plan.Supervisor.
func (d *Device) Resolve(t plan.Target) plan.Target {
	t.Device, t.Supervisor = d.Driver, d
	if d.mayUseCPU {
		t.Settings = nearestSettings(d.Driver, t.Settings)
	}
	return t
}

// nearestSettings replaces F16 or BF16 with Mixed on a device that lacks it, so that one program can ask for it everywhere.
func nearestSettings(driver backend.Driver, s backend.Settings) backend.Settings {
	if (s.Precision == backend.F16 || s.Precision == backend.BF16) && errors.Is(driver.Check(s), errors.ErrUnsupported) {
		s.Precision = backend.Mixed
	}
	return s
}

// onCPU returns the target for a model that does without the GPU.
func onCPU(t plan.Target, reason string) plan.Target {
	t.Device, t.Fallback = t.Fallback, nil
	t.Settings = nearestSettings(t.Device, t.Settings)
	t.Supervisor, t.Reason = nil, reason
	return t
}

// absent is the CPU in place of a GPU that cannot be opened.
type absent struct {
	backend.Driver
	reason string
}

// Resolve implements plan.Resolver.
func (a absent) Resolve(t plan.Target) plan.Target { return onCPU(t, a.reason) }

// IsDeviceFault reports whether an error is the GPU's or its driver's, and not the caller's.
func IsDeviceFault(err error) bool {
	_, fromDriver := errors.AsType[*opencl.Error](err)
	_, isWrong := errors.AsType[wrongAnswer](err)
	_, isUnsupported := errors.AsType[*opencl.UnsupportedError](err)
	return fromDriver || isWrong || isUnsupported || errors.Is(err, opencl.ErrOutOfMemory) ||
		errors.Is(err, backend.ErrTooLarge) || errors.Is(err, clruntime.ErrGroupSize) || errors.Is(err, backend.ErrInternal)
}
