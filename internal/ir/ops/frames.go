package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Frames cuts an axis of x into frames, which may overlap, and so replaces it by two: [frames, length]. Its other inputs are
// the length of a frame, and the step from the start of one to that of the next. What does not fill a frame is dropped.
type Frames struct {
	Axis int
}

// ShapeInputs implements ir.HasShapeInputs.
func (Frames) ShapeInputs() []int { return []int{1, 2} }

// Infer implements ir.Op.
func (f Frames) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the length", ir.IndexTypes),
		ir.Required("the step", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	length, err := singleDimension("the length of a frame", in[1])
	if err != nil {
		return nil, err
	}
	step, err := singleDimension("the step between frames", in[2])
	if err != nil {
		return nil, err
	}
	if step == 0 {
		return nil, errors.New("the step between frames is 0, expected at least 1")
	}

	x := in[0]
	if x.Unranked {
		return unranked(x.Type)
	}
	axis, err := ir.NormaliseAxis(f.Axis, x.Rank())
	if err != nil {
		return nil, err
	}

	frames := ir.Unknown
	if given := x.Shape[axis]; given != ir.Unknown && length != ir.Unknown {
		if length > given {
			return nil, fmt.Errorf("a frame of %d does not fit a signal of %d", length, given)
		}
		if step != ir.Unknown {
			frames = (given-length)/step + 1
		}
	}
	return ir.OneOutput(x.Type, slices.Concat(x.Shape[:axis], ir.Shape{frames, length}, x.Shape[axis+1:]))
}

// View implements ir.Viewer.
func (f Frames) View(of ir.View, in []ir.Info, out ir.Shape) (ir.View, bool) {
	axis, _ := ir.NormaliseAxis(f.Axis, len(of.Shape))
	stride := 0 // of a single frame, whose step may be large enough to overflow
	if out[axis] > 1 {
		step, _ := singleDimension("", in[2])
		stride = step * of.Strides[axis]
	}
	return ir.View{Shape: out, Strides: slices.Insert(slices.Clone(of.Strides), axis, stride), Offset: of.Offset}, true
}
