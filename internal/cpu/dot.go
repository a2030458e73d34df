package cpu

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

// The sums of a block are made a chunk of columns at a time, in scratch, and finished while they are in L1.
const (
	chunkSums    = 4 << 10  // int32: half of the smallest L1 in use
	chunkWeights = 16 << 10 // bytes; shallow weights allow wide chunks, which write whole rows of the output
	leastChunk   = 64
	mostChunk    = 256
)

// A dotTask is an integer product, depthwise convolution or pool.
type dotTask struct {
	grid
	finish
	*integerWeights
	packed, factors *backend.Buffer
	which           ir.View // the matrix of weights for each of the stack
	centred         bool
	result          kernel.Result
	coding          *coding

	in           *backend.Buffer
	element      int     // bytes in one of the input, by which emitDot multiplies the places that follow
	stack, lines ir.View // as in a product
	offsets      []int   // of the taps
	chunk        int     // columns; or 0 when the sums never leave registers
}

// slide makes the rows the windows of an input that needs no padding.
func (t *dotTask) slide(x backend.Operand, slides []ir.Slide) {
	lines, window := windowsOf(x.View, slides)
	groups := t.integerWeights.matrices()
	depth := x.Shape[len(x.Shape)-1] / groups
	if t.lines = lines; t.run > depth { // a tap is a whole row of the window
		window.Shape[len(slides)-1] = 1
	}
	for _, at := range window.All() {
		t.offsets = append(t.offsets, at)
	}
	t.in, t.element, t.which = x.Buffer, ir.Width(x.Type), ir.Dense(ir.Shape{groups})
	t.stack = ir.View{Shape: t.which.Shape, Strides: []int{depth}, Offset: x.Offset}
}

func (e *engine) emitDot(b backend.Builder, name string, t *dotTask) {
	t.stack.Strides, t.lines = slices.Clone(t.stack.Strides), ir.Coalesce(t.lines)[0]
	t.lines.Strides = slices.Clone(t.lines.Strides)
	for _, places := range [][]int{t.stack.Strides, t.lines.Strides, t.offsets} {
		for i := range places {
			places[i] *= t.element
		}
	}
	t.stack.Offset *= t.element
	// The cost of a sum, in multiply-adds of float32.
	cost := len(t.offsets) * 2
	if t.kind == kernel.Across {
		cost = t.taps * t.steps
	}
	t.chunk = min(t.width, max(leastChunk, min(mostChunk, chunkWeights/max(t.depth, 1)/leastChunk*leastChunk)))
	rows := chunkSums / t.chunk
	if t.result == kernel.Codes && !t.centred && e.set.CodesAtOnce(t.integerWeights.columns) {
		// Without scratch, a block need only keep its rows in L2, or in L1 if they are short.
		t.chunk, rows = 0, max(rows, 2*chunkWeights/max(t.depth, t.width))
	}
	t.grid = e.productGrid(t.out.Shape, cost, min(mostRows, rows))
	if t.formula != nil {
		head := &t.expression.in[0]
		head.Buffer, head.Offset, head.Strides = inScratch, 0, make([]int, len(head.Shape))
		copy(head.Strides[len(head.Shape)-2:], []int{t.chunk, 1})
	}
	b.Emit(name, &step{task: t, tiles: t.tiles, scratch: t.rows.longest() * (t.chunk + e.set.Dots.Unit)})
}

func (t *dotTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		t.multiply(w, t.block(i))
	}
}

func (t *dotTask) multiply(w *worker, b block) {
	d, l := &w.dot, &w.levels
	in, packed, factors := w.roomy(t.in), w.bytes(t.packed), as[int32](w.bytes(t.factors))
	d.Kind, d.In, d.Taps, d.Steps, d.Starts = t.kind, in, t.offsets, t.steps, w.starts[:b.rows]
	locate(d.Starts, &t.lines, b.row, t.stack.At(b.matrix, len(t.stack.Shape)))
	l.Result, l.Rows, l.Sums, l.Pitch, l.Zeros = t.result, b.rows, as[int32](w.scratch), t.chunk, nil
	if d.Then = nil; t.coding != nil {
		l.Coding = t.coding.Coding
	}
	if t.centred {
		l.Totals, l.TotalsPitch = l.Sums[len(d.Starts)*t.chunk:], w.set.Dots.Unit
		d.Weights, d.Initial = packed[t.integerWeights.matrices()*t.size:], factors[factorsOnes:]
		d.Out, d.Pitch, d.Columns = l.Totals, l.TotalsPitch, 1
		w.set.Dot(d)
	}
	matrix := t.which.At(b.matrix, len(t.which.Shape))
	for end := b.column + b.columns; b.column < end; b.column += b.columns {
		b.columns = min(cmp.Or(t.chunk, b.columns), end-b.column)
		f := t.integerWeights.factors(factors, matrix, b.column)
		d.Weights, d.Initial = packed[matrix*t.size+b.column*t.depth:], f.initial
		if d.Out, d.Pitch, d.Columns = l.Sums, t.chunk, b.columns; t.kind != kernel.Across {
			d.In = in[b.column:]
		}
		if l.Columns, l.Scale, l.Bias = b.columns, f.scale, f.bias; t.centred {
			l.Zeros = f.zeros
		}
		if t.chunk == 0 {
			d.Then, l.Out = l, w.bytesOf(&t.out, b)
		}
		if w.set.Dot(d); d.Then == nil {
			t.level(w, b)
		}
	}
}

// level finishes the sums of a chunk.
func (t *dotTask) level(w *worker, b block) {
	l := &w.levels
	if t.formula != nil {
		l.Out = kernel.Bytes{Data: as[byte](w.scratch), Pitch: 4 * t.chunk}
		w.set.Level(l)
		w.origin = b.row*t.chunk + b.column
		t.evaluate(w, b)
		return
	}
	if l.Out = w.bytesOf(&t.out, b); t.residual != nil {
		l.Residual = w.bytesOf(t.residual, b)
	} else {
		l.Residual = kernel.Bytes{Data: as[byte](zeros[:])}
	}
	w.set.Level(l)
}
