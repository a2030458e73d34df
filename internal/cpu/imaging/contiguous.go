package imaging

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// A filter over a whole image that has no gaps between its rows needs no line buffer: the image is one long row, in
// which the pixel above is a row's length away. That saves a copy and the work for each row, which are half the time of
// a small filter. Only the pixels at the left and right edges come out wrong. For those, the edges of some rows are
// copied with their borders into a narrow edge image, which is filtered in the same way. With a radius of r pixels, its
// rows are:
//
//	| r of border | the first 2r pixels | the last 2r pixels | r of border |

const (
	// maxSpan bounds the bytes that a stencil makes at once. The sums between its passes then stay in L1.
	maxSpan = 4096
	// minSpan is the most that any assembly kernel takes at once: two vectors of AVX-512. Less would run in Go.
	minSpan = 128
	// batchRows is the rows between two repairs of the edges, which find them still in L2.
	batchRows = 48
)

// A contiguousFilter runs a pipeline that is only a filter.
type contiguousFilter struct {
	apply           stencil
	applyTwoRows    func(b *lineBuffer, out, in []byte) // if not nil, a faster way to make two whole rows
	radiusY         int
	margin          int          // the horizontal radius, in bytes
	edgeSources     []byteSource // for each byte in a row of the edge image
	edgeIn, edgeOut int          // where that is in the scratch, before and after the filter
}

// planContiguous returns the fast path for the filter that has just been added, or nil if it does not apply.
func (p *pipeline) planContiguous(n imageops.Neighbourhood, apply stencil) *contiguousFilter {
	radius := n.Width / 2
	onlyStage := len(p.stages) == 2 && !isTensor(p.out.View)
	gapless := p.in[0].Contiguous(0) && p.out.Contiguous(0)
	if !onlyStage || !gapless || p.width <= 2*radius {
		return nil
	}

	f := &contiguousFilter{apply: apply, radiusY: n.Height / 2, margin: radius * p.channels}
	for _, first := range []int{-radius, p.width - 2*radius} {
		for i := range 3 * f.margin {
			f.edgeSources = append(f.edgeSources, p.sourceOf(n.Boundary, first+i/p.channels, i%p.channels, 0))
		}
	}
	f.edgeIn = p.reserve((batchRows + n.Height) * len(f.edgeSources))
	f.edgeOut = p.reserve(batchRows * len(f.edgeSources))
	return f
}

// rowsFrom returns how many rows from y up to end makeRows can do next, which is none if f is nil. Their windows must
// leave a row of the image above and below, into which the margins reach.
func (f *contiguousFilter) rowsFrom(y, end, height int) int {
	if f == nil || y <= f.radiusY {
		return 0
	}
	end = min(end, height-f.radiusY-1)
	return min(batchRows, max(end-y, 0))
}

// makeRows makes some rows from y on.
func (f *contiguousFilter) makeRows(b *lineBuffer, out []byte, y, rows int) {
	image, stride := b.producer.image, b.rowBytes
	start := (y - f.radiusY) * stride

	done := 0
	for ; f.applyTwoRows != nil && done+2 <= rows; done += 2 {
		f.applyTwoRows(b, out[done*stride:], image[start+done*stride-f.margin:])
	}
	f.filterAsOneRow(b, out[done*stride:rows*stride], image[start+done*stride:], stride)

	if f.margin > 0 {
		f.repairEdges(b, out, image[start:], rows)
	}
}

// filterAsOneRow makes all but the first and the last margin of out, given the image from the top row of its window.
func (f *contiguousFilter) filterAsOneRow(b *lineBuffer, out, in []byte, stride int) {
	length := len(out) - 2*f.margin
	for first, end := 0, 0; first < length; first = end {
		// A short span leads up to a cache line, on which the rest then start. None is left too short for the assembly.
		end = first + maxSpan - minSpan
		if first == 0 {
			end = minSpan + int(-uintptr(unsafe.Pointer(&out[f.margin]))%task.CacheLine)
		}
		if length-end < minSpan {
			end = length
		}

		b.window = b.window[:0]
		for row := range 2*f.radiusY + 1 {
			b.window = append(b.window, in[first+row*stride:])
		}
		b.PrefetchIn, b.PrefetchOut = in[end+2*f.radiusY*stride:], out[end:]
		f.apply(b, out[f.margin+first:f.margin+end], b.window)
	}
}

// repairEdges makes the first and the last margin of each row again, with the right border.
func (f *contiguousFilter) repairEdges(b *lineBuffer, out, in []byte, rows int) {
	stride, edgeStride := b.rowBytes, len(f.edgeSources)
	edgeIn, edgeOut := b.scratch[f.edgeIn:], b.scratch[f.edgeOut:][:rows*edgeStride]
	for row := range rows + 2*f.radiusY {
		from, to := in[row*stride:], edgeIn[row*edgeStride:][:edgeStride]
		for i, source := range f.edgeSources {
			to[i] = source.read(from)
		}
	}

	f.filterAsOneRow(b, edgeOut, edgeIn, edgeStride)

	for row := range rows {
		from, to := edgeOut[row*edgeStride:], out[row*stride:][:stride]
		for i := range f.margin {
			to[i], to[stride-f.margin+i] = from[f.margin+i], from[4*f.margin+i]
		}
	}
}
