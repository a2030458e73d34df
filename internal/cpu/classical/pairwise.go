package classical

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A distanceTask gives each tile a range of the rows of b, which then stays in cache for all the rows of a.
type distanceTask[T float] struct {
	a, b, out backend.Operand
	tiles     int
}

// SquaredDistances prepares an ops.SquaredDistances.
func SquaredDistances(e *task.Engine, _ *ir.Node) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		operations := ops.SquaredDistances{}.Flops(backend.Infos(in), out[0].Shape) + float64(out[0].Shape.Len())
		step := &task.Step{Tiles: scalarTiles(e, operations, task.CeilDiv(out[0].Shape[1], task.LineFloats)), Scalar: true}
		if in[0].Type == tensor.Float32 {
			step.Task = &distanceTask[float32]{in[0], in[1], out[0], step.Tiles}
		} else {
			step.Task = &distanceTask[float64]{in[0], in[1], out[0], step.Tiles}
		}
		b.Emit("distances", step)
		return nil
	}}
}

func (t *distanceTask[T]) Tile(w *task.Worker, tile int) {
	const rowsPerLook = 256 // at the context
	a, b, out := task.Elements[T](w, t.a), task.Elements[T](w, t.b), task.Elements[T](w, t.out)
	columns, depth := t.b.Shape[0], t.b.Shape[1]
	first, count := task.Split{Length: columns, Unit: task.LineFloats, Parts: t.tiles}.Part(tile)
	for row := range t.a.Shape[0] {
		if row%rowsPerLook == 0 && w.Cancelled() {
			return
		}
		distancesFrom(a[row*depth:][:depth], b[first*depth:], out[row*columns+first:][:count])
	}
}

// distancesFrom takes four of the other points at once, to hide the latency of an addition. The last fills spare places.
func distancesFrom[T float](point, others, out []T) {
	last := len(out) - 1
	other := func(i int) []T { return others[i*len(point):][:len(point)] }
	for i := 0; i <= last; i += 4 {
		j, k, l := min(i+1, last), min(i+2, last), min(i+3, last)
		p, q, r, s := other(i), other(j), other(k), other(l)
		var toP, toQ, toR, toS T
		for axis, x := range point {
			toP += (x - p[axis]) * (x - p[axis])
			toQ += (x - q[axis]) * (x - q[axis])
			toR += (x - r[axis]) * (x - r[axis])
			toS += (x - s[axis]) * (x - s[axis])
		}
		out[i], out[j], out[k], out[l] = toP, toQ, toR, toS
	}
}

type couplingTask struct {
	in, out backend.Operand
	tiles   int
}

// PairwiseCoupling prepares an ops.PairwiseCoupling.
func PairwiseCoupling(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.PairwiseCoupling)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		t := &couplingTask{in[0], out[0], scalarTiles(e, op.Flops(nil, out[0].Shape), out[0].Shape[0])}
		scratch := wideScratchSize(ref.CouplingScratch(op.Classes))
		b.Emit("coupling", &task.Step{Task: t, Tiles: t.tiles, Scratch: scratch, Scalar: true})
		return nil
	}}
}

func (t *couplingTask) Tile(w *task.Worker, tile int) {
	in, out := task.Elements[float32](w, t.in), task.Elements[float32](w, t.out)
	pairs, classes := t.in.Shape[1], t.out.Shape[1]
	memory := wideScratch(w.Scratch)
	scratch := take[float64](&memory, ref.CouplingScratch(classes))
	for row, end := task.Span(t.out.Shape[0], t.tiles, tile); row < end; row++ {
		ref.Couple(out[row*classes:][:classes], in[row*pairs:], scratch)
	}
}
