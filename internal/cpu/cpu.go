// Package cpu is the back end for the processor's vector units.
//
// It runs every primitive: float32, 8-bit products and images on the kernels of package kernel, and whatever has no
// tuned path through package ref. A step is a task of independent tiles, which a team of threads shares. The order of
// the arithmetic never depends on how a task is tiled, so that neither do the results.
package cpu

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Driver is the CPU with one set of kernels.
type Driver struct {
	Kernels *kernel.Set
}

// Default returns the driver with the best kernels that the processor and ANYLANE_ISA allow.
func Default() (Driver, error) {
	set, err := kernel.Choose(os.Getenv("ANYLANE_ISA"))
	if err != nil {
		return Driver{}, fmt.Errorf("ANYLANE_ISA: %w", err)
	}
	return Driver{set}, nil
}

// Name implements backend.Driver.
func (d Driver) Name() string { return fmt.Sprintf("CPU (%s)", d.Kernels.Name) }

// Check implements backend.Driver.
func (d Driver) Check(s backend.Settings) error {
	if s.Precision == backend.F16 {
		return fmt.Errorf("%s does not compute in f16; use mixed or f32: %w", d.Name(), errors.ErrUnsupported)
	}
	return nil
}

var errUnfused = errors.New("its parts run faster by themselves")

// Supports implements backend.Driver. It refuses only fusions that would take a node off its tuned path.
func (Driver) Supports(n *ir.Node, _ backend.Settings) error {
	switch n.Op.(type) {
	case ir.Chain, ir.Fused, ir.Attention, ir.ImageChain:
		if tuned(n) == nil {
			return errUnfused
		}
	}
	return nil
}

// Open implements backend.Driver.
func (d Driver) Open(s backend.Settings) (backend.Engine, error) {
	threads := min(cmp.Or(s.Threads, DefaultThreads()), runtime.GOMAXPROCS(0))
	uneven := threads > DefaultThreads()
	return &engine{set: d.Kernels, threads: threads, uneven: uneven, packings: map[packing]weak.Pointer[backend.Buffer]{}}, nil
}

// Close implements backend.Driver.
func (Driver) Close() error { return nil }

type engine struct {
	set      *kernel.Set
	threads  int
	uneven   bool                                     // some of the threads are on little cores
	packings map[packing]weak.Pointer[backend.Buffer] // used only at load, which is on one goroutine
}

// A preparer readies a node for its tuned path.
type preparer func(*engine, *ir.Node) backend.Operator

// tuned returns the preparer for a node, or nil when it has no tuned path.
func tuned(n *ir.Node) preparer {
	if chain, ok := ir.ChainOf(n.Op); ok {
		return when(evaluates(chain, n.Infos()), (*engine).elementwise)
	}
	if chain, ok := ir.ImageChainOf(n.Op); ok {
		return when(chainsImages(chain), (*engine).images)
	}
	switch op := n.Op.(type) {
	case ir.Gather, ir.GatherND, ir.GatherElements:
		return (*engine).gather
	case ir.Range:
		return counterFor(n.Inputs[0].Type)
	case ir.Cumulate:
		return when(!op.Product, counterFor(n.Inputs[0].Type))
	case ir.Reduce:
		if op.Kind == ir.Sum && ir.IsIndex(n.Inputs[0].Type) {
			return counterFor(n.Inputs[0].Type)
		}
	}
	switch op := ir.Unfuse(n).Head.(type) {
	case ir.Integer:
		return when(finishesIntegers(n) && hasElements(n.Inputs[ir.IntegerWeights]), (*engine).integer)
	case ir.NarrowMatMul:
		return when(multipliesNarrow(op, n), (*engine).narrowMatMul)
	case ir.Pool:
		if ir.IsOctet(n.Inputs[0].Type) {
			return when(!op.Average && ir.Flops(op, nil, nil) <= mostTaps, (*engine).integerPool)
		}
	}
	if n.Input(0) == nil || n.Inputs[0].Type != tensor.Float32 {
		return nil
	}
	switch ir.Unfuse(n).Head.(type) {
	case ir.Conv:
		return when(finishes(n) && hasElements(n.Inputs[1]), (*engine).conv)
	case ir.MatMul:
		return when(finishes(n) && hasElements(n.Inputs[1]), (*engine).matMul)
	}
	switch op := n.Op.(type) {
	case ir.Pool:
		return when(len(op.Size) <= windowAxes, (*engine).pool)
	case ir.Reduce:
		return when(op.Kind == ir.Sum || op.Kind == ir.Mean || op.Kind == ir.Largest || op.Kind == ir.Smallest,
			(*engine).reduce)
	case ir.Attention:
		return when(attends(op, n), (*engine).attention)
	case ir.Recurrent:
		return when(recurs(op, n), (*engine).recurrent)
	case ir.ArgReduce:
		return (*engine).argReduce
	case ir.GridSample:
		return when(n.Inputs[1].Type == tensor.Float32 && n.Inputs[0].Rank() == 4, (*engine).gridSample)
	case ir.Softmax:
		return (*engine).softmax
	case ir.Norm:
		return (*engine).norm
	case ir.Resize:
		return when(op.Alignment != ir.CropAndResize, (*engine).resize)
	}
	return nil
}

func when(condition bool, p preparer) preparer {
	if condition {
		return p
	}
	return nil
}

func hasElements(v *ir.Value) bool { return v.Len() != 0 }

// Prepare implements backend.Engine.
func (e *engine) Prepare(n *ir.Node) (backend.Operator, error) {
	if prepare := tuned(n); prepare != nil {
		return prepare(e, n), nil
	}
	return backend.Operator{Plan: plain(n.Op)}, nil
}

// Limits implements backend.Engine.
func (*engine) Limits() backend.Limits {
	return backend.Limits{Alignment: cacheLine, Arena: math.MaxInt - 2*cacheLine, Host: true}
}

// memory is a constant of the model.
type memory []byte

func (m memory) Read(into []byte) error { copy(into, m); return nil }
func (memory) Release() error           { return nil }

// Hold implements backend.Engine. It copies, since t may be part of a model file.
func (*engine) Hold(t *tensor.Tensor) (backend.Memory, error) {
	m := aligned[byte](len(t.Bytes()))
	pages.Copy(m, t.Bytes())
	return memory(m), nil
}

// Allocate implements backend.Engine.
func (*engine) Allocate(size int) (backend.Memory, error) { return memory(aligned[byte](size)), nil }

// Close implements backend.Engine.
func (*engine) Close() error { return nil }
