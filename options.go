package anylane

import (
	"context"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/plan"
)

// A Device is something that runs models; package gpu opens one. A nil *Device is the CPU. Its String method describes
// it, and its Close method releases it once the models on it are closed too.
type Device = backend.Device

// An Option changes how a model is loaded.
type Option func(*plan.Target)

// On loads the model onto a device. What the device cannot run goes to the CPU; see [Model.Fallbacks] and [Strict].
func On(device *Device) Option { return func(t *plan.Target) { t.Device = backend.DriverOf(device) } }

// Strict refuses, with an [UnsupportedError], a model whose tensor arithmetic would not all run on the device.
func Strict() Option { return func(t *plan.Target) { t.Strict = true } }

// Threads limits the CPU threads that one run uses. The default, and 0, is GOMAXPROCS, which also limits all runs
// together; on Arm Linux and Android with big and little cores, it is the number of big ones. Results do not depend on it.
func Threads(n int) Option { return func(t *plan.Target) { t.Settings.Threads = n } }

// A PrecisionMode says how exactly a model's float32 values are kept. Inputs and outputs are float32 in every mode.
type PrecisionMode = backend.Precision

// The precision modes.
const (
	F32   PrecisionMode = backend.F32   // 32 bits throughout; the default
	Mixed PrecisionMode = backend.Mixed // a GPU stores 16 bits and computes in 32; the CPU treats it as F32
	F16   PrecisionMode = backend.F16   // it computes in 16 too, but for long sums; refused by devices that cannot
)

// Precision sets the precision mode.
func Precision(mode PrecisionMode) Option {
	return func(t *plan.Target) { t.Settings.Precision = mode }
}

// Context stops a load when ctx ends; the error then matches ctx.Err(). It serves every function that takes options. The
// model does not keep ctx, and its runs have contexts of their own.
func Context(ctx context.Context) Option { return func(t *plan.Target) { t.Load.Context = ctx } }

func targetOf(options []Option) (t plan.Target, err error) {
	t.Load.Context = context.Background()
	for _, set := range options {
		if set != nil {
			set(&t)
		}
	}
	switch {
	case t.Load.Context == nil:
		return t, errors.New("the context is nil")
	case t.Settings.Threads < 0:
		return t, fmt.Errorf("%d threads, expected 0 or more", t.Settings.Threads)
	case t.Settings.Precision > F16:
		return t, fmt.Errorf("precision mode %d is not F32, Mixed or F16", t.Settings.Precision)
	}
	if err := t.Limits.Validate(); err != nil {
		return t, err
	}
	t.Limits = t.Limits.WithDefaults()
	host, err := cpu.Default()
	if err != nil {
		return t, err
	}
	if t.Device == nil {
		t.Device = host
	}
	if _, onHost := t.Device.(cpu.Driver); !onHost {
		t.Fallback = host
	}
	return t, t.Device.Check(t.Settings)
}
