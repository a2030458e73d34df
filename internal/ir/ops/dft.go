package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// DFT is the discrete Fourier transform of x [..., 1 or 2], whose last axis holds real or complex numbers. Its other
// inputs are the optional length, to which the signal is cut or padded with zeros, and the axis.
type DFT struct {
	Inverse bool
	// With OneSided the signal is real, and its spectrum (the result, or an inverse's input) is only the first half.
	OneSided bool
}

// ShapeInputs implements ir.HasShapeInputs.
func (DFT) ShapeInputs() []int { return []int{1, 2} }

// Signal returns the axis and the length of the transform of a ranked input. Either may be Unknown.
func (d DFT) Signal(in []ir.Info) (axis, length int, err error) {
	x := in[0]
	if axis, err = singleAxis(in[2], x.Rank()); err != nil || axis == ir.Unknown {
		return axis, ir.Unknown, err
	}

	length = x.Shape[axis]
	switch {
	case axis == x.Rank()-1 || x.Dim(-1) == 0 || x.Dim(-1) > 2:
		return 0, 0, fmt.Errorf("cannot transform axis %d of %v: the last axis must hold 1 or 2 parts", axis, x.Shape)
	case !in[1].Absent():
		length, err = singleDimension("the length", in[1])
	case d.Inverse && d.OneSided && length > 0:
		length = 2 * (length - 1)
	}
	if err == nil && length == 0 {
		err = fmt.Errorf("cannot transform axis %d of %v to a length of 0", axis, x.Shape)
	}
	return axis, length, err
}

// Infer implements ir.Op.
func (d DFT) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes), ir.Optional("the length", ir.IndexTypes),
		ir.Required("the axis", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	if x.Unranked {
		return unranked(x.Type)
	}
	axis, length, err := d.Signal(in)
	if err != nil {
		return nil, err
	}
	if axis == ir.Unknown {
		return ir.OneOutput(x.Type, ir.UnknownShape(x.Rank()))
	}

	shape := slices.Clone(x.Shape)
	shape[axis], shape[x.Rank()-1] = length, 2
	if d.OneSided && d.Inverse {
		shape[x.Rank()-1] = 1
	} else if d.OneSided && length != ir.Unknown {
		shape[axis] = length/2 + 1
	}
	return ir.OneOutput(x.Type, shape)
}

// WindowedDFT is the forward DFT of the product of x and a window, which is its fourth input and has a factor for each place
// along the axis of x. A pass makes it, for a device that accepts it.
type WindowedDFT struct {
	OneSided bool
}

// Transform returns the op without its window.
func (w WindowedDFT) Transform() DFT { return DFT{OneSided: w.OneSided} }

// ShapeInputs implements ir.HasShapeInputs.
func (w WindowedDFT) ShapeInputs() []int { return w.Transform().ShapeInputs() }

// Infer implements ir.Op.
func (w WindowedDFT) Infer(in []ir.Info) ([]ir.Info, error) {
	if len(in) != 4 {
		return nil, fmt.Errorf("got %d inputs, expected 4", len(in))
	}
	out, err := w.Transform().Infer(in[:3])
	if err != nil {
		return nil, err
	}

	x, window := in[0], in[3]
	if window.Type != x.Type {
		return nil, fmt.Errorf("the window is %v, expected %v like the input", window.Type, x.Type)
	}
	if x.Unranked {
		return out, nil
	}
	if axis, _, _ := w.Transform().Signal(in); axis != ir.Unknown {
		if _, ok := ir.MergeDims(x.Shape[axis], window.Len()); !ok {
			return nil, fmt.Errorf("a window of %d does not fit axis %d of %v", window.Len(), axis, x.Shape)
		}
	}
	return out, nil
}

// SmallestFactor returns the smallest prime that divides n, which is above 1.
func SmallestFactor(n int) int {
	for factor := 2; factor <= n/factor; factor++ {
		if n%factor == 0 {
			return factor
		}
	}
	return n
}
