package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Ranges, running sums and sums of integers make the positions and lengths of most text models. They take no time to
// speak of, and are here so that such a model runs without allocating.

// A countTask is a step of a single tile.
type countTask func(w *worker)

func (t countTask) tile(w *worker, _ int) { t(w) }

// A counter plans one of these operators for elements of type T, which it adds up as Wide.
type counter[T int32 | int64 | float32, Wide int64 | float64] struct{}

// counterFor returns the preparer for a Range, a Cumulate or a Reduce that sums, if there is one for the type.
func counterFor(t tensor.Type) preparer {
	return map[tensor.Type]preparer{
		tensor.Int32: counter[int32, int64]{}.prepare, tensor.Int64: counter[int64, int64]{}.prepare,
		tensor.Float32: counter[float32, float64]{}.prepare,
	}[t]
}

func (c counter[T, Wide]) prepare(e *engine, n *ir.Node) backend.Operator {
	op := n.Op
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		emit := func(name string, t countTask) { b.Emit(name, &step{task: t, tiles: 1}) }
		switch op := op.(type) {
		case ir.Range:
			start, by := Wide(ir.Elements[T](in[0].Const)[0]), Wide(ir.Elements[T](in[2].Const)[0])
			emit("range", func(w *worker) {
				for i, list := 0, as[T](w.dense(out[0])); i < len(list); i++ {
					list[i] = T(start + Wide(i)*by)
				}
			})
		case ir.Reduce:
			axes, _, _ := op.Axes(backend.Infos(in))
			x := b.Arrange(lastly(in[0], axes...), backend.Dense)
			emit("sum", func(w *worker) { c.sum(as[T](w.dense(out[0])), as[T](w.dense(x))) })
		case ir.Cumulate:
			axis, _ := ir.Axis(ir.Integers(in[1].Const)[0], len(in[0].Shape))
			x := b.Arrange(lastly(in[0], axis), backend.Dense)
			return e.through(b, lastly(out[0], axis), backend.Dense, func(y backend.Operand) error {
				emit("cumulate", func(w *worker) { c.cumulate(op, as[T](w.dense(y)), as[T](w.dense(x)), in[0].Shape[axis]) })
				return nil
			})
		}
		return nil
	}}
}

func (counter[T, Wide]) sum(out, x []T) {
	length := len(x) / len(out)
	for i := range out {
		var total Wide
		for _, v := range x[i*length:][:length] {
			total += Wide(v)
		}
		out[i] = T(total)
	}
}

func (counter[T, Wide]) cumulate(op ir.Cumulate, out, x []T, length int) {
	for line := 0; line < len(x); line += length {
		var total Wide
		for i := range length {
			at := line + i
			if op.Reverse {
				at = line + length - 1 - i
			}
			if out[at], total = T(total), total+Wide(x[at]); !op.Exclusive {
				out[at] = T(total)
			}
		}
	}
}
