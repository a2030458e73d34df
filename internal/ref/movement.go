package ref

import (
	"unsafe"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// move copies the elements that one view picks from src to the places that another gives them in dst.
func move(dst *tensor.Tensor, to ir.View, src *tensor.Tensor, from ir.View) {
	if to.Shape.Len() == 0 {
		return
	}
	movers := [...]func([]byte, ir.View, []byte, ir.View){
		1: moveWords[uint8], 2: moveWords[uint16], 4: moveWords[uint32], 8: moveWords[uint64],
	}
	views := ir.Coalesce(to, from)
	movers[ir.ElementSize(dst.Type())](dst.Bytes(), views[0], src.Bytes(), views[1])
}

func moveWords[T any](dstBytes []byte, to ir.View, srcBytes []byte, from ir.View) {
	size := int(unsafe.Sizeof(*new(T)))
	words := func(b []byte) []T { return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/size) }
	dst, src := words(dstBytes), words(srcBytes)
	if len(to.Shape) == 1 {
		to, from = to.Unsqueeze(0), from.Unsqueeze(0)
	}
	last := len(to.Shape) - 1
	rows, columns := to.Shape[last-1], to.Shape[last]

	// Weights are transposed here at load. Once a step in the source passes a cache line, copying a strip of columns at
	// a time keeps the source's lines in cache from row to row.
	const lineWords, stripColumns = 16, 32
	strip := columns
	if from.Strides[last] > lineWords {
		strip = stripColumns
	}

	unreported := 0 // bytes read since the last pages.MarkRead, which keeps a mapped source from staying resident
	for matrix := range to.Shape[:last-1].Len() {
		for column := 0; column < columns; column += strip {
			n := min(strip, columns-column)
			d := to.OffsetOf(matrix, last-1) + column*to.Strides[last]
			s := from.OffsetOf(matrix, last-1) + column*from.Strides[last]
			for range rows {
				moveLine(dst, d, to.Strides[last], src, s, from.Strides[last], n)
				d, s = d+to.Strides[last-1], s+from.Strides[last-1]
			}

			unreported += rows * n * size
			if unreported >= pages.ResidentWindow {
				pages.MarkRead(srcBytes[:min(unreported, len(srcBytes))])
				unreported = 0
			}
		}
	}
}

// moveLine is kept out of line so that its loop has the registers to itself.
//
//go:noinline
func moveLine[T any](dst []T, d, dStep int, src []T, s, sStep, n int) {
	for ; n > 0; n, d, s = n-1, d+dStep, s+sStep {
		dst[d] = src[s]
	}
}

func view(op ir.Viewer, c *call) {
	from, _ := op.View(dense(c.in[0]), c.infos, c.out[0].Shape())
	move(c.out[0], dense(c.out[0]), c.in[0], from)
}

func concat(op ops.Concat, c *call) {
	whole := dense(c.out[0])
	axis, _ := ir.NormaliseAxis(op.Axis, len(whole.Shape))
	at := 0
	for _, t := range c.in {
		move(c.out[0], whole.Slice(axis, at, t.Shape()[axis], 1), t, dense(t))
		at += t.Shape()[axis]
	}
}

func pad(op ops.Pad, c *call) {
	before, after, _, _ := op.Amounts(c.infos)
	kept, whole := dense(c.in[0]), dense(c.out[0])
	width := ir.ElementSize(c.in[0].Type())
	for axis := range before {
		start := max(0, -before[axis])
		kept = kept.Slice(axis, start, kept.Shape[axis]-start-max(0, -after[axis]), 1)
	}

	for i := range whole.Shape.Len() {
		at := kept.Offset
		element := c.input(2).Bytes()
		for axis, n := range whole.Shape {
			source := op.Border.SourceIndex(i/whole.Strides[axis]%n-max(0, before[axis]), kept.Shape[axis])
			if source < 0 {
				at = -1
				break
			}
			at += source * kept.Strides[axis]
		}
		if at >= 0 {
			element = c.in[0].Bytes()[at*width:]
		}
		copy(c.out[0].Bytes()[i*width:][:width], element)
	}
}

func gather(op ops.Gather, c *call) error {
	outer, length, inner := splitAtAxis(c.in[0].Shape(), op.Axis)
	size := inner * ir.ElementSize(c.in[0].Type())
	indices := ir.ToInt64(c.in[1])
	for o := range outer {
		for i, index := range indices {
			at, err := ops.NormaliseIndex(index, length, op.NoWrap)
			if err != nil {
				return op.Assertion.Explain(err)
			}
			copy(c.out[0].Bytes()[(o*len(indices)+i)*size:][:size], c.in[0].Bytes()[(o*length+at)*size:])
		}
	}
	return nil
}

func fillRange(c *call) {
	if ir.IsFloat(c.in[0].Type()) {
		fillRangeIn[float64](c)
	} else {
		fillRangeIn[int64](c)
	}
}

func fillRangeIn[T wide](c *call) {
	start, step := load[T](c.in[0])[0], load[T](c.in[2])[0]
	out := pages.Make[T](c.out[0].Len())
	for i := range out {
		out[i] = start + T(i)*step
	}
	store(c.out[0], out)
}
