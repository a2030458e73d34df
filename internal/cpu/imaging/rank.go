package imaging

import (
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir/imageops"
)

var reductions = [...]pixel.Reduction{
	imageops.RankMin: pixel.Min, imageops.RankMedian: pixel.Median, imageops.RankMax: pixel.Max,
}

// addRankFilter adds an erosion, a dilation or a median. The first two are separable, which pays above 3×3.
func (p *pipeline) addRankFilter(op imageops.RankFilter) {
	reduction := reductions[op.Rank]
	_, taps := nonZeroTaps(slices.Repeat([]int{1}, op.Width*op.Height), op.Width, p.channels)
	if reduction != pixel.Median && len(taps) > 9 {
		p.addSeparableRank(op.Neighbourhood, reduction, taps[:op.Width])
		return
	}

	p.addStencil(op.Neighbourhood, 1+len(taps)*len(taps)/8, func(b *lineBuffer, out []byte, window [][]byte) {
		p.kernels.Reduce(b.tapOperands(out, len(out), window, taps), reduction)
	})
	if p.contiguous != nil && op.Width == 3 && op.Height == 3 {
		p.contiguous.applyTwoRows = func(b *lineBuffer, out, in []byte) {
			p.kernels.Reduce3x3TwoRows(b.operands(out, b.rowBytes, in), reduction, p.channels)
		}
	}
}

// addSeparableRank reduces each column of the window, and then the results along the row.
func (p *pipeline) addSeparableRank(n imageops.Neighbourhood, reduction pixel.Reduction, rowTaps []tap) {
	size, margins := p.longestSpan(n)
	offset := p.reserve(size + margins)
	p.addStencil(n, n.Width+n.Height, func(b *lineBuffer, out []byte, window [][]byte) {
		columns := b.scratch[offset:]
		p.kernels.Reduce(b.operands(columns, len(out)+margins, window...), reduction)
		p.kernels.Reduce(b.tapOperands(out, len(out), [][]byte{columns}, rowTaps), reduction)
	})
}

func (p *pipeline) addThreshold(op imageops.Threshold) {
	above := pixel.Masks{And: op.Above.Keep, Or: op.Above.Set}
	below := pixel.Masks{And: op.Rest.Keep, Or: op.Rest.Set}
	p.addRowwise(2, func(b *lineBuffer, out, in []byte) {
		p.kernels.Threshold(b.operands(out, len(out), in), op.Value, above, below)
	})
}
