package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

var rowReductions = map[ir.Reduction]kernel.RowKind{
	ir.Sum: kernel.RowTotal, ir.Mean: kernel.RowMean, ir.Largest: kernel.RowLargest, ir.Smallest: kernel.RowSmallest,
}

func (e *engine) reduce(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Reduce)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		axes, _, _ := op.Axes(backend.Infos(in))
		if x.Buffer == nil || len(axes) == 0 {
			return e.plainly(b, op, in, out[0])
		}
		first, end := axes[0], axes[len(axes)-1]+1
		length := x.Shape.Len() / out[0].Shape.Len()
		// Neighbouring axes with a run of memory inside them are folded as whole rows; all else is moved to the end.
		if inner := x.Shape[end:].Len(); end-first == len(axes) && inner > 1 && x.Contiguous(end) &&
			op.Kind != ir.Smallest {
			if view, ok := x.Reshape(ir.Shape{x.Shape[:first].Len(), length, inner}); ok {
				t := &columnTask{in: x.With(view), out: out[0], reduction: op.Kind}
				t.grid = e.newGrid(view.Shape[0], whole(1, 1), whole(inner, max(2*e.set.Lanes, cacheLine/4)),
					3*float64(x.Shape.Len()))
				b.Emit("reduce", &step{task: t, tiles: t.tiles, scratch: t.columns.longest()})
				return nil
			}
		}
		x = b.Arrange(lastly(x, axes...), backend.Dense)
		t := &rowTask{kind: rowReductions[op.Kind], out: rows{out[0].Buffer, out[0].Offset, 1},
			in: []rows{{x.Buffer, x.Offset, length}}, x: 1}
		e.emitRows(b, "reduce", t, ir.Shape{out[0].Shape.Len(), length})
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Pitched}, Plan: plan}
}

// A columnTask folds the middle axis of three, as a global pool does.
type columnTask struct {
	grid
	in, out   backend.Operand
	reduction ir.Reduction
}

// columnRun is how many rows are summed before the sum joins the total. It keeps rounding errors from piling up, and
// the rows in L1 while their columns are gone through.
const columnRun = 32

func (t *columnTask) tile(w *worker, tile int) {
	length, pitch := t.in.Shape[1], t.in.Strides[1]
	for i := range columnRun {
		w.taps[i] = kernel.Tap{In: i * pitch}
	}
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		in := w.floats(t.in.Buffer)[t.in.At(b.matrix, 1)+b.column:]
		out := w.floats(t.out.Buffer)[t.out.Offset+b.matrix*t.columns.length+b.column:][:b.columns]
		switch {
		case t.reduction == ir.Largest:
			t.largest(w, out, in)
		case t.reduction == ir.Mean && length <= columnRun:
			t.foldRun(w, kernel.Mean, out, in, 0, nil)
		default:
			t.total(w, out, in)
		}
	}
}

// foldRun folds the run of rows from the first on, and adds the residual, if there is one.
func (t *columnTask) foldRun(w *worker, kind kernel.WindowKind, out, in []float32, first int, residual []float32) {
	k := &w.window
	k.Kind, k.Pixels, k.Channels, k.Divisor = kind, 1, len(out), 1
	k.Taps = w.taps[:min(columnRun, t.in.Shape[1]-first)]
	if kind == kernel.Mean {
		k.Divisor = float32(len(k.Taps))
	}
	k.In, k.Out = kernel.Matrix{Data: in[first*t.in.Strides[1]:]}, kernel.Matrix{Data: out}
	k.Epilogue = kernel.Epilogue{Residual: kernel.Matrix{Data: residual}}
	w.set.Window(k)
}

func (t *columnTask) largest(w *worker, out, in []float32) {
	t.foldRun(w, kernel.Largest, out, in, 0, nil)
	for row := columnRun; row < t.in.Shape[1]; row += columnRun {
		t.foldRun(w, kernel.Largest, w.scratch[:len(out)], in, row, nil)
		w.line(kernel.Max, out, out, w.scratch, nil)
	}
}

// total finds the sums, or the means of more than one run of rows.
func (t *columnTask) total(w *worker, out, in []float32) {
	length, pitch := t.in.Shape[1], t.in.Strides[1]
	t.foldRun(w, kernel.Total, out, in, 0, nil)
	for row := columnRun; row < length; row += columnRun {
		t.foldRun(w, kernel.Total, out, in, row, out)
	}
	if t.reduction != ir.Mean {
		return
	}
	for column := range out {
		out[column] /= float32(length)
		if kernel.IsUniform(in[column:], length, pitch) {
			out[column] = in[column]
		}
	}
}
