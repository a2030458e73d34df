package quantised

import (
	"bytes"
	"crypto/subtle"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// An inputTask copies quantised values into the form that a kernel reads. It makes them unsigned, widens them if the kernel
// wants that, and fills any border with the zero point.
type inputTask struct {
	gemm.Padding
	parameters *backend.Buffer
	tiles      int
}

// A shortInputTask is an inputTask for a few rows that need no border, such as the state of a streaming layer.
type shortInputTask struct {
	src, dst                   *backend.Buffer
	from, pitch, rows, columns int
	signed, widens             bool
}

// longestShortInput is in elements, and too few to share among threads.
const longestShortInput = 16 << 10

// newShortInputTask returns the task, as yet without a dst, or nil unless x is such rows.
func newShortInputTask(e *task.Engine, x backend.Operand, to tensor.Type) *shortInputTask {
	if x.Shape.Len() == 0 || x.Shape.Len() > longestShortInput || !task.IsDirect(x.Buffer) {
		return nil
	}
	v := task.CoalesceToMatrices(x.View)[0]
	if len(v.Shape) > 2 || v.Strides[0] < 0 || v.Strides[1] != 1 {
		return nil
	}

	t := &shortInputTask{
		src: x.Buffer, from: v.Offset, pitch: v.Strides[0], rows: v.Shape[0], columns: v.Shape[1],
		signed: x.Type == tensor.Int8, widens: to == tensor.Uint16,
	}
	if t.widens && t.rows == 1 && x.Buffer.Space == backend.InArena { // which has room to read whole vectors
		t.columns = task.RoundUp(t.columns, 2*e.Vector.Lanes)
	}
	return t
}

func (t *shortInputTask) Tile(w *task.Worker, _ int) {
	src, dst := w.BytesFrom(t.src, t.from), w.BytesFrom(t.dst, 0)
	if t.widens {
		widen(w, dst, kernel.Bytes{Data: src, Pitch: t.pitch}, t.signed, t.rows, t.columns)
		return
	}
	for i := range t.rows {
		row := src[i*t.pitch:][:t.columns]
		if t.signed {
			flipSigns(dst[i*t.columns:], row)
		} else {
			copy(dst[i*t.columns:], row)
		}
	}
}

// convertInput returns an input as the kernel reads it. There are no window axes for a matrix product. The step for a short
// input is left to emit, which may make it part of the product.
func (f *int8Format) convertInput(
	e *task.Engine, b backend.Builder, x backend.Operand, axes []ops.WindowAxis,
) backend.Operand {
	shape, typ := gemm.PaddedShape(x.Shape, axes), tensor.Uint8
	if f.kernel.A == matrix.U16 {
		typ = tensor.Uint16
	}
	if x.Type == typ && slices.Equal(shape, x.Shape) && f.readsInPlace(x) {
		return x
	}
	if slices.Contains(shape, 0) { // the kernels still want somewhere to read nothing from
		return b.Temporary(typ, ir.Shape{1}).With(ir.Dense(shape))
	}

	if t := newShortInputTask(e, x, typ); t != nil && slices.Equal(shape, x.Shape) {
		converted := b.Temporary(typ, ir.Shape{t.rows * t.columns})
		t.dst, f.shortInput = converted.Buffer, t
		return converted.With(ir.Dense(shape))
	}

	converted := b.Temporary(typ, shape)
	t := &inputTask{Padding: gemm.Padding{Src: x, Dst: converted, Axes: axes}, parameters: f.parameters}
	if axes == nil { // each matrix is a line of pixels
		t.Src.View, t.Dst.View = x.Unsqueeze(0).Unsqueeze(0), converted.Unsqueeze(0).Unsqueeze(0)
		for _, length := range t.Src.Shape.Spatial() {
			t.Axes = append(t.Axes, task.Identity(length))
		}
	}
	t.tiles = e.CountTiles(2*float64(shape.Len()), t.Lines())
	lineBytes := t.Dst.Shape.Dim(-2) * t.Dst.Shape.Dim(-1)
	b.Emit("int8 input", &task.Step{Task: t, Tiles: t.tiles, Scratch: lineBytes/4 + 1})
	return converted
}

// readsInPlace reports whether the kernel can read x where it lies. It reads whole depth steps or whole vectors, which may
// go past the end. Only the arena has room for that.
func (l *layout) readsInPlace(x backend.Operand) bool {
	overreads := l.tapDepth != l.paddedTapDepth
	if l.kernel.Format.IsChannelwise() {
		overreads = l.columns != l.width
	}
	if x.Buffer == nil || overreads && x.Buffer.Space != backend.InArena {
		return false
	}
	tapsAreContiguous := l.tapDepth <= x.Shape.Dim(-1) || x.Contiguous(len(x.Shape)-2)
	return backend.InnerContiguous.Admits(x.View) && tapsAreContiguous
}

func (t *inputTask) Tile(w *task.Worker, tile int) {
	channels, s, width := t.Dst.Shape.Dim(-1), t.Axes[len(t.Axes)-1], ir.ElementSize(t.Dst.Type)
	length, zeroPoint := width*t.Dst.Shape.Dim(-2)*channels, kernel.As[int32](w.Bytes(t.parameters))[inputZeroPointAt]
	for line, end := task.Span(t.Lines(), t.tiles, tile); line < end; line++ {
		dst := w.Bytes(t.Dst.Buffer)[line*length:][:length]
		from, inside := t.Source(line)
		first, past := width*s.Before*channels, width*(s.Before+s.In)*channels
		if !inside {
			first, past = 0, 0
		}

		for _, border := range [2][]byte{dst[:first], dst[past:]} {
			switch {
			case zeroPoint == 0: // as it is after a ReLU
				clear(border)
			case width == 1:
				task.Fill(border, byte(zeroPoint))
			default:
				task.Fill(kernel.As[uint16](border), uint16(zeroPoint))
			}
		}
		if first < past {
			t.convert(w, dst[first:past], from, s.In, channels)
		}
	}
}

func (t *inputTask) convert(w *task.Worker, dst []byte, from task.Plane, rows, columns int) {
	src, signed := w.Bytes(t.Src.Buffer), t.Src.Type == tensor.Int8
	if from.Row == columns && from.Column == 1 {
		rows, columns = 1, rows*columns
	}
	if t.Dst.Type == tensor.Uint8 {
		task.CopyPlane(dst, task.RowMajor(columns), src, from, rows, columns)
		if signed {
			flipSigns(dst, dst)
		}
		return
	}

	if from.Column != 1 || from.Row < 0 { // the kernel that widens wants plain rows
		gathered := kernel.As[byte](w.Scratch)
		task.CopyPlane(gathered, task.RowMajor(columns), src, from, rows, columns)
		src, from, rows, columns = gathered, task.Plane{}, 1, rows*columns
	}
	widen(w, dst, kernel.Bytes{Data: src[from.Offset:], Pitch: from.Row}, signed, rows, columns)
}

// widen makes rows of bytes into dense and unsigned 16-bit ones.
func widen(w *task.Worker, dst []byte, src kernel.Bytes, signed bool, rows, columns int) {
	c := &w.Conversion
	c.Bytes, c.Widened = src, kernel.Bytes{Data: dst, Pitch: 2 * columns}
	c.Signed, c.Rows, c.Columns = signed, rows, columns
	w.Vector.WidenBytes(c)
}

// flipSigns turns int8 into uint8 that are greater by 128. The two slices may be the same.
func flipSigns(dst, src []byte) {
	for len(src) > 0 {
		done := subtle.XORBytes(dst, src, signBits)
		dst, src = dst[done:], src[done:]
	}
}

// signBits is a long run of them, since the standard library's vectorised XOR takes no scalar.
var signBits = bytes.Repeat([]byte{0x80}, 1<<10)
