// Package clgpu is the back end for OpenCL devices.
//
// An operator turns operands into launches, each of which names a function: a kernel file with its definitions and a
// printed element-wise formula. No size is ever among those, so a model needs the same few functions for all of its
// shapes. The driver builds each once, and a state gives it the arguments of each launch and keeps them there for as
// long as the plan stays the same.
package clgpu

import (
	"errors"
	"fmt"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/opencl"
)

var errClosed = errors.New("the device is closed")

// A Driver is one OpenCL device. It implements backend.Driver.
type Driver struct {
	device  *opencl.Device
	family  family
	library library
	tuning  tuning

	mutex   sync.Mutex
	context *opencl.Context // made for the first engine, since that can take half a second
	engines int
	closed  bool
}

// New returns the driver of a device. It allocates nothing there. Programs and tuning are kept in the folder cache,
// unless that is empty.
func New(device *opencl.Device, cache string) (*Driver, error) {
	if device == nil {
		return nil, errors.New("the OpenCL device is nil")
	}
	// The language's version reads as zero where the driver would not tell it.
	if !device.Version.AtLeast(1, 2) || device.CVersion.Major > 0 && !device.CVersion.AtLeast(1, 2) {
		return nil, fmt.Errorf("%s (%s) is older than OpenCL 1.2, which the kernels need; use the CPU: %w",
			device.Name, device.DeviceVersion, errors.ErrUnsupported)
	}
	return &Driver{
		device: device, family: familyOf(&device.Info),
		library: library{device: device, folder: folder(cache), identity: identity(&device.Info)},
		tuning:  tuning{device: &device.Info, folder: folder(cache)},
	}, nil
}

// Name implements backend.Driver.
func (d *Driver) Name() string { return d.device.Name }

// Check implements backend.Driver.
func (d *Driver) Check(s backend.Settings) error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case d.closed:
		return errClosed
	case s.Precision == backend.F16 && !d.device.FP16:
		return fmt.Errorf("%s lacks cl_khr_fp16, which precision f16 needs; use precision mixed instead: %w",
			d.device.Name, errors.ErrUnsupported)
	}
	return nil
}

// Open implements backend.Driver.
func (d *Driver) Open(s backend.Settings) (backend.Engine, error) {
	e, err := d.open(s)
	if err != nil {
		return nil, err
	}
	return e, nil
}

// acquire returns the context, which stays open until release.
func (d *Driver) acquire() (_ *opencl.Context, err error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if d.closed {
		return nil, errClosed
	}
	if d.context == nil {
		if d.context, err = d.device.NewContext(); err != nil {
			return nil, err
		}
	}
	d.engines++
	return d.context, nil
}

func (d *Driver) release() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.engines--
	return d.closeIfIdle()
}

// Close implements backend.Driver.
func (d *Driver) Close() error {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.closed = true
	return d.closeIfIdle()
}

func (d *Driver) closeIfIdle() error {
	if !d.closed || d.engines > 0 {
		return nil
	}
	return errors.Join(d.library.trim(0), d.context.Close())
}
