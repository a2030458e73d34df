package reduction

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

var foldOps = [...]vector.FoldOp{
	ops.ReduceSum: vector.FoldSum, ops.ReduceMean: vector.FoldSum, ops.ReduceMax: vector.FoldMax, ops.ReduceMin: vector.FoldMin,
	ops.ReduceProd: vector.FoldProduct,
}

// A reduceTask folds lines of T, with totals of type A.
type reduceTask[A, T vector.Foldable] struct {
	layout
	fold *vector.Fold[A, T]
	kind ops.Reduction
	out  backend.Operand
}

func planReduce[A, T vector.Foldable](e *task.Engine, op ops.Reduce, foldOp vector.FoldOp) planFunc {
	fold := vector.NewFold[A, T](e.Vector, foldOp)
	return func(b backend.Builder, in, out []backend.Operand) error {
		axes, _, _ := op.Axes(backend.Infos(in))
		switch {
		case in[0].Buffer == nil:
			return e.PlanReference(b, op, in, out[0])
		case len(axes) == 0 && foldOp != vector.FoldSquares && foldOp != vector.FoldMagnitudes:
			return e.Copy(b, out[0], in[0])
		}
		emit := func(out, x backend.Operand, axes ...int) {
			t := &reduceTask[A, T]{layout: foldedLayout(e, b, x, axes, 2), fold: fold, kind: op.Kind, out: out}
			b.Emit("reduce", &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratchFor(1), Scalar: fold.IsScalar(t.contiguous())})
		}

		// Partial results have the type of the elements, which for these loses nothing.
		x := in[0]
		isExactInParts := op.Kind == ops.ReduceMax || op.Kind == ops.ReduceMin || op.Kind == ops.ReduceSum && !ir.IsFloat(x.Type)
		if view, ok := task.AsColumns(x.View, axes); ok && isExactInParts {
			x, _ = e.FoldFewColumns(b, x.With(view), func(out, x backend.Operand) { emit(out, x, 1) })
			axes = []int{1}
		}
		emit(out[0], x, axes...)
		return nil
	}
}

func (t *reduceTask[A, T]) Tile(w *task.Worker, tile int) {
	out := task.Elements[T](w, t.out)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		in, totals := t.foldBlock(w, b)
		results := out[t.firstResult(b):][:len(totals)]
		switch t.kind {
		case ops.ReduceMean:
			for j, total := range totals {
				results[j] = t.mean(total, line(&t.layout, in, j))
			}
		case ops.ReduceProd:
			for j, total := range totals {
				results[j] = t.product(w, total, line(&t.layout, in, j))
			}
		default:
			for j, total := range totals {
				results[j] = T(total)
			}
		}
	}
}

func (t *reduceTask[A, T]) foldBlock(w *task.Worker, b task.Block) (in vector.RowView[T], totals []A) {
	in, totals = linesOf[T](w, &t.layout, b), totalsOf[A](w, 0, b.Columns)
	if t.byColumns {
		t.foldColumns(w, totals, in)
	} else {
		t.foldRows(w, totals, in)
	}
	return in, totals
}

func (t *reduceTask[A, T]) foldColumns(w *task.Worker, totals []A, in vector.RowView[T]) {
	task.Fill(totals, t.fold.Identity)
	rows := pieceLength / len(totals)
	for first := 0; first < t.length && (first == 0 || !w.Cancelled()); first += rows {
		t.fold.Columns(&locals.Of(w).FoldArgs, totals, in.From(first), min(rows, t.length-first))
	}
}

func (t *reduceTask[A, T]) foldRows(w *task.Worker, totals []A, in vector.RowView[T]) {
	args := &locals.Of(w).FoldArgs
	if t.length <= pieceLength {
		t.fold.Rows(args, totals, in, t.length)
		return
	}

	for i := range totals {
		total, piece := t.fold.Identity, totals[i:i+1]
		for first := 0; first < t.length && !w.Cancelled(); first += pieceLength {
			t.fold.Rows(args, piece, line(&t.layout, in, i).From(first), min(pieceLength, t.length-first))
			total = vector.FoldLine(t.fold.Op.OfTotals(), total, piece)
		}
		totals[i] = total
	}
}

// mean gives equal values exactly, although their sum may have rounded or overflowed.
func (t *reduceTask[A, T]) mean(sum A, line vector.RowView[T]) T {
	first := line.Data[line.Offset]
	for i := t.length - 1; i >= 0; i-- {
		if line.Data[line.Offset+i*line.Pitch] != first {
			return T(sum / A(t.length))
		}
	}
	return first
}

// product multiplies a row again, in order, if the product of one lane may have overflowed or underflowed by itself.
func (t *reduceTask[A, T]) product(w *task.Worker, total A, line vector.RowView[T]) T {
	magnitude := math.Abs(float64(total))
	if t.byColumns || t.fold.IsScalar(t.length) || magnitude > 0 && magnitude <= math.MaxFloat64 {
		return T(total)
	}

	total = 1
	for rest := line.Row(0, t.length); len(rest) > 0 && !w.Cancelled(); {
		piece := rest[:min(len(rest), pieceLength)]
		total, rest = vector.FoldLine(vector.FoldProduct, total, piece), rest[len(piece):]
	}
	return T(total)
}
