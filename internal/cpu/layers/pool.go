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
	op, kind := n.Op.(ops.Pool), vector.MaxPool
	if op.Average {
		kind = vector.Mean
	}
	emit := func(b backend.Builder, out, x backend.Operand, axes []ops.WindowAxis) {
		t := &windowTask{kind: kind, in: x, out: elementwise.PlainOutput(out)}
		b.Emit("pool", t.step(e, axes, op))
	}

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		if slices.Max(op.Size) > gemm.MostDepthwiseTaps || x.Buffer == nil {
			return e.PlanReference(b, op, in, out[0])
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
			emit(b, pooled, x, alone)
			x = pooled
		}
		emit(b, out[0], x, axes)
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided,
		Plan: plan}
}
