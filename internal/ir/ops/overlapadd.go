package ops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// OverlapAdd puts windows back where they were taken from, and sums them where they overlap. Its input is
// [planes, taps..., windows...], with one axis of each kind for each stride. Along an axis, tap t of window o goes to
// o·stride + t·dilation. The result is [planes, sides...], with sides that just hold the last tap of the last window.
type OverlapAdd struct{ Strides, Dilations []int }

// Infer implements ir.Op.
func (a OverlapAdd) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes))
	if err != nil {
		return nil, err
	}
	axes := len(a.Strides)
	x, err := ir.ExpectRank("the input", in[0], 1+2*axes)
	if err != nil {
		return nil, err
	}
	if axes == 0 || len(a.Dilations) != axes {
		return nil, fmt.Errorf("got %d strides and %d dilations, expected one of each for each axis", axes, len(a.Dilations))
	}

	shape := ir.Shape{x[0]}
	for i, stride := range a.Strides {
		taps, windows, dilation := x[1+i], x[1+axes+i], a.Dilations[i]
		if taps == ir.Unknown || windows == ir.Unknown {
			shape = append(shape, ir.Unknown)
			continue
		}
		side := float64(windows-1)*float64(stride) + float64(taps-1)*float64(dilation) + 1
		if min(taps, windows, stride, dilation) < 1 || side > math.MaxInt32 {
			return nil, fmt.Errorf("cannot place %d windows of %d taps at a stride of %d and a dilation of %d",
				windows, taps, stride, dilation)
		}
		shape = append(shape, int(side))
	}
	return ir.OneOutput(in[0].Type, shape)
}

// Places returns the view of a dense result that has the shape of the input, and says where each element of that goes.
func (a OverlapAdd) Places(in, out ir.Shape) ir.View {
	steps, axes := ir.Dense(out).Strides, len(a.Strides)
	places := ir.View{Shape: in, Strides: make([]int, len(in))}
	places.Strides[0] = steps[0]
	for i := range axes {
		places.Strides[1+i], places.Strides[1+axes+i] = a.Dilations[i]*steps[1+i], a.Strides[i]*steps[1+i]
	}
	return places
}
