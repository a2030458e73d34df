package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

var rowReductions = map[ops.Reduction]vector.RowKind{
	ops.ReduceSum: vector.RowSum, ops.ReduceMean: vector.RowMean, ops.ReduceMax: vector.RowMax,
	ops.ReduceMin: vector.RowMin,
}

// Reduce prepares an ops.Reduce other than a product.
func Reduce(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Reduce)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		axes, _, _ := op.Axes(backend.Infos(in))
		switch {
		case x.Buffer == nil:
			return e.PlanReference(b, op, in, out[0])
		case len(axes) == 0:
			return e.Copy(b, out[0], x)
		}
		length := x.Shape.Len() / out[0].Shape.Len()
		x, axes = e.ShortRowsToColumns(b, x, axes)
		if view, ok := task.AsColumns(x.View, axes); ok {
			folded, isFolded := e.FoldFewColumns(b, x.With(view), func(out, x backend.Operand) { emitColumns(e, b, op.Kind, out, x) })
			if op.Kind != ops.ReduceMin || view.Shape[2] >= 4*e.Vector.Lanes || isFolded {
				emitColumns(e, b, op.Kind, out[0], foldBands(e, b, op.Kind, folded))
				return nil
			}
		}

		x = b.ToLayout(task.MoveToEnd(x, axes...), backend.Dense)
		t := &rowTask{
			kind: rowReductions[op.Kind], x: 1,
			in: []rowOperand{{x.Buffer, x.Offset, length}}, out: rowOperand{out[0].Buffer, out[0].Offset, 1},
		}
		b.Emit("reduce", t.step(e, ir.Shape{out[0].Shape.Len(), length}))
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, Plan: plan}
}

// foldBands reduces equal bands of the rows of a few tall matrices, and returns a row for each band. Threads can then take
// the pixels of a global pool that they have just written. It returns x itself if that does not pay.
func foldBands(e *task.Engine, b backend.Builder, kind ops.Reduction, x backend.Operand) backend.Operand {
	const leastBands, mostBands, leastRows = 14, 64, columnRun
	matrices, rows, columns := x.Shape[0], x.Shape[1], x.Shape[2]
	for bands := min(mostBands, rows/leastRows); bands >= leastBands && matrices < leastBands; bands-- {
		if rows%bands != 0 {
			continue
		}
		banded, ok := x.Reshape(ir.Shape{matrices * bands, rows / bands, columns})
		if !ok {
			break
		}
		folded := b.Temporary(x.Type, ir.Shape{matrices, bands, columns})
		emitColumns(e, b, kind, folded, x.With(banded))
		return folded
	}
	return x
}

// A columnTask reduces the middle axis of three, as a global pool does.
type columnTask struct {
	task.Grid
	in, out   backend.Operand
	reduction ops.Reduction
}

// columnRun is how many rows are summed before the sum joins the total. It keeps rounding errors from piling up, and
// the rows in L1 while their columns are gone through.
const columnRun = 32

// columnStack is how many matrices with short rows go into one call, as its pixels. One alone has too few sums to hide latency.
const columnStack, longestStackedRow = 6, 128

func emitColumns(e *task.Engine, b backend.Builder, reduction ops.Reduction, out, x backend.Operand) {
	t := &columnTask{in: x, out: out, reduction: reduction}
	matrices := task.SplitBy(x.Shape[0], 1, 1)
	if x.Shape[2] <= longestStackedRow && x.Strides[0] >= 0 && reduction != ops.ReduceMin {
		matrices = task.SplitBy(x.Shape[0], 1, columnStack)
	}
	t.Grid = e.NewGrid(1, matrices, task.Whole(x.Shape[2], channelUnit(e)), 3*float64(x.Shape.Len()))
	b.Emit("reduce", &task.Step{Task: t, Tiles: t.Tiles, Scratch: t.Rows.Longest() * t.Columns.Longest()})
}

// A columnBlock is some columns of some matrices. Each operand has a row for each matrix.
type columnBlock struct {
	out, in           kernel.Matrix
	matrices, columns int
}

func (t *columnTask) Tile(w *task.Worker, tile int) {
	length, pitch, taps := t.in.Shape[1], t.in.Strides[1], &locals.Of(w).taps
	for i := range columnRun {
		taps[i] = vector.Tap{In: i * pitch}
	}
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		c := columnBlock{matrices: b.Rows, columns: b.Columns}
		c.in = kernel.Matrix{Data: w.Floats(t.in.Buffer)[t.in.OffsetOf(b.Row, 1)+b.Column:], Pitch: max(t.in.Strides[0], 0)}
		c.out = kernel.Matrix{Data: w.Floats(t.out.Buffer)[t.out.Offset:], Pitch: t.Columns.Length}.From(b.Row, b.Column)
		switch {
		case t.reduction == ops.ReduceMax:
			t.maximum(w, c)
		case t.reduction == ops.ReduceMin:
			t.minimum(w, c.out.Row(0, c.columns), c.in.Data)
		case t.reduction == ops.ReduceMean && length <= columnRun:
			t.reduceRun(w, vector.Mean, c, 0, kernel.Matrix{})
		default:
			t.sum(w, c)
		}
	}
}

// reduceRun reduces the run of rows from the first on, and adds the residual, if there is one.
func (t *columnTask) reduceRun(w *task.Worker, kind vector.WindowKind, c columnBlock, first int, residual kernel.Matrix) {
	own := locals.Of(w)
	k := &own.window
	k.Kind, k.Pixels, k.Channels, k.Divisor = kind, c.matrices, c.columns, 1
	k.Taps = own.taps[:min(columnRun, t.in.Shape[1]-first)]
	if kind == vector.Mean {
		k.Divisor = float32(len(k.Taps))
	}
	k.In, k.Out, k.Epilogue = c.in.From(0, first*t.in.Strides[1]), c.out, vector.Epilogue{Residual: residual}
	w.Vector.Window(k)
}

func (t *columnTask) maximum(w *task.Worker, c columnBlock) {
	t.reduceRun(w, vector.MaxPool, c, 0, kernel.Matrix{})
	run, r := c, &w.Rows
	run.out = kernel.Matrix{Data: w.Scratch, Pitch: c.columns}
	for row := columnRun; row < t.in.Shape[1]; row += columnRun {
		t.reduceRun(w, vector.MaxPool, run, row, kernel.Matrix{})
		r.Out, r.In[0], r.In[1], r.Rows, r.Columns = c.out, c.out, run.out, c.matrices, c.columns
		w.Vector.Map(vector.Max, r)
	}
}

// minimum takes a row at a time, since no window has that kind.
func (t *columnTask) minimum(w *task.Worker, out, in []float32) {
	copy(out, in)
	r, least := &w.Rows, kernel.Matrix{Data: out}
	rows := 1 + bandFloats/len(out)
	for row := 1; row < t.in.Shape[1]; row += rows {
		r.Out, r.In[0], r.In[1] = least, least, kernel.Matrix{Data: in[row*t.in.Strides[1]:], Pitch: t.in.Strides[1]}
		r.Rows, r.Columns = min(rows, t.in.Shape[1]-row), len(out)
		w.Vector.Map(vector.Min, r)
	}
}

// sum finds the sums, or the means of more than one run of rows.
func (t *columnTask) sum(w *task.Worker, c columnBlock) {
	length, pitch := t.in.Shape[1], t.in.Strides[1]
	t.reduceRun(w, vector.Sum, c, 0, kernel.Matrix{})
	for row := columnRun; row < length; row += columnRun {
		t.reduceRun(w, vector.Sum, c, row, c.out)
	}
	if t.reduction != ops.ReduceMean {
		return
	}

	// A window of one tap divides the sums in place.
	k := &locals.Of(w).window
	k.In, k.Taps, k.Divisor, k.Epilogue = k.Out, k.Taps[:1], float32(length), vector.Epilogue{}
	w.Vector.Window(k)

	for matrix := range c.matrices {
		in, out := c.in.From(matrix, 0).Data, c.out.Row(matrix, c.columns)
		last := in[(length-1)*pitch:][:len(out)]
		for column, first := range in[:len(out)] {
			if first == last[column] && vector.IsUniform(in[column:], length, pitch) {
				out[column] = first
			}
		}
	}
}
