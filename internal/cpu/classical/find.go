package classical

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

type findTask[T int64 | float] struct {
	x, keys, out backend.Operand
	tiles        int
}

// Find prepares an ops.Find.
func Find(e *task.Engine, _ *ir.Node) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		const operationsPerProbe = 20 // half of them are mispredicted
		count, probes := out[0].Shape.Len(), math.Log2(float64(in[1].Shape.Len()+2))
		step := &task.Step{Tiles: scalarTiles(e, float64(count)*probes*operationsPerProbe, count)}
		switch in[0].Type {
		case tensor.Int64:
			step.Task = &findTask[int64]{in[0], in[1], out[0], step.Tiles}
		case tensor.Float32:
			step.Task = &findTask[float32]{in[0], in[1], out[0], step.Tiles}
		default:
			step.Task = &findTask[float64]{in[0], in[1], out[0], step.Tiles}
		}
		step.Scalar = true
		b.Emit("find", step)
		return nil
	}}
}

func (t *findTask[T]) Tile(w *task.Worker, tile int) {
	out := task.Elements[int64](w, t.out)
	first, end := task.Span(len(out), t.tiles, tile)
	ref.Find(out[first:end], task.Elements[T](w, t.x)[first:end], task.Elements[T](w, t.keys))
}
