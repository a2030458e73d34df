package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Ranges, running sums and sums of integers make the positions and lengths of most text models. They take no time to
// speak of, and are here so that such a model runs without allocating.

// A summer plans one of these operators for elements of type T, which it adds up as Wide.
type summer[T int32 | int64 | float32, Wide int64 | float64] struct{}

// Summing has the preparer for an ops.Range, and for an ops.Cumulative or an ops.Reduce that sums, by the type of its
// elements.
var Summing = map[tensor.Type]task.Preparer{
	tensor.Int32:   summer[int32, int64]{}.prepare,
	tensor.Int64:   summer[int64, int64]{}.prepare,
	tensor.Float32: summer[float32, float64]{}.prepare,
}

func (c summer[T, Wide]) prepare(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		emit := func(name string, t task.Func) { b.Emit(name, &task.Step{Task: t, Tiles: 1}) }
		switch op := op.(type) {
		case ops.Range:
			start, by := Wide(ir.Elements[T](in[0].Const)[0]), Wide(ir.Elements[T](in[2].Const)[0])
			emit("range", func(w *task.Worker) {
				list := task.Elements[T](w, out[0])
				for i := range list {
					list[i] = T(start + Wide(i)*by)
				}
			})
		case ops.Reduce:
			axes, _, _ := op.Axes(backend.Infos(in))
			x := b.ToLayout(moveToEnd(in[0], axes...), backend.Dense)
			emit("sum", func(w *task.Worker) { c.sum(task.Elements[T](w, out[0]), task.Elements[T](w, x)) })
		case ops.Cumulative:
			axis, _ := ir.NormaliseAxis(ir.ToInt64(in[1].Const)[0], len(in[0].Shape))
			x := b.ToLayout(moveToEnd(in[0], axis), backend.Dense)
			return e.WriteAs(b, moveToEnd(out[0], axis), backend.Dense, func(y backend.Operand) error {
				emit("cumulate", func(w *task.Worker) {
					c.cumulate(op, task.Elements[T](w, y), task.Elements[T](w, x), in[0].Shape[axis])
				})
				return nil
			})
		}
		return nil
	}}
}

func (summer[T, Wide]) sum(out, x []T) {
	length := len(x) / len(out)
	for i := range out {
		var total Wide
		for _, v := range x[i*length:][:length] {
			total += Wide(v)
		}
		out[i] = T(total)
	}
}

func (summer[T, Wide]) cumulate(op ops.Cumulative, out, x []T, length int) {
	for line := 0; line < len(x); line += length {
		var total Wide
		for i := range length {
			at := line + i
			if op.Reverse {
				at = line + length - 1 - i
			}
			before := total
			total += Wide(x[at])
			out[at] = T(total)
			if op.Exclusive {
				out[at] = T(before)
			}
		}
	}
}
