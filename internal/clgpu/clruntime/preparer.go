package clruntime

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Preparer readies a node that has been found to be supported. The operator must not refer to the node, whose weights
// are about to be freed.
type Preparer func(e *Engine) (backend.Operator, error)

// ShapesVary reports whether some input of a node has a dynamic shape.
func ShapesVary(n *ir.Node) bool {
	return slices.ContainsFunc(n.Inputs, func(v *ir.Value) bool { return v != nil && v.Len() == ir.Unknown })
}

// ErrNoFloat64Kernel is the reason for refusing a node of float64 on a device that has the type.
var ErrNoFloat64Kernel = errors.New("its kernel does not compute in float64")

// CheckType returns an error if the device cannot compute in a type.
func (d *Device) CheckType(t tensor.Type) error {
	switch {
	case t == tensor.Float64 && !d.CL.FP64:
		return fmt.Errorf("%s has no float64", d.Name())
	case t.Bits() == 64 && !d.CL.Int64:
		return fmt.Errorf("%s has no 64-bit integers", d.Name())
	}
	return nil
}

// Stateless returns the preparer of a node that has nothing to prepare.
func Stateless(op backend.Operator, plan func(e *Engine, b backend.Builder, in, out []backend.Operand) error) Preparer {
	return func(e *Engine) (backend.Operator, error) {
		op.Plan = func(b backend.Builder, in, out []backend.Operand) error { return plan(e, b, in, out) }
		return op, nil
	}
}
