package classical

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
)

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
