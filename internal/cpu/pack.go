package cpu

import (
	"fmt"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// packed is a stack of right-hand matrices as kernel.Panels, with a padded bias for each.
type packed struct {
	buffer, bias   *backend.Buffer // a bias of nil is zeros
	depth, columns int
	size           int     // of one matrix
	stack          ir.View // where each starts
}

// zeros is the bias of a product that has none, for as many columns as go into one block.
var zeros [mostColumns]float32

func (e *engine) newPacked(v ir.View) packed {
	last := len(v.Shape) - 1
	p := packed{depth: v.Shape[last-1], columns: v.Shape[last], stack: ir.Dense(v.Shape[:last-1])}
	p.size = p.depth * e.set.Padded(p.columns)
	for i := range p.stack.Strides {
		p.stack.Strides[i] *= p.size
	}
	return p
}

// A packTask fills a packed from a stack of matrices with any strides.
type packTask struct {
	grid
	packed
	src  *backend.Buffer
	from ir.View
}

func (e *engine) newPackTask(p packed, src *backend.Buffer, from ir.View) *packTask {
	// The rows are not cut, and the columns only between panels.
	g := e.newGrid(p.stack.Shape.Len(), whole(p.depth, p.depth), splitBy(p.columns, e.set.Panel, e.set.Panel),
		4*float64(from.Shape.Len()))
	return &packTask{g, p, src, from}
}

func (t *packTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		panels := kernel.Panels{Data: w.floats(t.buffer)[b.matrix*t.size:], Rows: t.depth}
		w.pack(panels.From(b.column), b.columns, w.floats(t.src), planeOf(&t.from, b))
	}
}

// pack fills panels from a matrix.
func (w *worker) pack(panels kernel.Panels, columns int, src []float32, from plane) {
	for column := 0; column < columns; column += w.set.Panel {
		n := min(w.set.Panel, columns-column)
		w.move(panels.From(column).Data, plane{0, w.set.Padded(n), 1}, src, from, panels.Rows, n)
		from.offset += n * from.column
	}
}

// matrix returns the first matrix.
func (p *packed) matrix(w *worker) kernel.Panels {
	return kernel.Panels{Data: w.floats(p.buffer), Rows: p.depth}
}

// panel returns the panel at a column of the first matrix, of weights that are constant.
func (p *packed) panel(column int) []float32 { return p.matrix(&worker{}).From(column).Data }

// panelsOf is packed.panel for weights that are not to be kept. Each panel overwrites the last.
func (e *engine) panelsOf(weights *tensor.Tensor, from ir.View) func(column int) []float32 {
	p, w := e.newPacked(from), &worker{state: &state{engine: e}}
	one := aligned[float32](p.depth * min(e.set.Panel, e.set.Padded(p.columns)))
	return func(column int) []float32 {
		w.pack(kernel.Panels{Data: one, Rows: p.depth}, min(e.set.Panel, p.columns-column),
			ir.Elements[float32](weights), planeOf(&from, block{column: column}))
		return one
	}
}

// A packing names a view of a constant, without keeping the constant alive.
type packing struct {
	weights weak.Pointer[tensor.Tensor]
	view    string
}

// packConstant packs weights at load, once however many nodes use them: the branches of a decoder often share all
// theirs.
func (e *engine) packConstant(weights *tensor.Tensor, from ir.View) packed {
	p, key := e.newPacked(from), packing{weak.Make(weights), fmt.Sprint(from)}
	if p.buffer = e.packings[key].Value(); p.buffer != nil {
		return p
	}
	p.buffer = fixed(aligned[float32](p.size * p.stack.Shape.Len()))
	w := &worker{state: &state{engine: e}}
	for matrix := range p.stack.Shape.Len() {
		panels := kernel.Panels{Data: w.floats(p.buffer)[matrix*p.size:], Rows: p.depth}
		w.packInOrder(panels, p.columns, ir.Elements[float32](weights), planeOf(&from, block{matrix: matrix}))
	}
	e.packings[key] = weak.Make(p.buffer)
	return p
}

// packInOrder is pack for a matrix that may be in a mapped file. It goes through the source once, a window at a time.
func (w *worker) packInOrder(panels kernel.Panels, columns int, src []float32, from plane) {
	const window = pages.Window / 4 // in elements
	bandRows, bandColumns := panels.Rows, columns
	if from.row > from.column {
		bandRows = max(1, window/from.row)
	} else {
		bandColumns = max(1, window/max(1, from.column)/w.set.Panel) * w.set.Panel
	}

	for row := 0; row < panels.Rows; row += bandRows {
		rows := min(bandRows, panels.Rows-row)
		for first := 0; first < columns; first += bandColumns {
			end := min(first+bandColumns, columns)
			for column := first; column < end; column += w.set.Panel {
				n := min(w.set.Panel, end-column)
				pitch := w.set.Padded(n)
				part := plane{from.offset + row*from.row + column*from.column, from.row, from.column}
				w.move(panels.From(column).Data, plane{row * pitch, pitch, 1}, src, part, rows, n)
			}
			if read := rows * (end - first); 2*read >= window {
				pages.Consumed(as[byte](src[:read]))
			}
		}
	}
}

// packOperand emits the step that packs weights which are only known in a run.
func (e *engine) packOperand(b backend.Builder, weights *backend.Buffer, from ir.View) packed {
	p := e.newPacked(from)
	if p.size > 0 {
		p.buffer = b.Temporary(tensor.Float32, ir.Shape{p.stack.Shape.Len(), p.size}).Buffer
		t := e.newPackTask(p, weights, from)
		b.Emit("pack", &step{task: t, tiles: t.tiles})
	}
	return p
}

// padRows returns the sum of some vectors, cut into rows of a length, each padded to whole vectors. Nil adds nothing.
func (e *engine) padRows(rows, length int, vectors ...[]float32) *backend.Buffer {
	pitch := e.set.Padded(length)
	sum := aligned[float32](rows * pitch)
	for _, vector := range vectors {
		for i, v := range vector {
			sum[i/length*pitch+i%length] += v
		}
	}
	return fixed(sum)
}

// padOperand is padRows for a matrix that is only known in a run.
func (e *engine) padOperand(b backend.Builder, matrix backend.Operand) *backend.Buffer {
	padded := b.Temporary(tensor.Float32, ir.Shape{matrix.Shape[0], e.set.Padded(matrix.Shape[1])})
	_ = e.Copy(b, padded.With(padded.Narrow(1, 0, matrix.Shape[1], 1)), matrix)
	return padded.Buffer
}

// panels returns the weights and the bias of a matrix from a column on.
func (p *packed) panels(w *worker, matrix, column int) (kernel.Panels, []float32) {
	at, bias := p.stack.At(matrix, len(p.stack.Shape)), zeros[:]
	if p.bias != nil {
		bias = w.floats(p.bias)[at/max(p.depth, 1)+column:]
	}
	return kernel.Panels{Data: w.floats(p.buffer)[at:], Rows: p.depth}.From(column), bias
}
