package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A lineBuffer is the state of a stage in one worker: its latest rows, and the operands of its kernels.
type lineBuffer struct {
	*stage
	pixel.Row
	worker   *task.Worker
	producer *lineBuffer // of the stage before
	held     []int       // which row is in each line, or -1
	window   [][]byte    // the producer's rows that a filter is reading
	scratch  []byte

	// Only the first stage has the input.
	image       []byte
	imageStride int
}

func (b *lineBuffer) reset(s *stage, scratch []byte) {
	b.stage = s
	b.scratch = scratch
	b.held = b.held[:0]
	for range s.lines {
		b.held = append(b.held, -1)
	}
}

// detach drops all that belongs to a run or a plan, so that it can be freed.
func (b *lineBuffer) detach() {
	b.Release()
	clear(b.window[:cap(b.window)])
	b.image, b.stage, b.scratch = nil, nil, nil
}

func (b *lineBuffer) imageRow(y int) []byte { return b.image[y*b.imageStride:][:b.rowBytes] }

// row returns a row of the stage with its margins, and makes it if the buffer does not hold it. It stays valid until as
// many others as the buffer holds have been asked for.
func (b *lineBuffer) row(y int) []byte {
	if uint(y) >= uint(b.height) {
		y = b.border.mode.SourceIndex(y, b.height)
		if y < 0 {
			return b.border.constantRow
		}
	}
	if b.isReadInPlace() {
		return b.imageRow(y)
	}

	line := int(uint32(y) % uint32(b.lines))
	row := b.scratch[b.offset+line*b.stride:][:b.rowBytes+2*b.margin]
	if b.held[line] != y {
		b.makeRow(b, row[b.margin:][:b.rowBytes], y)
		b.held[line] = y
		if b.margin > 0 {
			for _, m := range b.border.margins {
				row[m.to] = m.from.read(row)
			}
		}
	}
	return row
}

// operands sets those of a row kernel.
func (b *lineBuffer) operands(out []byte, count int, in ...[]byte) *pixel.Row {
	b.In, b.Out, b.Count = append(b.In[:0], in...), out, count
	return &b.Row
}

// A border says how the rows and columns beyond an image are found.
type border struct {
	mode        ops.Border
	margins     []marginByte
	constantRow []byte // for ops.BorderConstant
}

// A marginByte says how to fill one byte of a row's margins.
type marginByte struct {
	to   int
	from byteSource
}

// A byteSource is an offset in a row or, if negative, the complement of a constant.
type byteSource int

func (s byteSource) read(row []byte) byte {
	if s < 0 {
		return byte(^s)
	}
	return row[s]
}

// sourceOf returns where a channel of column x comes from, in a row of the last stage whose pixels begin at start. The
// column may lie outside the image.
func (p *pipeline) sourceOf(b imageops.Boundary, x, channel, start int) byteSource {
	x = b.Border.SourceIndex(x, p.width)
	if x < 0 {
		return ^byteSource(b.Colour[channel])
	}
	return byteSource(start + x*p.channels + channel)
}

// bufferWindow makes the last stage keep the rows of a filter's window, with their borders.
func (p *pipeline) bufferWindow(n imageops.Neighbourhood) {
	s := p.last()
	radius := n.Width / 2
	s.lines = n.Height
	s.margin = radius * p.channels
	s.border = &border{mode: n.Border}

	for _, start := range []int{0, s.margin + s.rowBytes} {
		for to := start; to < start+s.margin; to++ {
			from := p.sourceOf(n.Boundary, to/p.channels-radius, to%p.channels, s.margin)
			s.border.margins = append(s.border.margins, marginByte{to, from})
		}
	}
	if n.Border == ops.BorderConstant {
		s.border.constantRow = slices.Repeat(n.Colour[:p.channels], p.width+n.Width-1)
	}
}
