package ops

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// ConvTranspose spreads each pixel of x [N, spatial..., C] over a window of its result. The weights
// [O, kernel..., C/Groups] and the optional bias [O] are laid out as for Conv. The pads are cut from the result.
type ConvTranspose struct {
	Window
	Groups        int
	OutputPadding []int // added to the end of each spatial axis of the result; nil for zeros
	OutputShape   []int // if not nil, the spatial dimensions of the result, from which the pads follow
}

// WindowAxes returns the geometry of the convolution that this one transposes: In is the result's dimension and Out is
// x's. Tap t of pixel o of x goes to o·Stride + t·Dilation − Before.
func (c ConvTranspose) WindowAxes(in ir.Shape, size []int) ([]WindowAxis, error) {
	axes, err := c.checkedAxes(in, size)
	if err != nil {
		return nil, err
	}
	for _, list := range [][]int{c.OutputPadding, c.OutputShape} {
		if list != nil && (len(list) != len(in) || slices.Min(list) < 0 || slices.Max(list) > maxExtent) {
			return nil, fmt.Errorf("output padding or shape %v: expected %d numbers from 0 to %d",
				list, len(in), maxExtent)
		}
	}

	for i := range axes {
		s := &axes[i]
		s.Out, s.In = s.In, ir.Unknown
		if s.Out == ir.Unknown || s.Size == ir.Unknown {
			continue
		}
		if s.Out == 0 {
			return nil, fmt.Errorf("the input has no pixels to spread: its sides are %v", in)
		}
		if s.Out > math.MaxInt/2/s.Stride {
			return nil, fmt.Errorf("a stride of %d is too large for %v", s.Stride, in)
		}

		unpadded := (s.Out-1)*s.Stride + s.Span()
		if c.OutputPadding != nil {
			unpadded += c.OutputPadding[i]
		}
		switch {
		case c.OutputShape != nil:
			s.In = c.OutputShape[i]
			s.splitPads(max(0, unpadded-s.In), c.AutoPad)
		case c.AutoPad != ExplicitPads:
			s.In = s.Out * s.Stride
			s.splitPads(max(0, unpadded-s.In), c.AutoPad)
		case unpadded < s.Before+s.After:
			return nil, fmt.Errorf("the pads %v are larger than the result", c.Pads)
		default:
			s.In = unpadded - s.Before - s.After
		}
	}
	return axes, nil
}

// Infer implements ir.Op.
func (c ConvTranspose) Infer(in []ir.Info) ([]ir.Info, error) {
	return inferConv(in, c.Size, c.Groups, func(in ir.Shape, size []int) ([]WindowAxis, error) {
		axes, err := c.WindowAxes(in, size)
		for i, s := range axes {
			axes[i].Out = s.In
		}
		return axes, err
	})
}
