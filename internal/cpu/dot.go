package cpu

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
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
	last := len(x.Shape) - 1
	t.lines = ir.View{Shape: slices.Clone(x.Shape[:last]), Strides: slices.Clone(x.Strides[:last])}
	var window ir.View
	for i, s := range slides {
		t.lines.Shape[1+i], t.lines.Strides[1+i] = s.Out, s.Stride*x.Strides[1+i]
		window.Shape, window.Strides = append(window.Shape, s.Size), append(window.Strides, s.Dilation*x.Strides[1+i])
	}
	groups := t.integerWeights.matrices()
	if t.run > x.Shape[last]/groups {
		window.Shape[len(slides)-1] = 1
	}
	for _, at := range window.All() {
		t.offsets = append(t.offsets, at)
	}
	t.in, t.element, t.which = x.Buffer, ir.Width(x.Type), ir.Dense(ir.Shape{groups})
	t.stack = ir.View{Shape: t.which.Shape, Strides: []int{x.Shape[last] / groups}, Offset: x.Offset}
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

// bytesOf is view for any type.
func (w *worker) bytesOf(o *backend.Operand, b block) kernel.Bytes {
	p, width := planeOf(&o.View, b), ir.Width(o.Type)
	return kernel.Bytes{Data: w.bytes(o.Buffer)[p.offset*width:], Pitch: p.row * width}
}

// roomy returns a buffer's memory, and in the arena the line after it too. The kernels read whole steps and vectors
// of bytes, and ignore what is too much.
func (w *worker) roomy(b *backend.Buffer) []byte {
	data := w.bytes(b)
	if b.Space == backend.InArena {
		return data[:len(data)+cacheLine]
	}
	return data
}

// A stageTask is a padTask for codes. It makes them unsigned, widens them where the kernels need that, and fills the
// border with the zero point.
type stageTask struct {
	padTask
	factors *backend.Buffer
}

// stage returns the input of a task as its kernels read it. There are no slides for a matrix product.
func (e *engine) stage(b backend.Builder, t *dotTask, x backend.Operand, slides []ir.Slide) backend.Operand {
	dots, last, typ := &e.set.Dots, len(x.Shape)-1, tensor.Uint8
	shape, exact := paddedShape(x.Shape, slides), t.integerWeights.columns%dots.Unit == 0
	if t.kind == kernel.Across {
		if exact = t.run%dots.Group == 0; dots.Step > dots.Group {
			typ = tensor.Uint16
		}
	}
	if x.Type == typ && x.Buffer != nil && (exact || x.Buffer.Space == backend.InArena) && slices.Equal(shape, x.Shape) &&
		backend.Rows.Admits(x.View) && (t.run <= x.Shape[last] || x.Contiguous(last-1)) {
		return x
	}
	if slices.Contains(shape, 0) { // the kernels still want somewhere to read nothing from
		return b.Temporary(typ, ir.Shape{1}).With(ir.Dense(shape))
	}
	staged := b.Temporary(typ, shape)
	s := &stageTask{padTask{src: x, dst: staged, slides: slides}, t.factors}
	if slides == nil { // each matrix is a line of pixels
		s.src.View, s.dst.View, s.slides = x.Insert(0).Insert(0), staged.Insert(0).Insert(0), nil
		for _, length := range s.src.Shape.Spatial() {
			s.slides = append(s.slides, still(length))
		}
	}
	s.tiles = e.tiles(2*float64(shape.Len()), s.dst.Shape[:len(s.dst.Shape)-2].Len())
	b.Emit("stage", &step{task: s, tiles: s.tiles, scratch: s.dst.Shape[len(s.dst.Shape)-2:].Len()/4 + 1})
	return staged
}

func (t *stageTask) tile(w *worker, tile int) {
	shape, across := t.dst.Shape, len(t.slides)
	channels, s, width := shape[across+1], t.slides[across-1], ir.Width(t.dst.Type)
	length, border := width*shape[across]*channels, as[int32](w.bytes(t.factors))[factorsBorder]
	for line, end := span(shape[:across].Len(), t.tiles, tile); line < end; line++ {
		dst := w.bytes(t.dst.Buffer)[line*length:][:length]
		from, inside := t.source(line)
		first, past := width*s.Before*channels, width*(s.Before+s.In)*channels
		if !inside {
			first, past = 0, 0
		}
		for _, edge := range [2][]byte{dst[:first], dst[past:]} {
			if width == 1 {
				fill(edge, byte(border))
			} else {
				fill(as[uint16](edge), uint16(border))
			}
		}
		if first < past {
			t.recode(w, dst[first:past], from, s.In, channels)
		}
	}
}

func (t *stageTask) recode(w *worker, dst []byte, from plane, rows, columns int) {
	src, signed := w.bytes(t.src.Buffer), t.src.Type == tensor.Int8
	if from.row == columns && from.column == 1 {
		rows, columns = 1, rows*columns
	}
	if t.dst.Type == tensor.Uint8 {
		move(dst, plane{0, columns, 1}, src, from, rows, columns)
		if signed {
			flipSigns(dst)
		}
		return
	}
	if from.column != 1 || from.row < 0 {
		move(as[byte](w.scratch), plane{0, columns, 1}, src, from, rows, columns)
		src, from, rows, columns = as[byte](w.scratch), plane{}, 1, rows*columns
	}
	c := &w.conversion
	c.Codes, c.Shorts = kernel.Bytes{Data: src[from.offset:], Pitch: from.row}, kernel.Bytes{Data: dst, Pitch: 2 * columns}
	c.Signed, c.Rows, c.Columns = signed, rows, columns
	w.set.Widen(c)
}

func flipSigns(codes []byte) {
	for ; len(codes) >= 8; codes = codes[8:] {
		binary.NativeEndian.PutUint64(codes, binary.NativeEndian.Uint64(codes)^0x8080808080808080)
	}
	for i := range codes {
		codes[i] ^= 0x80
	}
}

func fill[T any](s []T, v T) {
	if len(s) > 0 {
		s[0] = v
	}
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}
