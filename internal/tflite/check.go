package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// The primitives accept more than LiteRT's kernels do: they clamp slices, cut for a negative pad, and divide an integer
// by zero. The assertions here turn such operands into errors, at load or in a run.

func (n *node) shapeOf(x *ir.Value) *ir.Value { return lower.Shape(n.Builder, x) }

// requireAtLeast asserts a lower bound for each of a list of sizes. The message is a format for the details.
func (n *node) requireAtLeast(sizes *ir.Value, least int, message string, details ...*ir.Value) {
	lower.Require(n.Builder, sizes, ir.AtLeast, ints(least), message, details...)
}

// requireShape asserts that x, unless it is left out, has the shape that the parts make when joined.
func (n *node) requireShape(name string, x *ir.Value, parts ...*ir.Value) {
	lower.RequireShape(n.Builder, name, x, parts...)
}

// failIfAny returns x, but fails a run in which any element of invalid is true.
//
// An ir.ShapeCheck would make the planner wait for the data, or plan again for each new value. Instead the number of
// invalid elements indexes a table whose only row is x, so that the device finds the fault as it does a bad index.
func (n *node) failIfAny(x, invalid *ir.Value, cause string) *ir.Value {
	if invalid.Const != nil {
		if slices.Contains(ir.Elements[bool](invalid.Const), true) {
			n.failf("%s", cause)
		}
		return x
	}

	count := n.Add(ops.Reduce{Kind: ops.ReduceSum}, n.Cast(invalid, tensor.Float32))
	table := n.unsqueeze(x, 0)
	row := n.Cast(n.mapScalars(ir.Min, count, 1), tensor.Int32)
	return n.Add(ops.Gather{Assertion: ops.Assertion{Operator: n.kind, Cause: cause}}, table, row)
}
