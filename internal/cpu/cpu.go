// Package cpu is the back end for the processor's vector units. It runs every primitive: on optimised kernels where there
// are some, and otherwise through package ref.
//
// This package only chooses an operator for each node: operators.go in general, and halves.go and bfloat16.go at those
// precisions. The work is in the ones below it, from the top:
//
//	recurrent    RNN, GRU and LSTM
//	layers       float32 operators: convolution, pooling, attention, reductions and others
//	quantised    int8 and block-quantised operators
//	resampling   resizing, sampling at points, and the pooling of regions
//	algebra      products of float64 and of integers, distances and determinants
//	imaging      the pipeline for 8-bit image functions
//	classical    tree ensembles, and the other primitives of classical machine learning
//	indexing     gathers, scatters and whatever sorts
//	reduction    reductions in other types, products, ArgMax and running totals
//	fourier      the FFT
//	gemm         the driver of all matrix products: cache blocking and weight packing
//	elementwise  fused element-wise chains, and the fused epilogue of a product
//	task         steps, tiles, and each thread's memory
//	threadpool   the thread pool
//	kernel       the micro-kernels, and the generator of their assembly
package cpu

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/reduction"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/cpu/threadpool"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Driver is the CPU, with the features that its kernels may use.
type Driver struct {
	Features isa.Features
}

// Default returns the driver with all that the processor and ANYLANE_ISA allow.
func Default() (Driver, error) {
	features, err := isa.Detect(os.Getenv("ANYLANE_ISA"))
	if err != nil {
		return Driver{}, fmt.Errorf("ANYLANE_ISA: %w", err)
	}
	return Driver{features}, nil
}

// DefaultThreads returns how many threads a run uses unless it is told.
func DefaultThreads() int { return threadpool.DefaultThreads() }

// Name implements backend.Driver.
func (d Driver) Name() string { return fmt.Sprintf("CPU (%v)", d.Features) }

// Lanes returns the float32 in a vector.
func (d Driver) Lanes() int { return vector.Select(d.Features).Lanes }

// Peak measures the most float32 operations that one core does in a second. Without assembly it gives 0.
func (d Driver) Peak() float64 { return matrix.Select(d.Features)[matrix.Float32].Peak() }

// HasHalfArithmetic reports whether the driver takes precision F16.
func (d Driver) HasHalfArithmetic() bool { return d.Features.Has(isa.FP16) }

// Check implements backend.Driver.
func (d Driver) Check(s backend.Settings) error {
	if s.Precision == backend.F16 && !d.HasHalfArithmetic() {
		return fmt.Errorf("%s does not compute in f16, which needs a 64-bit process on Armv8.2 or later; use mixed or f32: %w",
			d.Name(), errors.ErrUnsupported)
	}
	if s.Precision == backend.BF16 && !d.Features.Has(isa.BF16) {
		return fmt.Errorf("%s does not multiply in bf16, which needs AMX, AVX512-BF16 or Arm's BF16 extension; use f32: %w",
			d.Name(), errors.ErrUnsupported)
	}
	return nil
}

var errUnfused = errors.New("its parts run faster by themselves")

// Supports implements backend.Driver. It refuses only fusions that would take a node off its optimised kernels.
func (d Driver) Supports(n *ir.Node, s backend.Settings) error {
	if attention, ok := n.Op.(ops.Attention); ok && attention.Grouped { // it has no parts to fall back on
		return nil
	}
	switch n.Op.(type) {
	case ir.Chain, ir.Fused, ops.Attention, imageops.Chain:
		if preparerFor(n) == nil {
			return errUnfused
		}
	case ops.SumOfPowers: // the guards against underflow in half precision have to see the squares
		if s.Precision.StoresHalves() || !reduction.CanSumPowers(vector.Select(d.Features), n.Inputs[0].Type) {
			return errUnfused
		}
	case ops.QuantisedMean: // likewise the dequantised values
		if s.Precision.StoresHalves() {
			return errUnfused
		}
	}
	return nil
}

// KeepsFloat16 implements backend.Driver. A float16 model is widened, and then takes the same guards as any other.
func (Driver) KeepsFloat16(*ir.Node, backend.Settings) bool { return false }

// Open implements backend.Driver.
func (d Driver) Open(s backend.Settings) (backend.Engine, error) {
	e := engine{task.NewEngine(d.Features, s.Threads)}
	switch s.Precision {
	case backend.F16:
		return halfEngine{e}, nil
	case backend.BF16:
		return bfloat16Engine{e}, nil
	}
	return e, nil
}

// Multiply is an ir.Multiplier.
func (d Driver) Multiply(ctx context.Context, out, a, b *tensor.Tensor) error {
	return gemm.MultiplyNow(ctx, task.NewEngine(d.Features, 1), out, a, b)
}

// Close implements backend.Driver.
func (Driver) Close() error { return nil }

// engine completes a task.Engine to a backend.Engine.
type engine struct{ *task.Engine }

// Prepare implements backend.Engine.
func (e engine) Prepare(n *ir.Node) (backend.Operator, error) {
	if prepare := preparerFor(n); prepare != nil {
		return prepare(e.Engine, n), nil
	}
	return task.Reference(n.Op), nil
}

// Limits implements backend.Engine.
func (engine) Limits() backend.Limits {
	return backend.Limits{Alignment: task.CacheLine, MaxAllocation: math.MaxInt - 2*task.CacheLine, HostMemory: true}
}

// StoreConstant implements backend.Engine. It copies, since t may be part of a model file.
func (engine) StoreConstant(t *tensor.Tensor) (backend.Memory, error) {
	m := task.Aligned[byte](len(t.Bytes()))
	pages.Copy(m, t.Bytes())
	return task.Memory(m), nil
}

// Allocate implements backend.Engine.
func (engine) Allocate(size int) (backend.Memory, error) {
	return task.Memory(task.Aligned[byte](size)), nil
}

// Close implements backend.Engine.
func (engine) Close() error { return nil }
