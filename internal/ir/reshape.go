package ir

import (
	"fmt"
	"slices"
)

// A Reshaper is a Viewer that keeps the elements in their order.
type Reshaper interface {
	Viewer
	reshapes()
}

type reshaper struct{}

func (reshaper) reshapes() {}

// Controls implements Controlled.
func (reshaper) Controls() []int { return []int{1} }

// View implements Viewer.
func (reshaper) View(of View, _ []Info, out Shape) (View, bool) { return of.Reshape(out) }

func reshaped(x Info, shape Shape) ([]Info, error) {
	return []Info{{Type: x.Type, Shape: shape, Partial: x.Partial}}, nil
}

// Reshape gives x the shape in its second input. There, one -1 stands for what is left, and 0 for the dimension that x
// has at that place, unless AllowZero is set.
type Reshape struct {
	reshaper
	AllowZero bool
	// SkipZeros gives a -1 beside a 0 a meaning for an empty x: what is left when the zeros of both shapes are ignored.
	SkipZeros bool
}

// Infer implements Op.
func (r Reshape) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the shape", indices, false})
	if err != nil {
		return nil, err
	}
	x := in[0]
	target, ok := in[1].Ints()
	if !ok {
		return unranked(x.Type)
	}
	mismatch := func() ([]Info, error) { return nil, fmt.Errorf("cannot reshape %v to %v", x.Shape, target) }
	// A dimension that is copied cancels on both sides, so that the rest can be found even when it is unknown.
	shape, rest, left, taken := make(Shape, len(target)), Unknown, slices.Clone(x.Shape), Shape{}
	for i, n := range target {
		switch {
		case n == -1 && rest == Unknown:
			rest = i
		case n == 0 && !r.AllowZero && x.Unranked:
			shape[i] = Unknown
		case n == 0 && !r.AllowZero:
			if i >= len(left) {
				return mismatch()
			}
			shape[i], left[i] = x.Shape[i], 1
		default:
			if shape[i], err = dimension(n); err != nil {
				return mismatch()
			}
			taken = append(taken, shape[i])
		}
	}
	if err := (Info{Type: x.Type, Shape: taken}).Check(); err != nil {
		return nil, err
	}
	have, want := left.Len(), taken.Len()
	if r.SkipZeros && have == 0 && want == 0 {
		have, want = withoutZeros(left).Len(), withoutZeros(taken).Len()
	}
	switch known := !x.Unranked && have != Unknown && want != Unknown; {
	case rest != Unknown && !known:
		shape[rest] = Unknown
	case rest != Unknown:
		if want == 0 || have%want != 0 {
			return mismatch()
		}
		shape[rest] = have / want
	case x.Len() != Unknown && shape.Known() && x.Len() != shape.Len():
		return mismatch()
	}
	return reshaped(x, shape)
}

func withoutZeros(s Shape) Shape {
	return slices.DeleteFunc(slices.Clone(s), func(d int) bool { return d == 0 })
}

// Flatten makes x a matrix whose rows are counted by the axes before Axis.
type Flatten struct {
	reshaper
	Axis int
}

// Infer implements Op.
func (f Flatten) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	x, axis := in[0], f.Axis
	if x.Unranked {
		return one(x.Type, UnknownShape(2))
	}
	if axis != x.Rank() {
		if axis, err = Axis(axis, x.Rank()); err != nil {
			return nil, err
		}
	}
	return reshaped(x, Shape{x.Shape[:axis].Len(), x.Shape[axis:].Len()})
}

// Squeeze removes the dimensions of 1 that its second input lists, or without one, all of them.
type Squeeze struct{ reshaper }

// Infer implements Op.
func (Squeeze) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the axes", indices, true})
	if err != nil {
		return nil, err
	}
	x := in[0]
	listed, known := in[1].KnownInts()
	switch all := in[1].Absent() || in[1].Len() == 0; {
	case x.Unranked || all && !x.Shape.Known() || !all && !known:
		return unranked(x.Type)
	case all:
		return reshaped(x, slices.DeleteFunc(slices.Clone(x.Shape), func(d int) bool { return d == 1 }))
	}
	axes, err := Axes(listed, x.Rank())
	if err != nil {
		return nil, err
	}
	var shape Shape
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
		} else if d != 1 && d != Unknown {
			return nil, fmt.Errorf("cannot remove axis %d of %v: it is not 1", axis, x.Shape)
		}
	}
	return reshaped(x, shape)
}

// Unsqueeze adds dimensions of 1 at the axes of the result that its second input lists.
type Unsqueeze struct{ reshaper }

// Infer implements Op.
func (Unsqueeze) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the axes", indices, false})
	if err != nil {
		return nil, err
	}
	x := in[0]
	listed, known := in[1].KnownInts()
	if x.Unranked || !known {
		return unranked(x.Type)
	}
	if len(listed) > MaxRank {
		return nil, fmt.Errorf("cannot add %d dimensions; the most is %d", len(listed), MaxRank)
	}
	axes, err := Axes(listed, x.Rank()+len(listed))
	if err != nil {
		return nil, err
	}
	slices.Sort(axes)
	shape := slices.Clone(x.Shape)
	for _, axis := range axes {
		shape = slices.Insert(shape, axis, 1)
	}
	return reshaped(x, shape)
}
