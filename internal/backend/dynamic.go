package backend

import (
	"context"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A DynamicDriver is a Driver with kernels for some ir.DataDependent ops. Package ref computes the others.
type DynamicDriver interface {
	// PrepareDynamic returns the function that makes a node's kernel, or nil if it has none.
	PrepareDynamic(n *ir.Node) func() DynamicKernel
}

// A DynamicKernel computes a node on the host, for one run at a time. It keeps its memory between runs, and that and the
// outputs together stay within ref.PeakBytes.
type DynamicKernel interface {
	// Name is for profiles.
	Name() string
	// Run resets and fills the outputs, given inputs that the op's rule has accepted. One that is left out is nil. It fails
	// only if the context ends.
	Run(ctx context.Context, in, out []*tensor.Tensor) error
}
