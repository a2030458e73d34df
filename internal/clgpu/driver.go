// Package clgpu is the back end for OpenCL devices. It joins the runtime to the packages that lower operators, and
// docs/gpu-design.md gives the whole picture.
//
// An operator turns operands into launches, each of which names a program: a kernel file with its macros and a
// generated epilogue. No size is ever among those, so a model needs the same few programs for all of its shapes. Each
// is built once, and keeps its arguments for as long as the plan stays the same.
//
//	driver.go    backend.Driver and backend.Engine
//	lower.go     which package lowers a node
//	denormal.go  the nodes that a device without denormal numbers leaves to the CPU
package clgpu

import (
	"context"
	"fmt"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/tuner"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
)

// A Driver is one OpenCL device. It implements backend.Driver.
type Driver struct{ *clruntime.Device }

// New returns the driver of a device. It allocates nothing there. Programs and tuning are kept in the folder cache,
// unless that is empty.
func New(device *opencl.Device, cache string) (*Driver, error) {
	shared, err := clruntime.NewDevice(device, cache)
	if err != nil {
		return nil, err
	}
	return &Driver{shared}, nil
}

// Supports implements backend.Driver.
func (d *Driver) Supports(n *ir.Node, _ backend.Settings) error {
	if _, err := lower(d.Device, n, false); err != nil {
		return err
	}
	return checkDenormals(d.Device, n)
}

// KeepsFloat16 implements backend.Driver. The precision mode, and not the model's types, decides what is stored as
// halves.
func (*Driver) KeepsFloat16(*ir.Node, backend.Settings) bool { return false }

// IsLaunchBound implements backend.LaunchBound.
func (d *Driver) IsLaunchBound() bool { return d.Family.PackArguments }

// Open implements backend.Driver.
func (d *Driver) Open(s backend.Settings) (backend.Engine, error) {
	e, err := d.OpenEngine(s)
	if err != nil {
		return nil, err
	}
	return modelEngine{e}, nil
}

// Identity changes with all that decides which code the device runs: its driver, the kernels and the tuning.
func (d *Driver) Identity() string {
	return clcache.Digest(d.Library.Identity, fmt.Sprint(kernels.Checksum()), d.Tuning.Fingerprint())
}

// Tune runs the tuner on the products that have been planned on the device.
func (d *Driver) Tune(ctx context.Context, budget time.Duration, progress func(done float64)) ([]tuner.Result, error) {
	return tuner.Tune(ctx, d.Device, budget, progress)
}

// A modelEngine adds the operators to the runtime's engine, and so implements backend.Engine.
type modelEngine struct{ *clruntime.Engine }

// Prepare implements backend.Engine.
func (e modelEngine) Prepare(n *ir.Node) (backend.Operator, error) { return e.prepare(n, false) }

// PrepareWide implements backend.Narrower.
func (e modelEngine) PrepareWide(n *ir.Node, operands bool) (backend.Operator, error) {
	operator, err := e.prepare(n, operands)
	plan := operator.Plan
	operator.Plan = func(b backend.Builder, in, out []backend.Operand) error {
		e.ChooseStorage(out[0], false)
		return plan(b, in, out)
	}
	return operator, err
}

func (e modelEngine) prepare(n *ir.Node, wide bool) (backend.Operator, error) {
	prepare, err := lower(e.Device, n, wide)
	if err != nil {
		return backend.Operator{}, err
	}
	if clruntime.ShapesVary(n) {
		e.PrebuildCopies(elementwise.CopyPrograms(e.Engine))
	}
	return prepare(e.Engine)
}

// Copy implements backend.Engine.
func (e modelEngine) Copy(b backend.Builder, dst, src backend.Operand) error {
	elementwise.Copy(e.Engine, b, dst, src)
	return nil
}
