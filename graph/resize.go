package graph

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// A Filter says how an image is resampled. It is one of the first three constants, to which | may join the others.
type Filter uint8

// The filters are those of PyTorch's interpolate. Without AlignCorners, the outer edges of the two images meet.
const (
	Nearest      Filter = iota // which PyTorch calls nearest-exact
	Bilinear                   // 2×2 taps
	Bicubic                    // 4×4 taps
	AlignCorners Filter = 4    // the centres of the corner pixels meet
	Antialias    Filter = 8    // widen Bilinear or Bicubic when shrinking, so that every pixel counts
)

// Resize resamples x [N, H, W, C] to a height and a width. For 8-bit pictures, package vision is faster.
func (g *Graph) Resize(x Value, height, width int, filter Filter) Value {
	return g.resize(x, nil, ir.Ints(height, width), filter)
}

// Rescale is Resize by a factor, for an image whose size may vary. The new sides are rounded down.
func (g *Graph) Rescale(x Value, factor float32, filter Filter) Value {
	return g.resize(x, ir.Const(tensor.Of([]float32{factor, factor}, 2)), nil, filter)
}

func (g *Graph) resize(x Value, scales, sizes *ir.Value, filter Filter) Value {
	kind := filter &^ (AlignCorners | Antialias)
	antialias := filter&Antialias != 0
	if kind > Bicubic || kind == Nearest && antialias {
		return g.fail(errors.New("the filter is not Nearest, Bilinear or Bicubic, or is Nearest with Antialias"))
	}

	// The cubic coefficients are PyTorch's, which follows Pillow when it antialiases.
	op := ops.Resize{
		Axes: []int{1, 2}, Interpolation: ops.Interpolation(kind), NearestMode: ops.RoundPreferCeil, CubicA: -0.75,
	}
	if antialias {
		op.Antialias = true
		op.ExcludeOutside = true
		op.CubicA = -0.5
	}
	if filter&AlignCorners != 0 {
		op.Transform = ops.AlignCorners
	}

	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		lower.RequireRank(b, "the input", x, 4)
		return b.Add(op, x, nil, scales, sizes)
	})
}
