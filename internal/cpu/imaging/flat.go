package imaging

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// A filter over a whole image that has no gaps between its rows needs no ring: the image is one long row, in which the
// pixel above is a row's length away. That spares a copy and the work for each row, which are half the time of a small
// filter. Only the pixels at the left and right edges come out wrong. For those, the edges of some rows are copied with
// their borders into a narrow strip, which is filtered in the same way.

const (
	// longestRun bounds the bytes that a filter makes at once there. The sums between its passes then stay in L1.
	longestRun, shortestRun = 4096, 128
	// stripRows is the rows between two mendings of the edges, which find them still in L2.
	stripRows = 48
)

// A filter makes a run of bytes from the rows that it is over, which start with their margins.
type filter func(b *band, out []byte, rows [][]byte)

// A flat runs a task that is only a filter.
type flat struct {
	apply             filter
	twice             func(b *band, out, in []byte) // if not nil, a faster way to make two whole rows
	reach, margin     int                           // rows above, and bytes to the left
	columns           []int                         // where in a row each byte of the strip's is, or ^level
	strip, stripAfter int                           // in the scratch
}

// filter adds the stage for a filter, which must be ready for runs of longestRun or of a row.
func (t *bandTask) filter(n imageops.Neighbourhood, operations int, apply filter) {
	t.surround(n)
	source := t.last()
	t.add(source.height, operations, func(b *band, out []byte, y int) {
		b.over(y, n.Height)
		apply(b, out, b.near)
	})
	side := n.Width / 2
	if len(t.stages) > 2 || len(t.out.Shape) != 3 || !t.in[0].Contiguous(0) || !t.out.Contiguous(0) ||
		t.width <= 2*side {
		return
	}
	f := &flat{apply: apply, reach: n.Height / 2, margin: source.margin}
	for _, first := range []int{-side, t.width - 2*side} {
		for i := range 3 * f.margin {
			from := ^int(n.Colour[i%t.channels])
			if x := n.Border.SourceIndex(first+i/t.channels, t.width); x >= 0 {
				from = x*t.channels + i%t.channels
			}
			f.columns = append(f.columns, from)
		}
	}
	f.strip, f.stripAfter = t.reserve((stripRows+n.Height)*len(f.columns)), t.reserve(stripRows*len(f.columns))
	t.flat = f
}

// sweep filters all but the first and the last margin of out, given the image from the first row that those are over.
func (f *flat) sweep(b *band, out, in []byte, pitch int) {
	length := len(out) - 2*f.margin
	for first, end := 0, 0; first < length; first = end {
		// A short run leads up to a cache line, on which the rest then start. None is left too short for the assembly.
		if end = first + longestRun - shortestRun; first == 0 {
			end = shortestRun + int(-uintptr(unsafe.Pointer(&out[f.margin]))%task.CacheLine)
		}
		if length-end < shortestRun {
			end = length
		}
		b.near = b.near[:0]
		for row := range 2*f.reach + 1 {
			b.near = append(b.near, in[first+row*pitch:])
		}
		b.Ahead = [2][]byte{in[end+2*f.reach*pitch:], out[end:]}
		f.apply(b, out[f.margin+first:f.margin+end], b.near)
	}
}

// draw makes some rows from y on, beyond whose neighbours above and below the image has at least one more.
func (f *flat) draw(b *band, out []byte, y, rows int) {
	size, width := b.size, len(f.columns)
	start := (y - f.reach) * size
	in, strip, after := b.before.image[start:], b.memory[f.strip:], b.memory[f.stripAfter:][:rows*width]
	done := 0
	for ; f.twice != nil && done+2 <= rows; done += 2 {
		f.twice(b, out[done*size:], b.before.image[start+done*size-f.margin:])
	}
	if f.sweep(b, out[done*size:rows*size], in[done*size:], size); width == 0 {
		return
	}
	for row := range rows + 2*f.reach {
		from, to := in[row*size:], strip[row*width:][:width]
		for i, at := range f.columns {
			if to[i] = byte(^at); at >= 0 {
				to[i] = from[at]
			}
		}
	}
	f.sweep(b, after, strip, width)
	for row := range rows {
		from, to := after[row*width:], out[row*size:][:size]
		for i := range f.margin {
			to[i], to[size-f.margin+i] = from[f.margin+i], from[4*f.margin+i]
		}
	}
}
