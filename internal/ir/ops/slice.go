package ops

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Slice keeps part of x. Its other inputs are the starts, the ends, and optionally the axes and the steps, which mean
// what they do in Python, except that going backwards from before the first element starts at it, as in ONNX.
type Slice struct{}

// ShapeInputs implements ir.HasShapeInputs.
func (Slice) ShapeInputs() []int { return []int{1, 2, 3, 4} }

// An axisRange keeps count elements along an axis; count may be Unknown.
type axisRange struct{ axis, start, count, step int }

// ranges returns the range along each axis that is sliced. Known is false while the axes themselves are not.
func (Slice) ranges(in []ir.Info) (ranges []axisRange, known bool, err error) {
	x, steps := in[0], ir.InputAt(in, 4)
	axes, known, err := listedAxes(ir.InputAt(in, 3), min(in[1].Len(), ir.MaxRank+1), x.Rank())
	if !known || err != nil {
		return nil, false, err
	}

	// These are the starts, the ends and the steps, which default to 1.
	lists := [3][]int64{2: slices.Repeat([]int64{1}, len(axes))}
	for i, v := range []ir.Info{in[1], in[2], steps} {
		if ints, ok := v.Ints(); ok {
			lists[i] = ints
		} else if !v.Absent() {
			lists[i] = slices.Repeat([]int64{ir.UnknownInt}, len(axes))
		}
		if len(lists[i]) != len(axes) {
			return nil, false, errors.New("the starts, ends, axes and steps differ in length")
		}
	}

	for i, axis := range axes {
		start, end, step := lists[0][i], lists[1][i], lists[2][i]
		n := int64(x.Shape[axis])
		if step == 0 {
			return nil, false, fmt.Errorf("the step along axis %d is 0", axis)
		}
		isUnknown := func(v ir.Info, e int64) bool { return e == ir.UnknownInt && v.Const == nil }
		if n == ir.Unknown || isUnknown(in[1], start) || isUnknown(in[2], end) || isUnknown(steps, step) {
			ranges = append(ranges, axisRange{axis: axis, count: ir.Unknown})
			continue
		}
		ranges = append(ranges, clampRange(axis, n, start, end, step))
	}
	return ranges, true, nil
}

// clampRange clamps a start, an end and a step to an axis of n elements.
func clampRange(axis int, n, start, end, step int64) axisRange {
	clamp := func(index, low, high int64) int64 {
		if index < 0 {
			index += n
		}
		return min(max(index, low), high)
	}

	step = min(max(step, -n-1), n+1)
	var count int64
	if step > 0 {
		start, end = clamp(start, 0, n), clamp(end, 0, n)
		count = (end - start + step - 1) / step
	} else {
		start, end = clamp(start, 0, n-1), clamp(end, -1, n-1)
		count = (start - end - step - 1) / -step
	}
	return axisRange{axis, int(start), int(max(count, 0)), int(step)}
}

// Infer implements ir.Op.
func (s Slice) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the starts", ir.IndexTypes),
		ir.Required("the ends", ir.IndexTypes), ir.Optional("the axes", ir.IndexTypes),
		ir.Optional("the steps", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	if x.Unranked {
		return unranked(x.Type)
	}
	ranges, known, err := s.ranges(in)
	if err != nil {
		return nil, err
	}
	if !known {
		return ir.OneOutput(x.Type, ir.UnknownShape(x.Rank()))
	}

	out := ir.Info{Type: x.Type, Shape: slices.Clone(x.Shape)}
	for _, c := range ranges {
		out.Shape[c.axis] = c.count
	}
	if x.Partial != nil && isShapeList(out) && len(ranges) == 1 {
		kept := make([]int64, ranges[0].count)
		for i := range kept {
			kept[i] = x.Partial[ranges[0].start+i*ranges[0].step]
		}
		out = ir.WithContents(out, kept)
	}
	return []ir.Info{out}, nil
}

// View implements ir.Viewer.
func (s Slice) View(of ir.View, in []ir.Info, _ ir.Shape) (ir.View, bool) {
	ranges, _, _ := s.ranges(in)
	for _, c := range ranges {
		of = of.Slice(c.axis, c.start, c.count, c.step)
		// Every layout admits any stride along a dimension of 1, but a kernel may still refuse one below zero.
		if c.count == 1 && of.Strides[c.axis] < 0 {
			of = of.Slice(c.axis, 0, 1, -1)
		}
	}
	return of, true
}

// Splice puts its second input in the place of a part of x. With its other inputs as head and tail, of one element each,
// the result is x[:head], that input and x[tail:], joined along an axis. It serves as an ir.Update.
type Splice struct {
	Axis int
}

// DataDependent implements ir.DataDependent.
func (Splice) DataDependent() {}

// Infer implements ir.Op.
func (s Splice) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the piece", ir.SameType),
		ir.Required("the end of the head", ir.IndexTypes), ir.Required("the start of the tail", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	for _, bound := range in[2:] {
		if err := ir.ExpectOneElement("a bound of the slice", bound); err != nil {
			return nil, err
		}
	}

	kept, err := ir.WithDim(in[0], s.Axis, ir.Unknown)
	if err != nil {
		return nil, err
	}
	return Concat(s).Infer([]ir.Info{kept, in[1]})
}

// SpliceBound clamps the head or the tail of a Splice to an axis of some length, as Slice does.
func SpliceBound(bound int64, length int) int { return clampRange(0, int64(length), bound, 0, 1).start }
