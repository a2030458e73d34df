package gemm

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// Weights are packed into the panels that matrix.Panels describes. Constant ones are prepacked once, at load. Others are
// packed by a step of each run.

// Packed is a stack of packed float32 matrices, with a padded row of bias for each.
type Packed struct {
	Buffer, Bias   *backend.Buffer // a Bias of nil is zeros
	BiasPitch      int             // from the bias of one matrix to that of the next
	Depth, Columns int
	Size           int     // the float32 in one matrix
	Stack          ir.View // where each starts
}

// Layout returns how a stack of matrices is packed, without the buffers.
func Layout(e *task.Engine, shape ir.Shape) Packed {
	p := Packed{Depth: shape.Dim(-2), Columns: shape.Dim(-1), Stack: ir.Dense(shape[:len(shape)-2])}
	p.Size = p.Depth * e.Matrix[matrix.Float32].Padded(p.Columns)
	for i := range p.Stack.Strides {
		p.Stack.Strides[i] *= p.Size
	}
	return p
}

// PanelsOf returns packed float32 as the kernels take them.
func PanelsOf(data []float32, depth int) matrix.Panels {
	return matrix.Panels{Data: kernel.As[byte](data), Depth: depth}
}

// First returns the first matrix.
func (p *Packed) First(w *task.Worker) matrix.Panels { return PanelsOf(w.Floats(p.Buffer), p.Depth) }

// from returns the matrix of a block, from its first column on.
func (p *Packed) from(w *task.Worker, b task.Block) matrix.Panels {
	start := p.Stack.OffsetOf(b.Matrix, len(p.Stack.Shape)) + b.Column*p.Depth
	return PanelsOf(w.Floats(p.Buffer)[start:], p.Depth)
}

// Panel returns the first matrix from a column on, for weights that are constant.
func (p *Packed) Panel(column int) []float32 {
	return kernel.As[float32](p.Buffer.Memory.(task.Memory))[column*p.Depth:]
}

// Pack packs a matrix of any strides into dst.
func Pack(w *task.Worker, dst, src []float32, from task.Plane, depth, columns int) {
	k := w.Matrix[matrix.Float32]
	for column := 0; column < columns; column += k.NR {
		n := min(k.NR, columns-column)
		w.CopyFloats(dst[column*depth:], task.RowMajor(k.Padded(n)), src, from, depth, n)
		from.Offset += n * from.Column
	}
}

// A packTask fills a Packed. Each of its blocks is a panel.
type packTask struct {
	task.Grid
	Packed
	src  *backend.Buffer
	from ir.View
}

func (t *packTask) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		dst := w.Floats(t.Buffer)[b.Matrix*t.Size+b.Column*t.Depth:]
		Pack(w, dst, w.Floats(t.src), task.PlaneOf(&t.from, b), t.Depth, b.Columns)
	}
}

// Prepack packs a view of constant weights now. After a view of all of them, the caller must not read them again: they
// may have been freed.
func Prepack(e *task.Engine, weights *tensor.Tensor, from ir.View) Packed {
	p := Layout(e, from.Shape)
	p.Buffer = e.Prepack(weights, from, tensor.Float32, func() *backend.Buffer {
		w, packed := e.NewWorker(), task.Aligned[float32](p.Size*p.Stack.Shape.Len())
		pack := packInOrder
		if canDiscard(ir.Elements[float32](weights), from) {
			pack = packAndDiscard
		}
		for i := range p.Stack.Shape.Len() {
			source := task.PlaneOf(&from, task.Block{Matrix: i})
			pack(w, packed[i*p.Size:], ir.Elements[float32](weights), source, p.Depth, p.Columns)
		}
		return task.ConstantBuffer(packed)
	})
	return p
}

// packInOrder is Pack for a matrix that may be in a mapped file. It goes through the source once, a window at a time, so
// that the pages which it has read need not stay resident.
func packInOrder(w *task.Worker, dst, src []float32, from task.Plane, depth, columns int) {
	const window = pages.ResidentWindow / 4 // in elements
	k, bandRows, bandColumns := w.Matrix[matrix.Float32], depth, columns
	if from.Row > from.Column {
		bandRows = max(1, window/from.Row)
	} else {
		bandColumns = max(1, window/max(1, from.Column)/k.NR) * k.NR
	}

	for row := 0; row < depth; row += bandRows {
		rows := min(bandRows, depth-row)
		for first := 0; first < columns; first += bandColumns {
			end := min(first+bandColumns, columns)
			for column := first; column < end; column += k.NR {
				n, part := min(k.NR, end-column), from
				part.Offset += row*from.Row + column*from.Column
				w.CopyFloats(dst[column*depth+row*k.Padded(n):], task.RowMajor(k.Padded(n)), src, part, rows, n)
			}
			if read := rows * (end - first); 2*read >= window {
				pages.MarkRead(kernel.As[byte](src[:read]))
			}
		}
	}
}

// PanelByPanel is Packed.Panel for constant weights that are not to be kept. Each panel overwrites the last.
func PanelByPanel(e *task.Engine, weights *tensor.Tensor, from ir.View) func(column int) []float32 {
	k, w, depth, columns := e.Matrix[matrix.Float32], e.NewWorker(), from.Shape.Dim(-2), from.Shape.Dim(-1)
	panel := task.Aligned[float32](depth * min(k.NR, k.Padded(columns)))
	return func(column int) []float32 {
		source := task.PlaneOf(&from, task.Block{Column: column})
		Pack(w, panel, ir.Elements[float32](weights), source, depth, min(k.NR, columns-column))
		return panel
	}
}

// EmitPack adds the step that packs weights which are only known in a run.
func EmitPack(e *task.Engine, b backend.Builder, weights *backend.Buffer, from ir.View) Packed {
	p := Layout(e, from.Shape)
	if p.Size > 0 {
		p.Buffer = b.Temporary(tensor.Float32, ir.Shape{p.Stack.Shape.Len(), p.Size}).Buffer
		nr := e.Matrix[matrix.Float32].NR
		rows, panels := task.Whole(p.Depth, p.Depth), task.SplitBy(p.Columns, nr, nr)
		g := e.NewGrid(p.Stack.Shape.Len(), rows, panels, 4*float64(from.Shape.Len()))
		b.Emit("pack", &task.Step{Task: &packTask{g, p, weights, from}, Tiles: g.Tiles})
	}
	return p
}

// PadRows returns the sum of some vectors, cut into rows of a length that lie a pitch apart. A nil vector adds nothing. A
// cache line follows the last row, so that any kernel may read a whole vector there.
func PadRows(rows, length, pitch int, vectors ...[]float32) []float32 {
	sum := task.Aligned[float32](rows*pitch + task.LineFloats)
	for _, each := range vectors {
		for i, v := range each {
			sum[i/length*pitch+i%length] += v
		}
	}
	return sum
}

// EmitPadRows is PadRows for one matrix that is only known in a run.
func EmitPadRows(e *task.Engine, b backend.Builder, rows backend.Operand, pitch int) (*backend.Buffer, error) {
	padded := b.Temporary(tensor.Float32, ir.Shape{rows.Shape[0], pitch})
	return padded.Buffer, e.Copy(b, padded.With(padded.Slice(1, 0, rows.Shape[1], 1)), rows)
}
