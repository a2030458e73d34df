package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// A Reshaper is a Viewer that keeps the elements in their order.
type Reshaper interface {
	ir.Viewer
	reshapes()
}

type reshaper struct{}

func (reshaper) reshapes() {}

// ShapeInputs implements ir.HasShapeInputs.
func (reshaper) ShapeInputs() []int { return []int{1} }

// View implements ir.Viewer.
func (reshaper) View(of ir.View, _ []ir.Info, out ir.Shape) (ir.View, bool) { return of.Reshape(out) }

func reshaped(x ir.Info, shape ir.Shape) ([]ir.Info, error) {
	return []ir.Info{{Type: x.Type, Shape: shape, Partial: x.Partial}}, nil
}

// Reshape gives x the shape in its second input. There, one -1 stands for what is left, and 0 for the dimension that x
// has at that place, unless AllowZero is set.
type Reshape struct {
	reshaper
	AllowZero bool
	// SkipZeros gives a -1 beside a 0 a meaning for an empty x: what is left when the zeros of both shapes are ignored.
	SkipZeros bool
}

// Infer implements ir.Op.
func (r Reshape) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the shape", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	target, ok := in[1].Ints()
	if !ok {
		return unranked(x.Type)
	}
	mismatch := func() ([]ir.Info, error) { return nil, fmt.Errorf("cannot reshape %v to %v", x.Shape, target) }

	// A dimension that is copied cancels on both sides, so that the rest can be found even when it is unknown.
	shape := make(ir.Shape, len(target))
	inferredAxis := ir.Unknown        // the axis of the -1
	uncopied := slices.Clone(x.Shape) // the dimensions of x, with 1 for those that are copied
	var explicit ir.Shape             // the dimensions that the target gives outright
	for i, n := range target {
		switch {
		case n == -1 && inferredAxis == ir.Unknown:
			inferredAxis = i
		case n == 0 && !r.AllowZero && x.Unranked:
			shape[i] = ir.Unknown
		case n == 0 && !r.AllowZero:
			if i >= len(uncopied) {
				return mismatch()
			}
			shape[i] = x.Shape[i]
			uncopied[i] = 1
		default:
			if shape[i], err = dimension(n); err != nil {
				return mismatch()
			}
			explicit = append(explicit, shape[i])
		}
	}
	if err := (ir.Info{Type: x.Type, Shape: explicit}).Check(); err != nil {
		return nil, err
	}

	have, want := uncopied.Len(), explicit.Len()
	if r.SkipZeros && have == 0 && want == 0 {
		have, want = withoutZeros(uncopied).Len(), withoutZeros(explicit).Len()
	}
	known := !x.Unranked && have != ir.Unknown && want != ir.Unknown
	switch {
	case inferredAxis != ir.Unknown && !known:
		shape[inferredAxis] = ir.Unknown
	case inferredAxis != ir.Unknown:
		if want == 0 || have%want != 0 {
			return mismatch()
		}
		shape[inferredAxis] = have / want
	case x.Len() != ir.Unknown && shape.Known() && x.Len() != shape.Len():
		return mismatch()
	}
	return reshaped(x, shape)
}

func withoutZeros(s ir.Shape) ir.Shape {
	return slices.DeleteFunc(slices.Clone(s), func(d int) bool { return d == 0 })
}

// Flatten makes x a matrix whose rows are counted by the axes before Axis.
type Flatten struct {
	reshaper
	Axis int
}

// Infer implements ir.Op.
func (f Flatten) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType))
	if err != nil {
		return nil, err
	}
	x, axis := in[0], f.Axis
	if x.Unranked {
		return ir.OneOutput(x.Type, ir.UnknownShape(2))
	}
	if axis != x.Rank() {
		if axis, err = ir.NormaliseAxis(axis, x.Rank()); err != nil {
			return nil, err
		}
	}
	return reshaped(x, ir.Shape{x.Shape[:axis].Len(), x.Shape[axis:].Len()})
}

// Squeeze removes the dimensions of 1 that its second input lists, or without one, all of them.
type Squeeze struct{ reshaper }

// Infer implements ir.Op.
func (Squeeze) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Optional("the axes", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	listed, known := in[1].KnownInts()
	all := in[1].Absent() || in[1].Len() == 0
	switch {
	case x.Unranked || all && !x.Shape.Known() || !all && !known:
		return unranked(x.Type)
	case all:
		return reshaped(x, slices.DeleteFunc(slices.Clone(x.Shape), func(d int) bool { return d == 1 }))
	}

	axes, err := ir.NormaliseAxes(listed, x.Rank())
	if err != nil {
		return nil, err
	}
	var shape ir.Shape
	for axis, d := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, d)
		} else if d != 1 && d != ir.Unknown {
			return nil, fmt.Errorf("cannot remove axis %d of %v: it is not 1", axis, x.Shape)
		}
	}
	return reshaped(x, shape)
}

// Unsqueeze adds dimensions of 1 at the axes of the result that its second input lists.
type Unsqueeze struct{ reshaper }

// Infer implements ir.Op.
func (Unsqueeze) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the axes", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	listed, known := in[1].KnownInts()
	if x.Unranked || !known {
		return unranked(x.Type)
	}
	if len(listed) > ir.MaxRank {
		return nil, fmt.Errorf("cannot add %d dimensions; the most is %d", len(listed), ir.MaxRank)
	}
	axes, err := ir.NormaliseAxes(listed, x.Rank()+len(listed))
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
