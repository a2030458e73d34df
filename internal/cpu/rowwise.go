package cpu

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A rowTask runs a row kernel over the last axis of a Pitched operand.
type rowTask struct {
	kind           kernel.RowKind
	out            rows
	in             []rows
	count, columns int
	x, y           float32
	logarithm      bool
	turned         bool
	tiles          int
}

func (e *engine) emitRows(b backend.Builder, name string, t *rowTask, shape ir.Shape) {
	t.count, t.columns = shape[:len(shape)-1].Len(), shape[len(shape)-1]
	t.tiles = e.tiles(float64(t.count)*float64(10*t.columns+40*e.set.Lanes), t.count)
	work := &step{task: t, tiles: t.tiles}
	t.turned = t.kind == kernel.Softmax && !t.logarithm && t.columns <= e.set.Lanes/2 && t.count >= 2*e.set.Lanes
	if t.turned {
		work.scratch = (t.columns + 1) * chainColumns
	}
	b.Emit(name, work)
}

// turnedSoftmax takes short rows, such as the classes of a pixel, with a lane for each.
func (t *rowTask) turnedSoftmax(w *worker, first, count int) {
	in, out, r := w.matrix(t.in[0], first), w.matrix(t.out, first), &w.rows
	folded, all := kernel.Matrix{Data: w.scratch}, kernel.Matrix{Data: w.scratch[chainColumns:], Pitch: chainColumns}
	apply := func(f kernel.Func, out, a, b kernel.Matrix, rows int) {
		r.Out, r.In[0], r.In[1], r.Rows, r.Columns = out, a, b, rows, count
		w.set.Map(f, r)
	}
	fold := func(f kernel.Func) {
		apply(kernel.Copy, folded, all, all, 1)
		for i := 1; i < t.columns; i++ {
			apply(f, folded, folded, all.From(i, 0), 1)
		}
	}
	w.move(all.Data, plane{0, chainColumns, 1}, in.Data, plane{0, 1, in.Pitch}, t.columns, count)
	fold(kernel.Max)
	apply(kernel.Sub, all, all, folded, t.columns)
	apply(kernel.Exp, all, all, all, t.columns)
	fold(kernel.Add)
	apply(kernel.Div, all, all, folded, t.columns)
	w.move(out.Data, plane{0, out.Pitch, 1}, all.Data, plane{0, 1, chainColumns}, count, t.columns)
}

func (t *rowTask) tile(w *worker, tile int) {
	if t.turned {
		for first, end := span(t.count, t.tiles, tile); first < end; first += chainColumns {
			t.turnedSoftmax(w, first, min(end-first, chainColumns))
		}
		return
	}
	r := &w.rows
	// A few rows go in each call, since assembly cannot be preempted.
	for first, end := span(t.count, t.tiles, tile); first < end; first += r.Rows {
		r.Out, r.X, r.Y = w.matrix(t.out, first), t.x, t.y
		r.Rows, r.Columns = min(end-first, 1+bandFloats/t.columns), t.columns
		for i, in := range t.in {
			r.In[i] = w.matrix(in, first)
		}
		if t.columns > longRow {
			t.foldInPieces(w)
		} else if w.set.Fold(t.kind, r); t.logarithm {
			takeLogarithms(r)
		}
	}
}

// longRow is the most that one call of a kernel takes, so that it soon ends. Past it, a softmax or a norm is plain.
const longRow = 1 << 21

// foldInPieces reduces the worker's one row.
func (t *rowTask) foldInPieces(w *worker) {
	r, row, kind := &w.rows, w.rows.In[0].Data[:t.columns], t.kind
	if kind == kernel.RowMean && kernel.IsUniform(row, len(row), 1) {
		r.Out.Data[0] = row[0]
		return
	}
	if kind == kernel.RowMean {
		kind = kernel.RowTotal
	}

	var total float32
	for first := 0; first < len(row) && w.ctx.Err() == nil; first += longRow {
		r.In[0].Data, r.Columns = row[first:], min(longRow, len(row)-first)
		switch w.set.Fold(kind, r); {
		case first == 0:
			total = r.Out.Data[0]
		case kind == kernel.RowTotal:
			total += r.Out.Data[0]
		case kind == kernel.RowLargest:
			total = max(total, r.Out.Data[0])
		default:
			total = min(total, r.Out.Data[0])
		}
	}
	if t.kind == kernel.RowMean {
		total /= float32(len(row))
	}
	r.Out.Data[0] = total
}

// nearlyCertain is the probability above which its rounding would cost its logarithm more than 1e-5 of its value. The sum
// of the other probabilities then gives that logarithm.
const nearlyCertain = 0.99

// takeLogarithms turns a softmax into its logarithm, which is the input less a constant. The largest probability gives
// that constant without underflow.
func takeLogarithms(r *kernel.Rows) {
	for row := range r.Rows {
		x, out := r.In[0].Row(row, r.Columns), r.Out.Row(row, r.Columns)
		top, largest := 0, x[0]
		for i, v := range x {
			if v > largest {
				top, largest = i, v
			}
		}

		logarithm := float32(math.Log(float64(out[top])))
		if out[top] > nearlyCertain {
			out[top] = 0
			var others float32
			for _, p := range out {
				others += p
			}
			logarithm = float32(math.Log1p(float64(-others)))
		}
		for i, v := range x {
			out[i] = v - largest + logarithm
		}
	}
}

// lastly returns an operand with some axes moved to the end.
func lastly(o backend.Operand, axes ...int) backend.Operand {
	others := slices.DeleteFunc(ir.Iota(len(o.Shape)), func(axis int) bool { return slices.Contains(axes, axis) })
	return o.With(o.Permute(append(others, axes...)))
}

func (e *engine) softmax(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Softmax)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.Axis(op.Axis, len(in[0].Shape))
		if in[0].Shape[axis] > longRow {
			return e.plainly(b, op, in, out[0])
		}
		x := b.Arrange(lastly(in[0], axis), backend.Pitched)
		return e.through(b, lastly(out[0], axis), backend.Pitched, func(out backend.Operand) error {
			t := &rowTask{kind: kernel.Softmax, out: rowsOf(out), in: []rows{rowsOf(x)}, logarithm: op.Log}
			e.emitRows(b, "softmax", t, x.Shape)
			return nil
		})
	}
	return backend.Operator{Reads: []backend.Layout{backend.Strided}, Writes: backend.Pitched, Plan: plan}
}

func (e *engine) norm(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Norm)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := &rowTask{kind: kernel.Norm, out: rowsOf(out[0]), in: []rows{rowsOf(in[0])}}
		t.x, t.y = float32(kind(!op.RMS)), float32(op.Epsilon)
		length := in[0].Shape[len(in[0].Shape)-1]
		if length > longRow {
			return e.plainly(b, op, in, out[0])
		}
		for i, neutral := range []float32{1, 0} {
			var vector backend.Operand
			if 1+i < len(in) && in[1+i].Type != 0 {
				vector = in[1+i]
			} else {
				vector = b.Temporary(tensor.Float32, ir.Shape{length})
				one := b.Constant(tensor.Of([]float32{neutral}))
				_ = e.Copy(b, vector, one.With(one.Broadcast(vector.Shape)))
			}
			t.in = append(t.in, rows{buffer: vector.Buffer, offset: vector.Offset})
		}
		e.emitRows(b, "norm", t, in[0].Shape)
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Pitched}, Writes: backend.Pitched, Plan: plan}
}
