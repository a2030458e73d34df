package cpu

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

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
		scale := float32(1)
		if op.Kind == ir.Mean {
			scale /= float32(length)
		}
		// Neighbouring axes with a run of memory inside them are folded as whole rows; all else is moved to the end.
		if inner := x.Shape[end:].Len(); end-first == len(axes) && inner > 1 && x.Contiguous(end) &&
			op.Kind != ir.Smallest {
			if view, ok := x.Reshape(ir.Shape{x.Shape[:first].Len(), length, inner}); ok {
				t := &columnTask{in: x.With(view), out: out[0], kind: kernel.Total, scale: scale}
				if op.Kind == ir.Largest {
					t.kind, t.scale = kernel.Largest, float32(math.Inf(-1))
				}
				t.grid = e.newGrid(view.Shape[0], whole(1, 1), whole(inner, max(2*e.set.Lanes, cacheLine/4)),
					3*float64(x.Shape.Len()))
				b.Emit("reduce", &step{task: t, tiles: t.tiles, scratch: t.columns.longest()})
				return nil
			}
		}
		x = b.Arrange(lastly(x, axes...), backend.Dense)
		t := &rowTask{kind: kernel.RowTotal, out: rows{out[0].Buffer, out[0].Offset, 1},
			in: []rows{{x.Buffer, x.Offset, length}}, x: scale}
		switch op.Kind {
		case ir.Largest:
			t.kind = kernel.RowLargest
		case ir.Smallest:
			t.kind = kernel.RowSmallest
		}
		e.emitRows(b, "reduce", t, ir.Shape{out[0].Shape.Len(), length})
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Pitched}, Plan: plan}
}

// A columnTask folds the middle axis of three, as a global pool does.
type columnTask struct {
	grid
	in, out backend.Operand
	kind    kernel.WindowKind
	scale   float32
}

// columnRun is how many rows are summed before the sum joins the total. It keeps rounding errors from piling up, and
// the rows in L1 while their columns are gone through.
const columnRun = 32

func (t *columnTask) tile(w *worker, tile int) {
	k, length, pitch := &w.window, t.in.Shape[1], t.in.Strides[1]
	for i := range columnRun {
		w.taps[i] = kernel.Tap{In: i * pitch}
	}
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		k.Kind, k.Scale, k.Pixels, k.Channels, k.Epilogue = t.kind, t.scale, 1, b.columns, kernel.Epilogue{}
		out := kernel.Matrix{Data: w.floats(t.out.Buffer)[t.out.Offset+b.matrix*t.columns.length+b.column:]}
		for row := 0; row < length; row += columnRun {
			k.In = kernel.Matrix{Data: w.floats(t.in.Buffer)[t.in.At(b.matrix, 1)+row*pitch+b.column:]}
			k.Taps, k.Out = w.taps[:min(columnRun, length-row)], out
			if row > 0 && t.kind == kernel.Largest {
				k.Out = kernel.Matrix{Data: w.scratch}
			} else if row > 0 {
				k.Residual = out
			}
			if w.set.Window(k); row > 0 && t.kind == kernel.Largest {
				w.rows = kernel.Rows{Out: out, In: [3]kernel.Matrix{out, k.Out}, Rows: 1, Columns: b.columns}
				w.set.Map(kernel.Max, &w.rows)
			}
		}
	}
}
