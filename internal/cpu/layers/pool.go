package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// mostTapsAtOnce are pooled in one pass. A larger window is separable: going along one axis at a time then saves more loads
// than the values in between cost.
const mostTapsAtOnce = 16

// Pool prepares an ops.Pool of no more than MostWindowAxes.
func Pool(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Pool)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		if slices.Max(op.Size) > gemm.MostDepthwiseTaps || in[0].Buffer == nil {
			return e.PlanReference(b, op, in, out[0])
		}
		emitPool(e, b, op, e.Vector, out[0], in[0])
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided, Plan: plan}
}

// emitPool adds the steps of a pool. With the kernels for halves, its operands are in pairs.
func emitPool(e *task.Engine, b backend.Builder, op ops.Pool, kernels *vector.Set, out, x backend.Operand) {
	kind, name := vector.MaxPool, "pool"
	if op.Average {
		kind = vector.Mean
	}
	if kernels == e.Halves {
		name = "f16 pool"
	}
	emit := func(out, x backend.Operand, axes []ops.WindowAxis) {
		t := newWindowTask(e, kind, x, elementwise.PlainOutput(out))
		t.kernels = kernels
		b.Emit(name, t.step(e, axes, op))
	}

	axes, _ := op.WindowAxes(x.Shape.Spatial(), nil)
	for axis := 0; axis < len(axes)-1 && ir.Shape(op.Size[axis:]).Len() > mostTapsAtOnce; axis++ {
		shape, alone := slices.Clone(x.Shape), make([]ops.WindowAxis, len(axes))
		for i := range alone {
			alone[i] = task.Identity(shape[1+i])
		}
		shape[1+axis] = axes[axis].Out
		alone[axis], axes[axis] = axes[axis], task.Identity(axes[axis].Out)

		pooled := b.Temporary(tensor.Float32, shape)
		emit(pooled, x, alone)
		x = pooled
	}
	emit(out, x, axes)
}
