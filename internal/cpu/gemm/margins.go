package gemm

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/ops"
)

// With a large dilation, as in atrous spatial pyramid pooling, most taps of most windows are in the padding. A product then
// leaves out the taps that no window has inside the input, and each block the lines of taps that none of its windows has.
// Those would add only zeros, provided that the weights are finite.

// margins are what a block needs to know for that. Without them, line is 0.
type margins struct {
	vertical ops.WindowAxis // of the input before it was padded
	width    int            // of the result
	line     int            // the depth blocks in a line of taps
}

// HasWideMargins reports whether a convolution has two axes, and a tenth or more of its lines of taps are in the padding.
func HasWideMargins(axes []ops.WindowAxis) bool {
	if len(axes) != 2 || axes[0].Dilation == 1 {
		return false
	}
	down, inside := axes[0], 0
	for y := range down.Out {
		first, end := down.Taps(y, 0, down.In)
		inside += end - first
	}
	return inside > 0 && float64(inside) <= 0.9*float64(down.Out)*float64(down.Size)
}

// trimmed returns an axis without the taps at either end that are always in the padding, and the first tap that is left.
func trimmed(s ops.WindowAxis) (_ ops.WindowAxis, first int) {
	end := s.Size
	for first+1 < end && (s.Out-1)*s.Stride+first*s.Dilation < s.Before && (first+1)*s.Dilation <= s.Before {
		first++
	}
	for end-1 > first && (end-1)*s.Dilation-s.Before >= s.In {
		end--
	}
	s.Before, s.Size = s.Before-first*s.Dilation, end-first
	return s, first
}

// NewDilatedConv is NewFloat32Conv for one that HasWideMargins and finite weights. It pads the input itself.
func NewDilatedConv(
	e *task.Engine, b backend.Builder, x backend.Operand, axes []ops.WindowAxis, weights Packed, out elementwise.Output,
) *Product {
	down, top := trimmed(axes[0])
	across, left := trimmed(axes[1])
	kept, groups := []ops.WindowAxis{down, across}, weights.Stack.Shape.Len()
	in, window := ConvInput(PadWithZeros(e, b, x, kept), kept, groups)

	channels := x.Shape.Dim(-1) / groups
	// Each line begins with a block of no depth. Whichever comes first takes the bias and the residual, so that the sums round
	// alike however many lines are left out.
	var depth []DepthBlock
	for y := range down.Size {
		taps := make([]int, across.Size)
		for i := range taps {
			taps[i] = y*window.Strides[0] + i*window.Strides[1]
		}
		line := SplitDepth(matrix.F32, taps, channels, Unroll)
		for i := range line {
			line[i].Skip += ((top+y)*axes[1].Size + left) * channels
		}
		depth = slices.Concat(depth, []DepthBlock{{Taps: oneTap}}, line)
	}

	p := NewFloat32(e, in, depth, weights, out)
	p.Cost = down.Size * across.Size * channels
	p.margins = margins{down, across.Out, len(depth) / down.Size}
	return p
}

// depthOf returns the depth blocks that some rows need, which are at least one.
func (p *Product) depthOf(b task.Block) []DepthBlock {
	m := &p.margins
	if m.line == 0 {
		return p.Depth
	}
	top, bottom := b.Row/m.width, (b.Row+b.Rows-1)/m.width
	if top/m.vertical.Out != bottom/m.vertical.Out { // they are in two images
		return p.Depth
	}

	first, end := m.vertical.Size, 0
	for y := top; y <= bottom; y++ {
		if from, to := m.vertical.Taps(y%m.vertical.Out, 0, m.vertical.In); from < to {
			first, end = min(first, from), max(end, to)
		}
	}
	if first >= end {
		return p.Depth[:m.line] // so that the bias is summed as in any other block
	}
	return p.Depth[first*m.line : end*m.line]
}
