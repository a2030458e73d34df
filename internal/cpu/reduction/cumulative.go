package reduction

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A scanTask stores the running totals of its lines. Only columns go side by side in vectors, since the order of a sum matters.
type scanTask[A, T vector.Foldable] struct {
	layout
	ops.Cumulative
	fold *vector.Fold[A, T]
	out  layout
}

func planCumulative[A, T vector.Foldable](e *task.Engine, op ops.Cumulative) planFunc {
	fold := vector.NewFold[A, T](e.Vector, vector.FoldSum)
	if op.Product {
		fold = vector.NewFold[A, T](e.Vector, vector.FoldProduct)
	}
	return func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.NormaliseAxis(ir.ToInt64(in[1].Const)[0], len(in[0].Shape))
		// Both operands are then columns, unless nothing but the axis is left at the end of the shape.
		x := b.ToLayout(in[0], backend.Dense)
		t := &scanTask[A, T]{layout: newLayout(e, b, x, []int{axis}, 2), Cumulative: op, fold: fold}
		t.out = newLayout(e, b, out[0], []int{axis}, 2)
		isScalar := !t.byColumns || fold.IsScalar(t.contiguous())
		b.Emit("cumulate", &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratchFor(1), Scalar: isScalar})
		return nil
	}
}

func (t *scanTask[A, T]) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		out, in := linesOf[T](w, &t.out, b), linesOf[T](w, &t.layout, b)
		if t.byColumns {
			t.scan(w, out, in, totalsOf[A](w, 0, b.Columns))
			continue
		}
		total := totalsOf[A](w, 0, 1)
		for j := range b.Columns {
			t.scan(w, line(&t.out, out, j), line(&t.layout, in, j), total)
		}
	}
}

// scan takes as many columns as there are totals.
func (t *scanTask[A, T]) scan(w *task.Worker, out, in vector.RowView[T], totals []A) {
	rows := t.length
	if t.Reverse {
		out, in = out.From(rows-1), in.From(rows-1)
		out.Pitch, in.Pitch = -out.Pitch, -in.Pitch
	}
	if t.Exclusive {
		task.Fill(out.Row(0, len(totals)), T(t.fold.Identity))
		out, rows = out.From(1), rows-1
	}

	if len(totals) == 1 && rows <= pieceLength {
		vector.ScanColumn(t.fold.Op, t.fold.Identity, out, in, rows)
		return
	}
	task.Fill(totals, t.fold.Identity)
	piece := pieceLength / len(totals)
	for first := 0; first < rows && (first == 0 || !w.Cancelled()); first += piece {
		t.fold.Scan(&locals.Of(w).FoldArgs, totals, out.From(first), in.From(first), min(piece, rows-first))
	}
}
