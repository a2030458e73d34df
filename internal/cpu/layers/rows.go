package layers

import (
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// longestRow is the most that one call of a kernel takes, so that it soon ends. A longer reduction goes in pieces, and a
// longer softmax or norm to package ref.
const longestRow = 1 << 21

// A rowOperand is a RowStrided operand as a matrix.
type rowOperand struct {
	buffer        *backend.Buffer
	offset, pitch int
}

func asRows(o backend.Operand) rowOperand { return rowOperand{o.Buffer, o.Offset, o.RowStride()} }

// from returns the matrix from a row on.
func (o rowOperand) from(w *task.Worker, row int) kernel.Matrix {
	return kernel.Matrix{Data: w.Floats(o.buffer)[o.offset+row*o.pitch:], Pitch: o.pitch}
}

// A rowTask runs a row kernel over the last axis of an operand.
type rowTask struct {
	kind          vector.RowKind
	out           rowOperand
	in            []rowOperand
	x, y          float32 // as in vector.Rows
	rows, columns int
	tiles         int
}

func (t *rowTask) step(e *task.Engine, shape ir.Shape) *task.Step {
	t.rows, t.columns = shape[:len(shape)-1].Len(), shape.Dim(-1)
	// About 10 operations for an element, and 40 on vectors to start and end a row.
	t.tiles = e.CountTiles(float64(t.rows)*float64(10*t.columns+40*e.Vector.Lanes), t.rows)
	return &task.Step{Task: t, Tiles: t.tiles}
}

func (t *rowTask) Tile(w *task.Worker, tile int) {
	r := &w.Rows
	// A few rows go in each call, since assembly cannot be preempted.
	for first, end := task.Span(t.rows, t.tiles, tile); first < end; first += r.Rows {
		r.Out, r.X, r.Y = t.out.from(w, first), t.x, t.y
		r.Rows, r.Columns = min(end-first, 1+bandFloats/t.columns), t.columns
		for i, in := range t.in {
			r.In[i] = in.from(w, first)
		}
		if t.columns > longestRow {
			t.reduceInPieces(w)
			continue
		}
		if t.kind == vector.LogSoftmax {
			r.In[1] = kernel.Matrix{Data: w.Scratch, Pitch: vector.LogSoftmaxTerms}
			r.Rows = min(r.Rows, logSoftmaxRows)
		}
		w.Vector.MapRows(t.kind, r)
	}
}

// reduceInPieces reduces the worker's one row.
func (t *rowTask) reduceInPieces(w *task.Worker) {
	r, row, kind := &w.Rows, w.Rows.In[0].Data[:t.columns], t.kind
	if kind == vector.RowMean && vector.IsUniform(row, len(row), 1) {
		r.Out.Data[0] = row[0]
		return
	}
	if kind == vector.RowMean {
		kind = vector.RowSum
	}

	var total float32
	for first := 0; first < len(row) && !w.Cancelled(); first += longestRow {
		r.In[0].Data, r.Columns = row[first:], min(longestRow, len(row)-first)
		w.Vector.MapRows(kind, r)
		piece := r.Out.Data[0]
		switch {
		case first == 0:
			total = piece
		case kind == vector.RowSum:
			total += piece
		case kind == vector.RowMax:
			total = max(total, piece)
		default:
			total = min(total, piece)
		}
	}
	if t.kind == vector.RowMean {
		total /= float32(len(row))
	}
	r.Out.Data[0] = total
}

// logSoftmaxRows go through each pass together. They are few, so that the second pass finds them in cache.
const logSoftmaxRows = 8

// Softmax prepares an ops.Softmax.
func Softmax(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Softmax)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.NormaliseAxis(op.Axis, len(in[0].Shape))
		if in[0].Shape[axis] > longestRow {
			return e.PlanReference(b, op, in, out[0])
		}
		x := b.ToLayout(task.MoveToEnd(in[0], axis), backend.RowStrided)
		return e.WriteAs(b, task.MoveToEnd(out[0], axis), backend.RowStrided, func(out backend.Operand) error {
			t := &rowTask{kind: vector.Softmax, out: asRows(out), in: []rowOperand{asRows(x)}}
			step := t.step(e, x.Shape)
			longestShort := e.Vector.Lanes / 2
			if op.Log { // whose kernel takes longer to start on a row
				t.kind, step.Scratch = vector.LogSoftmax, logSoftmaxRows*vector.LogSoftmaxTerms
				longestShort = 3 * e.Vector.Lanes
			}
			if t.columns <= longestShort && t.rows >= 2*e.Vector.Lanes {
				step.Task, step.Scratch = shortSoftmaxTask{t}, (t.columns+shortSoftmaxSpares)*shortSoftmaxRows
			}
			b.Emit("softmax", step)
			return nil
		})
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, OutputLayout: backend.RowStrided,
		Plan: plan}
}

// A shortSoftmaxTask takes rows that would leave most of a vector empty, such as the classes of a pixel. It transposes them,
// so that each has a lane.
type shortSoftmaxTask struct{ *rowTask }

// shortSoftmaxRows are transposed at once.
const shortSoftmaxRows = 256

// shortSoftmaxSpares are the lines of scratch, each with a value for all those rows, that come before the classes.
const shortSoftmaxSpares = 5

func (t shortSoftmaxTask) Tile(w *task.Worker, tile int) {
	for first, end := task.Span(t.rows, t.tiles, tile); first < end; first += shortSoftmaxRows {
		t.softmax(w, first, min(end-first, shortSoftmaxRows))
	}
}

func (t shortSoftmaxTask) softmax(w *task.Worker, first, count int) {
	in, out, r := t.in[0].from(w, first), t.out.from(w, first), &w.Rows
	reduced := kernel.Matrix{Data: w.Scratch}
	classes := kernel.Matrix{Data: w.Scratch[shortSoftmaxSpares*shortSoftmaxRows:], Pitch: shortSoftmaxRows}
	apply := func(f vector.Func, out, a, b kernel.Matrix, rows int) {
		r.Out, r.In[0], r.In[1], r.Rows, r.Columns = out, a, b, rows, count
		w.Vector.Map(f, r)
	}
	reduce := func(f vector.Func) {
		apply(vector.Copy, reduced, classes, classes, 1)
		for i := 1; i < t.columns; i++ {
			apply(f, reduced, reduced, classes.From(i, 0), 1)
		}
	}

	transposed := task.RowMajor(shortSoftmaxRows)
	w.CopyFloats(classes.Data, transposed, in.Data, task.RowMajor(in.Pitch).Transposed(), t.columns, count)
	reduce(vector.Max)
	apply(vector.Sub, classes, classes, reduced, t.columns)
	if t.kind == vector.LogSoftmax {
		t.logSumExp(w, classes, count)
		apply(vector.Sub, classes, classes, reduced, t.columns)
	} else {
		apply(vector.Exp, classes, classes, classes, t.columns)
		reduce(vector.Add)
		apply(vector.Div, classes, classes, reduced, t.columns)
	}
	w.CopyFloats(out.Data, task.RowMajor(out.Pitch), classes.Data, transposed.Transposed(), count, t.columns)
}

// logSumExp fills the first line of the scratch, for classes of which the largest is 0. It sums only the terms below 1, so that a
// result near 0 keeps its precision.
func (t shortSoftmaxTask) logSumExp(w *task.Worker, classes kernel.Matrix, count int) {
	line := func(i int) []float32 { return w.Scratch[i*shortSoftmaxRows:][:count] }
	sums, below, zeros, isBelow, terms := line(0), line(1), line(2), line(3), line(4)
	clear(w.Scratch[:3*shortSoftmaxRows])
	for i := range t.columns {
		class := classes.Row(i, count)
		w.MapLine(vector.Less, isBelow, class, zeros, nil)
		w.MapLine(vector.Add, below, below, isBelow, nil)
		w.MapLine(vector.Exp, terms, class, nil, nil)
		w.MapLine(vector.MulAdd, sums, terms, isBelow, sums)
	}
	for i, sum := range sums {
		sums[i] = vector.Log1p(float64(t.columns-1) - float64(below[i]) + float64(sum))
	}
}

// neutralLength covers the width of any transformer in use. A longer row takes a step of its own to fill, in each run.
const neutralLength = 1 << 14

// neutralRows are the scale and the bias of a norm that has none. The RMS norm of a language model has no bias.
var neutralRows = sync.OnceValue(func() [2]*backend.Buffer {
	ones, zeros := make([]float32, neutralLength), make([]float32, neutralLength)
	task.Fill(ones, 1)
	return [2]*backend.Buffer{task.ConstantBuffer(ones), task.ConstantBuffer(zeros)}
})

// Norm prepares an ops.Norm.
func Norm(e *task.Engine, n *ir.Node) backend.Operator {
	op, isAffine := n.Op.(ops.Norm), n.Input(1) != nil || n.Input(2) != nil
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		length := in[0].Shape.Dim(-1)
		if length > longestRow {
			return e.PlanReference(b, op, in, out[0])
		}
		t := &rowTask{kind: vector.LayerNorm, out: asRows(out[0]), in: []rowOperand{asRows(in[0])}, y: float32(op.Epsilon)}
		if !op.RMS {
			t.x = 1
		}

		if !isAffine {
			t.kind = vector.Standardise
			b.Emit("norm", t.step(e, in[0].Shape))
			return nil
		}

		// The other kernel takes both a scale and a bias.
		for i, neutral := range []float32{1, 0} {
			if 1+i < len(in) && in[1+i].Type != 0 {
				t.in = append(t.in, rowOperand{buffer: in[1+i].Buffer, offset: in[1+i].Offset})
				continue
			}
			if length <= neutralLength {
				t.in = append(t.in, rowOperand{buffer: neutralRows()[i]})
				continue
			}
			row, one := b.Temporary(tensor.Float32, ir.Shape{length}), b.Constant(tensor.Of([]float32{neutral}))
			if err := e.Copy(b, row, one.With(one.Broadcast(row.Shape))); err != nil {
				return err
			}
			t.in = append(t.in, rowOperand{buffer: row.Buffer, offset: row.Offset})
		}
		b.Emit("norm", t.step(e, in[0].Shape))
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided,
		Plan: plan}
}
