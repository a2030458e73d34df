package resampling

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An overlapTask clears each plane of the result, and adds the input to it a matrix at a time. The rows and columns of a
// matrix are two axes of the input whose places do not overlap.
type overlapTask struct {
	x, out    backend.Operand
	from, to  ir.View // stacks of matrices, for the first plane
	transpose bool    // a matrix of the input goes through the scratch, since its rows are not contiguous
	tiles     int
}

// mostAdded bounds the rows and the columns that are added at once, so that a transposed block stays in L1.
const mostAdded = 64

// OverlapAdd prepares an ops.OverlapAdd of float32.
func OverlapAdd(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.OverlapAdd)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		t, shape := &overlapTask{x: in[0], out: out[0]}, in[0].Shape
		order := matrixAxes(op, shape)
		t.from, t.to = ir.Dense(shape).Permute(order), op.Places(shape, out[0].Shape).Permute(order)
		t.from, t.to = t.from.Slice(0, 0, 1, 1), t.to.Slice(0, 0, 1, 1)

		isScalar := t.to.Strides[len(order)-1] != 1
		t.transpose = !isScalar && t.from.Strides[len(order)-1] != 1
		t.tiles = e.CountTiles(8*float64(shape.Len()+out[0].Shape.Len()), shape[0])
		b.Emit("overlap-add", &task.Step{Task: t, Tiles: t.tiles, Scratch: mostAdded * mostAdded, Scalar: isScalar})
		return nil
	}}
}

// matrixAxes orders the axes of the input so that the last two are the matrices. Windows that lie side by side are the
// columns. Failing that, the taps of a long window are, as for the frames of a signal.
func matrixAxes(op ops.OverlapAdd, shape ir.Shape) []int {
	axes := len(op.Strides)
	order, taps, windows := ir.Iota(len(shape)), axes, 2*axes
	if op.Strides[axes-1] > 1 && op.Dilations[axes-1] == 1 && shape[taps] >= 8 {
		return append(append(order[:taps:taps], order[taps+1:]...), taps)
	}
	return order[:windows+1]
}

func (t *overlapTask) Tile(w *task.Worker, tile int) {
	planes, last := t.x.Shape[0], len(t.from.Shape)-1
	inSize, outSize := t.x.Shape[1:].Len(), t.out.Shape[1:].Len()
	rows, columns := t.from.Shape[last-1], t.from.Shape[last]
	for plane, end := task.Span(planes, t.tiles, tile); plane < end; plane++ {
		x, out := task.Elements[float32](w, t.x)[plane*inSize:], task.Elements[float32](w, t.out)[plane*outSize:][:outSize]
		clear(out)
		for i := range inSize / rows / columns {
			for row := 0; row < rows; row += mostAdded {
				if inSize > 1<<16 && w.Cancelled() {
					return
				}
				t.add(w, out, x, task.Block{Matrix: i, Row: row, Rows: min(mostAdded, rows-row), Columns: columns})
			}
		}
	}
}

// add adds some whole rows of a matrix, one after another.
func (t *overlapTask) add(w *task.Worker, out, x []float32, b task.Block) {
	from, to := task.PlaneOf(&t.from, b), task.PlaneOf(&t.to, b)
	switch {
	case to.Column != 1:
		for row := range b.Rows {
			sums := out[to.At(row, 0):]
			for j, v := range x[from.At(row, 0):][:b.Columns] {
				sums[j*to.Column] += v
			}
		}
	case t.transpose:
		for column := 0; column < b.Columns; column += mostAdded {
			count, part := min(mostAdded, b.Columns-column), from
			part.Offset = from.At(0, column)
			w.CopyFloats(w.Scratch, task.RowMajor(mostAdded), x, part, b.Rows, count)
			addRows(w, kernel.Matrix{Data: out[to.At(0, column):], Pitch: to.Row}, kernel.Matrix{Data: w.Scratch, Pitch: mostAdded},
				b.Rows, count)
		}
	default:
		addRows(w, kernel.Matrix{Data: out[to.Offset:], Pitch: to.Row}, kernel.Matrix{Data: x[from.Offset:], Pitch: from.Row},
			b.Rows, b.Columns)
	}
}

// addRows adds terms to sums. Rows of those that overlap take a call each.
func addRows(w *task.Worker, sums, terms kernel.Matrix, rows, columns int) {
	r := &w.Rows
	r.Rows, r.Columns = rows, columns
	if sums.Pitch < columns {
		r.Rows = 1
	}
	if rows == 1 { // then the pitch is bounded by no tensor, and may overflow in bytes
		sums.Pitch = 0
	}
	for row := 0; row < rows; row += r.Rows {
		r.Out, r.In[0], r.In[1] = sums.From(row, 0), sums.From(row, 0), terms.From(row, 0)
		w.Vector.Map(vector.Add, r)
	}
}
