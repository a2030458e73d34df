package cpu

import (
	"encoding/binary"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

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
