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

// A cut keeps count elements along an axis; count may be Unknown.
type cut struct{ axis, start, count, step int }

func (Slice) cuts(in []ir.Info) (cuts []cut, known bool, err error) {
	x, steps := in[0], ir.InputAt(in, 4)
	axes, known, err := listedAxes(ir.InputAt(in, 3), min(in[1].Len(), ir.MaxRank+1), x.Rank())
	if !known || err != nil {
		return nil, false, err
	}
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
		start, end, step, n := lists[0][i], lists[1][i], lists[2][i], int64(x.Shape[axis])
		if step == 0 {
			return nil, false, fmt.Errorf("the step along axis %d is 0", axis)
		}
		open := func(v ir.Info, e int64) bool { return e == ir.UnknownInt && v.Const == nil }
		if n == ir.Unknown || open(in[1], start) || open(in[2], end) || open(steps, step) {
			cuts = append(cuts, cut{axis: axis, count: ir.Unknown})
			continue
		}
		place := func(at, low, high int64) int64 {
			if at < 0 {
				at += n
			}
			return min(max(at, low), high)
		}
		var count int64
		if step = min(max(step, -n-1), n+1); step > 0 {
			start, end = place(start, 0, n), place(end, 0, n)
			count = (end - start + step - 1) / step
		} else {
			start, end = place(start, 0, n-1), place(end, -1, n-1)
			count = (start - end - step - 1) / -step
		}
		cuts = append(cuts, cut{axis, int(start), int(max(count, 0)), int(step)})
	}
	return cuts, true, nil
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
	cuts, known, err := s.cuts(in)
	if err != nil {
		return nil, err
	}
	if !known {
		return ir.OneOutput(x.Type, ir.UnknownShape(x.Rank()))
	}
	out := ir.Info{Type: x.Type, Shape: slices.Clone(x.Shape)}
	for _, c := range cuts {
		out.Shape[c.axis] = c.count
	}
	if x.Partial != nil && tracked(out) && len(cuts) == 1 {
		kept := make([]int64, cuts[0].count)
		for i := range kept {
			kept[i] = x.Partial[cuts[0].start+i*cuts[0].step]
		}
		out = ir.WithContents(out, kept)
	}
	return []ir.Info{out}, nil
}

// View implements ir.Viewer.
func (s Slice) View(of ir.View, in []ir.Info, _ ir.Shape) (ir.View, bool) {
	cuts, _, _ := s.cuts(in)
	for _, c := range cuts {
		of = of.Slice(c.axis, c.start, c.count, c.step)
		// Every layout admits any stride along a dimension of 1, but a kernel may still refuse one below zero.
		if c.count == 1 && of.Strides[c.axis] < 0 {
			of = of.Slice(c.axis, 0, 1, -1)
		}
	}
	return of, true
}
