package anylane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/plan"
)

// An Option changes how a model is loaded. A nil Option changes nothing.
type Option func(*config)

// config is what the options set.
type config plan.Target

// On loads the model onto a device. What the device cannot run goes to the CPU; see [Model.Fallbacks] and [Strict].
func On(device *Device) Option { return func(c *config) { c.Device = backend.DriverOf(device) } }

// Strict refuses, with an [UnsupportedError], a model whose tensor arithmetic would not all run on the device.
func Strict() Option { return func(c *config) { c.Strict = true } }

// Threads limits the CPU threads that one run uses. The default, and 0, is GOMAXPROCS, which also limits all runs
// together; on Arm Linux and Android with big and little cores, it is the number of big ones that the process may use
// when the run begins. Results do not depend on it.
func Threads(n int) Option { return func(c *config) { c.Settings.Threads = n } }

// A PrecisionMode says how exactly a model's float32 values are kept. Inputs and outputs are float32 in every mode.
type PrecisionMode uint8

// The precision modes.
const (
	F32   PrecisionMode = iota // 32 bits throughout; the default
	Mixed                      // a GPU stores 16 bits and computes in 32; the CPU does so only for a stream's KV cache
	F16                        // a GPU or an Armv8.2 CPU also computes in 16 bits, but for long sums; others refuse it
	BF16                       // a CPU with bfloat16 instructions rounds the operands of products, and sums in 32 bits; others refuse it
)

// String returns "f32", "mixed", "f16" or "bf16", which are the names that the command line uses, or else "unknown".
func (m PrecisionMode) String() string { return backend.Precision(m).String() }

// Precision sets the precision mode.
func Precision(mode PrecisionMode) Option {
	return func(c *config) { c.Settings.Precision = backend.Precision(mode) }
}

// Context stops a load when ctx ends; the error then matches ctx.Err(). It serves every function that takes options.
// The model does not keep ctx, and its runs have contexts of their own.
func Context(ctx context.Context) Option { return func(c *config) { c.Load.Context = ctx } }

// Signature loads one of the entry points of a TFLite file, whose ports then have the signature's names. Without it, or
// with "", the model is the file's first graph, and its ports have the names of their tensors.
func Signature(name string) Option { return func(c *config) { c.Load.Choice.Signature = name } }

// InputShape replaces the shape that a file declares for an input, as to change a fixed batch or image size. A size of
// -1 may vary from run to run. A model that has its own sizes built in, such as into a reshape, fails to load or to run.
func InputShape(input string, shape ...int) Option {
	shape = slices.Clone(shape)
	return func(c *config) {
		if c.Load.Choice.Shapes == nil {
			c.Load.Choice.Shapes = map[string]ir.Shape{}
		}
		c.Load.Choice.Shapes[input] = shape
	}
}

// Outputs keeps only the named outputs, in the model's own order. The work, the weights and the variables that only the
// others need are dropped, and all the inputs stay. It is an error to name none, or one that the model lacks.
func Outputs(names ...string) Option {
	names = append([]string{}, names...) // never nil, which would keep all
	return func(c *config) { c.Outputs.Only = names }
}

// LastPosition keeps only the last position of each named output, so that [batch, positions, features] becomes
// [batch, 1, features]. The other positions are not computed where nothing else needs them: a language model's logits
// then cost no more for a prompt than for a token. In a batch, pad shorter sequences at the start.
//
// It is an error to name no output, one of another rank, or one that [Outputs] drops. A run fails if the output has no
// positions.
func LastPosition(outputs ...string) Option {
	outputs = append([]string{}, outputs...) // never nil, as in Outputs
	return func(c *config) { c.Outputs.LastPosition = outputs }
}

// targetOf applies the options, checks them, and fills in the defaults.
func targetOf(options []Option) (plan.Target, error) {
	var c config
	c.Load.Context = context.Background()
	for _, set := range options {
		if set != nil {
			set(&c)
		}
	}
	if err := c.validate(); err != nil {
		return plan.Target{}, err
	}

	host, err := cpu.Default()
	if err != nil {
		return plan.Target{}, err
	}
	c.Limits = c.Limits.WithDefaults()
	if c.Device == nil {
		c.Device = host
	}
	c.Fallback, c.Load.Multiply = host, host.Multiply

	target := plan.Target(c)
	if resolver, ok := c.Device.(plan.Resolver); ok {
		target = resolver.Resolve(target)
	}
	if _, onHost := target.Device.(cpu.Driver); onHost {
		target.Fallback = nil
	}
	return target, target.Device.Check(target.Settings)
}

func (c *config) validate() error {
	switch {
	case c.Load.Context == nil:
		return errors.New("the context is nil")
	case c.Settings.Threads < 0:
		return fmt.Errorf("%d threads, expected 0 or more", c.Settings.Threads)
	case c.Settings.Precision > backend.BF16:
		return fmt.Errorf("precision mode %d is not F32, Mixed, F16 or BF16", c.Settings.Precision)
	}
	return c.Limits.Validate()
}
