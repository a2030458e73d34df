package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// A stencil makes a span of bytes from the rows of its window, which start with their left margins.
type stencil func(b *lineBuffer, out []byte, window [][]byte)

// addStencil adds the stage for a filter, which must be ready for spans as long as longestSpan says.
func (p *pipeline) addStencil(n imageops.Neighbourhood, cost int, apply stencil) {
	p.bufferWindow(n)
	p.addStage(p.last().height, cost, func(b *lineBuffer, out []byte, y int) {
		b.loadWindow(y, n.Height)
		apply(b, out, b.window)
	})
	p.contiguous = p.planContiguous(n, apply)
}

// longestSpan returns the most bytes that a stencil is asked for at once, and the bytes that it reads besides.
func (p *pipeline) longestSpan(n imageops.Neighbourhood) (size, margins int) {
	return max(p.width*p.channels, maxSpan), (n.Width - 1) * p.channels
}

// loadWindow asks the producer for the rows around y.
func (b *lineBuffer) loadWindow(y, height int) {
	producer := b.producer
	b.window = b.window[:0]
	for i := range height {
		b.window = append(b.window, producer.row(y+i-height/2))
	}

	if next := y + height/2 + 1; producer.image != nil && next < producer.height {
		b.PrefetchIn = producer.image[next*producer.imageStride:]
	}
}

// A tap is where a filter reads: one of the rows of its window, and the bytes from that row's start.
type tap struct{ row, offset int }

// tapOperands sets the operands of a row kernel to taps in a window.
func (b *lineBuffer) tapOperands(out []byte, count int, window [][]byte, taps []tap) *pixel.Row {
	in := slices.Grow(b.In[:0], len(taps))[:len(taps)]
	for i, t := range taps {
		in[i] = window[t.row][t.offset:]
	}
	b.In, b.Out, b.Count = in, out, count
	return &b.Row
}

// nonZeroTaps returns the weights that are not zero, with their taps in rows whose columns are step bytes apart. If all
// are zero it keeps the last, since a row kernel needs a tap.
func nonZeroTaps[T int | float64](weights []T, width, step int) (kept []T, taps []tap) {
	for i, w := range weights {
		lastChance := kept == nil && i == len(weights)-1
		if w != 0 || lastChance {
			kept = append(kept, w)
			taps = append(taps, tap{i / width, i % width * step})
		}
	}
	return kept, taps
}
