package graph

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// Conv2D convolves x [N, H, W, C] with weights [filters, height, width, C/groups], which it does not flip. A bias is
// an Add after it, and costs nothing; so does an activation.
func (g *Graph) Conv2D(x, weights Value, options ...Option) Value {
	return g.conv(2, x, weights, options)
}

// Conv3D convolves x [N, D, H, W, C] with weights [filters, depth, height, width, C/groups].
func (g *Graph) Conv3D(x, weights Value, options ...Option) Value {
	return g.conv(3, x, weights, options)
}

func (g *Graph) conv(axes int, x, weights Value, options []Option) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		lower.RequireRank(b, "the array of weights", in[1], axes+2)
		w := windowOf(b, axes, options, "Groups")
		return b.Add(ops.Conv{Window: w.Window, Groups: w.groups}, in...)
	}, x, weights)
}

// DepthwiseConv2D convolves each channel of x [N, H, W, C] by itself, with weights [C·M, height, width]. Channel c gives
// the M channels of the result that start at c·M. C must be fixed.
func (g *Graph) DepthwiseConv2D(x, weights Value, options ...Option) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		lower.RequireRank(b, "the array of weights", in[1], 3)
		if in[0].Dim(-1) == ir.Unknown {
			b.Fail(errors.New("the number of channels varies, expected a fixed one"))
		}
		op := ops.Conv{Window: windowOf(b, 2, options).Window, Groups: in[0].Dim(-1)}
		return b.Add(op, in[0], b.Add(ops.Unsqueeze{}, in[1], ir.Ints(-1)))
	}, x, weights)
}

// ConvTranspose2D spreads each pixel of x [N, H, W, C] over a window of the result, with weights
// [filters, height, width, C/groups]. The stride multiplies the size, and padding is cut from the result.
func (g *Graph) ConvTranspose2D(x, weights Value, options ...Option) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		lower.RequireRank(b, "the array of weights", in[1], 4)
		w := windowOf(b, 2, options, "Groups", "OutputPadding")
		return b.Add(ops.ConvTranspose{Window: w.Window, Groups: w.groups, OutputPadding: w.outputPadding}, in...)
	}, x, weights)
}
