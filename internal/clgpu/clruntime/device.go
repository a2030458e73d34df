// Package clruntime runs launches on an OpenCL device. It knows no operator. A Device is shared by all models, an
// Engine belongs to one model, and a State to one run at a time.
//
//	device.go      the context, the programs and the tuning that models share
//	engine.go      one model's resources
//	ptx.go         whether inline PTX builds
//	memory.go      device memory
//	arenaimage.go  images through which kernels read activations
//	storage.go     which values are stored as halves
//	preparer.go    what lowering a node gives
//	launch.go      a launch and its arguments, as lowering describes them
//	workgroup.go   the shape of a launch's work-groups
//	recorder.go    launches that run outside a plan, and programs that are built ahead of need
//	state.go       a run: load the plan, enqueue its steps, wait
//	inspect.go     a run that stops after each step
//	scheduling.go  priority hints, and how often a queue is flushed
//	replay.go      command buffers
//	combine.go     runs several small steps as one launch
//	kernel.go      kernel objects, and the binding of their arguments
//	transfer.go    inputs and outputs: zero-copy, or staged in page-locked memory
//	borrowed.go    the caller's own context and buffers
//	copier.go      the parallel copy to and from that memory
//	affinity_*.go  keeps the copying threads on separate cores
package clruntime

import (
	"errors"
	"fmt"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clbridge"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/opencl"
)

// ErrClosed is the error for opening a model on a closed device.
var ErrClosed = errors.New("the device is closed")

// unexported is what package opencl offers to this package alone.
var unexported = clbridge.Registered.(clbridge.Functions[
	opencl.Device, opencl.Context, opencl.Queue, opencl.Kernel, opencl.Buffer])

// A Device is what the models on one OpenCL device share: its context, its built programs and its tuning.
type Device struct {
	CL      *opencl.Device
	Family  gemm.Family
	Library *clcache.Library
	Tuning  *clcache.Tuning

	flushEvery    flushInterval
	sharesContext bool // it is the caller's

	mutex   sync.Mutex
	context *opencl.Context // made for the first engine, since that can take half a second
	engines int
	closed  bool
}

// NewDevice checks that a device can run the kernels. It allocates nothing there. Programs and tuning are kept in the
// folder cache, unless that is empty.
func NewDevice(device *opencl.Device, cache string) (*Device, error) {
	if device == nil {
		return nil, errors.New("the OpenCL device is nil")
	}
	// The language's version reads as zero where the driver would not tell it.
	if !device.Version.AtLeast(1, 2) || device.CVersion.Major > 0 && !device.CVersion.AtLeast(1, 2) {
		return nil, fmt.Errorf("%s (%s) is older than OpenCL 1.2, which the kernels need; use the CPU: %w",
			device.Name, device.DeviceVersion, errors.ErrUnsupported)
	}
	return &Device{
		CL: device, Family: gemm.FamilyOf(&device.Info),
		Library:    clcache.NewLibrary(device, clcache.Dir(cache)),
		Tuning:     clcache.NewTuning(&device.Info, clcache.Dir(cache)),
		flushEvery: flushIntervalOf(&device.Info),
	}, nil
}

// Name implements backend.Driver.
func (d *Device) Name() string { return d.CL.Name }

// Check implements backend.Driver.
func (d *Device) Check(s backend.Settings) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case d.closed:
		return ErrClosed
	case s.Precision == backend.F16 && !d.CL.FP16:
		return fmt.Errorf("%s lacks cl_khr_fp16, which precision f16 needs; use precision mixed instead: %w",
			d.CL.Name, errors.ErrUnsupported)
	case s.Precision == backend.BF16:
		return fmt.Errorf("precision bf16 is for CPUs; on %s use precision mixed instead: %w", d.CL.Name, errors.ErrUnsupported)
	}
	return nil
}

// AcquireContext returns the context, which stays open until release.
func (d *Device) AcquireContext() (_ *opencl.Context, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return nil, ErrClosed
	}
	if d.context == nil {
		if d.context, err = d.newContext(); err != nil {
			return nil, err
		}
	}
	d.engines++
	return d.context, nil
}

// ReleaseContext undoes one AcquireContext.
func (d *Device) ReleaseContext() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.engines--
	return d.closeIfIdle()
}

// Close implements backend.Driver.
func (d *Device) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	return d.closeIfIdle()
}

func (d *Device) closeIfIdle() error {
	if !d.closed || d.engines > 0 {
		return nil
	}
	if d.sharesContext {
		return d.Library.Trim(0)
	}
	return errors.Join(d.Library.Trim(0), d.context.Close())
}
