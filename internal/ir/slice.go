package ir

import (
	"errors"
	"fmt"
	"slices"
)

// Slice keeps part of x. Its other inputs are the starts, the ends, and optionally the axes and the steps, which mean
// what they do in Python, except that going backwards from before the first element starts at it, as in ONNX.
type Slice struct{}

// Controls implements Controlled.
func (Slice) Controls() []int { return []int{1, 2, 3, 4} }

// A cut keeps count elements along an axis; count may be Unknown.
type cut struct{ axis, start, count, step int }

// listedAxes returns the axes in an optional input, which are the first n when it is left out.
func listedAxes(v Info, n, rank int) (axes []int, known bool, err error) {
	if v.Absent() {
		axes, err = Axes(Iota(max(n, 0)), rank)
		return axes, n != Unknown, err
	}
	listed, known := v.KnownInts()
	if !known {
		return nil, false, nil
	}
	axes, err = Axes(listed, rank)
	return axes, true, err
}

func (Slice) cuts(in []Info) (cuts []cut, known bool, err error) {
	x, steps := in[0], At(in, 4)
	axes, known, err := listedAxes(At(in, 3), min(in[1].Len(), MaxRank+1), x.Rank())
	if !known || err != nil {
		return nil, false, err
	}
	lists := [3][]int64{2: slices.Repeat([]int64{1}, len(axes))}
	for i, v := range []Info{in[1], in[2], steps} {
		if ints, ok := v.Ints(); ok {
			lists[i] = ints
		} else if !v.Absent() {
			lists[i] = slices.Repeat([]int64{UnknownInt}, len(axes))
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
		open := func(v Info, e int64) bool { return e == UnknownInt && v.Const == nil }
		if n == Unknown || open(in[1], start) || open(in[2], end) || open(steps, step) {
			cuts = append(cuts, cut{axis: axis, count: Unknown})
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

// Infer implements Op.
func (s Slice) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the starts", indices, false},
		input{"the ends", indices, false}, input{"the axes", indices, true}, input{"the steps", indices, true})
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
		return one(x.Type, UnknownShape(x.Rank()))
	}
	out := Info{Type: x.Type, Shape: slices.Clone(x.Shape)}
	for _, c := range cuts {
		out.Shape[c.axis] = c.count
	}
	if x.Partial != nil && tracked(out) && len(cuts) == 1 {
		kept := make([]int64, cuts[0].count)
		for i := range kept {
			kept[i] = x.Partial[cuts[0].start+i*cuts[0].step]
		}
		out = withContents(out, kept)
	}
	return []Info{out}, nil
}

// View implements Viewer.
func (s Slice) View(of View, in []Info, _ Shape) (View, bool) {
	cuts, _, _ := s.cuts(in)
	for _, c := range cuts {
		of = of.Narrow(c.axis, c.start, c.count, c.step)
		// Every layout admits any stride along a dimension of 1, but a kernel may still refuse one below zero.
		if c.count == 1 && of.Strides[c.axis] < 0 {
			of = of.Narrow(c.axis, 0, 1, -1)
		}
	}
	return of, true
}
