package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// AutoPad says how the pads of a window are found.
type AutoPad uint8

// The kinds of padding. The Same kinds make the output ⌈input / stride⌉ long.
const (
	ExplicitPads AutoPad = iota
	SameUpper            // an odd pixel goes at the end
	SameLower            // an odd pixel goes at the start
)

// maxExtent bounds each parameter of a window, and its span, so that sums of them fit 32 bits.
const maxExtent = 1 << 24

// A Window slides over the spatial axes of a channels-last value: all but the first and the last.
type Window struct {
	Size      []int // one for each spatial axis; may be nil in a convolution, whose weights give it
	Strides   []int // nil for ones
	Dilations []int // nil for ones
	Pads      []int // the starts, then the ends; nil for zeros
	AutoPad   AutoPad
	CeilMode  bool // keep a last window that overhangs the padded input, unless it starts in the padding
}

// A WindowAxis is the geometry of a window along one axis. Tap t of output o reads input o·Stride + t·Dilation −
// Before.
//
// The names of its fields are keys in the GPU's tuning files, and so must stay.
type WindowAxis struct {
	In, Out       int
	Size          int
	Stride        int
	Dilation      int
	Before, After int
}

// Span returns the distance that one window covers.
func (s WindowAxis) Span() int { return (s.Size-1)*s.Dilation + 1 }

// Taps returns the range of the taps of output o that fall between the input positions from and to.
func (s WindowAxis) Taps(o, from, to int) (first, end int) {
	start := o*s.Stride - s.Before
	first = min(s.Size, max(0, from-start+s.Dilation-1)/s.Dilation)
	return first, max(first, min(s.Size, max(0, to-start+s.Dilation-1)/s.Dilation))
}

// checkedAxes returns each axis with its input, and the window's parameters checked and filled in.
func (w Window) checkedAxes(in ir.Shape, size []int) ([]WindowAxis, error) {
	n := len(in)
	axes := make([]WindowAxis, n)
	for _, list := range []struct {
		name         string
		values       []int
		count, least int
	}{
		{"kernel", w.Size, n, 1}, {"strides", w.Strides, n, 1}, {"dilations", w.Dilations, n, 1}, {"pads", w.Pads, 2 * n, 0},
	} {
		if list.values != nil && len(list.values) != list.count {
			return nil, fmt.Errorf("%s %v: expected %d numbers", list.name, list.values, list.count)
		}
		if slices.ContainsFunc(list.values, func(v int) bool { return v < list.least || v > maxExtent }) {
			return nil, fmt.Errorf("%s %v: expected numbers from %d to %d", list.name, list.values, list.least, maxExtent)
		}
	}

	elementOr := func(list []int, i, otherwise int) int {
		if list == nil {
			return otherwise
		}
		return list[i]
	}
	for i := range axes {
		k, ok := ir.MergeDims(elementOr(w.Size, i, ir.Unknown), elementOr(size, i, ir.Unknown))
		if !ok || k == 0 {
			return nil, fmt.Errorf("the weights have a kernel of %v, expected %v", ir.Shape(size), w.Size)
		}
		axes[i] = WindowAxis{
			In: in[i], Out: ir.Unknown, Size: k, Stride: elementOr(w.Strides, i, 1),
			Dilation: elementOr(w.Dilations, i, 1),
			Before:   elementOr(w.Pads, i, 0), After: elementOr(w.Pads, n+i, 0),
		}
		if k-1 > maxExtent/axes[i].Dilation {
			return nil, fmt.Errorf("a window of %d dilated by %d is too large", k, axes[i].Dilation)
		}
	}
	return axes, nil
}

// splitPads sets the pads from their total.
func (s *WindowAxis) splitPads(total int, p AutoPad) {
	s.Before = total >> 1
	if p != SameUpper {
		s.Before = total - s.Before
	}
	s.After = total - s.Before
}

// WindowAxes lays the window over the spatial dimensions of an input. The size of a convolution's kernel is passed in;
// otherwise size is nil.
func (w Window) WindowAxes(in ir.Shape, size []int) ([]WindowAxis, error) {
	axes, err := w.checkedAxes(in, size)
	for i := range axes {
		s := &axes[i]
		if s.In == ir.Unknown || s.Size == ir.Unknown {
			continue
		}
		if w.AutoPad != ExplicitPads {
			s.Out = (s.In + s.Stride - 1) / s.Stride
			s.splitPads(max(0, (s.Out-1)*s.Stride+s.Span()-s.In), w.AutoPad)
			continue
		}

		// This is how far the window can move from its first position.
		travel := s.In + s.Before + s.After - s.Span()
		if w.CeilMode {
			travel += s.Stride - 1
		}
		if travel < 0 {
			return nil, fmt.Errorf("a window that spans %d does not fit the padded input %v", s.Span(), in)
		}
		s.Out = travel/s.Stride + 1
		if w.CeilMode && (s.Out-1)*s.Stride >= s.In+s.Before {
			s.Out--
		}
	}
	return axes, err
}

// windowOutputShape returns the shape of a channels-last result.
func windowOutputShape(batch int, axes []WindowAxis, channels int) ir.Shape {
	shape := append(make(ir.Shape, 0, len(axes)+2), batch)
	for _, s := range axes {
		shape = append(shape, s.Out)
	}
	return append(shape, channels)
}
