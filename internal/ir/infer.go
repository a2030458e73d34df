package ir

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// Infer applies the rule of op and checks that its outputs can be addressed. Everything that sizes memory goes through
// here, so that the arithmetic elsewhere cannot overflow.
func Infer(op Op, in []Info) ([]Info, error) {
	out, err := op.Infer(in)
	if err != nil {
		return nil, err
	}
	for _, v := range out {
		if err := v.Check(); err != nil {
			return nil, err
		}
	}
	return out, nil
}

// Check reports a rank or a size that no value may have.
func (v Info) Check() error {
	if len(v.Shape) > MaxRank {
		return fmt.Errorf("a value has %d dimensions; the most is %d", len(v.Shape), MaxRank)
	}
	known := v.Shape
	if !known.Known() {
		known = slices.DeleteFunc(slices.Clone(known), func(d int) bool { return d == Unknown })
	}
	_, err := tensor.Size(v.Type, known...)
	return err
}

// An InputSpec is one row of a primitive's signature.
type InputSpec struct {
	name     string
	types    TypeConstraint
	optional bool
}

// Required describes an input that must be present. The name is for messages.
func Required(name string, types TypeConstraint) InputSpec { return InputSpec{name, types, false} }

// Optional describes an input that may be left out.
func Optional(name string, types TypeConstraint) InputSpec { return InputSpec{name, types, true} }

// A TypeError says that a primitive does not take an input's element type. A file format may allow more than it does.
type TypeError string

func (e TypeError) Error() string { return string(e) }

// CheckInputs checks the number and types of inputs, and returns them with absent ones added up to the full count.
func CheckInputs(in []Info, want ...InputSpec) ([]Info, error) {
	if len(in) > len(want) {
		return nil, fmt.Errorf("got %d inputs, expected at most %d", len(in), len(want))
	}
	if len(in) < len(want) {
		in = append(slices.Clip(in), make([]Info, len(want)-len(in))...)
	}
	for i, w := range want {
		switch v := in[i]; {
		case v.Absent() && w.optional:
		case v.Absent():
			return nil, fmt.Errorf("%s is missing", w.name)
		case w.types.Contains == nil && v.Type != in[0].Type:
			return nil, TypeError(fmt.Sprintf("%s is %v, expected %v like %s", w.name, v.Type, in[0].Type, want[0].name))
		case w.types.Contains != nil && !w.types.Contains(v.Type):
			return nil, TypeError(fmt.Sprintf("%s is %v, expected %s", w.name, v.Type, w.types.Name))
		}
	}
	return in, nil
}

// InputAt returns in[i], or the zero Info when the list is shorter.
func InputAt(in []Info, i int) Info {
	if i >= len(in) {
		return Info{}
	}
	return in[i]
}

// ExpectRank returns the shape of a value that must have the given rank.
func ExpectRank(name string, v Info, rank int) (Shape, error) {
	if v.Unranked {
		return UnknownShape(rank), nil
	}
	if len(v.Shape) != rank {
		return nil, fmt.Errorf("%s has shape %v, expected %d dimensions", name, v.Shape, rank)
	}
	return v.Shape, nil
}

// Compatible reports whether two shapes could be the same.
func Compatible(a, b Shape) bool {
	return slices.EqualFunc(a, b, func(x, y int) bool {
		_, ok := MergeDims(x, y)
		return ok
	})
}

// ExpectShape checks that a value, if it is present, could have the given shape, in which Unknown admits any dimension.
func ExpectShape(name string, v Info, want ...int) error {
	if !v.Absent() && !v.Unranked && !Compatible(v.Shape, want) {
		return fmt.Errorf("%s has shape %v, expected %v", name, v.Shape, Shape(want))
	}
	return nil
}

// ExpectOneElement checks that a value which is present has one element.
func ExpectOneElement(name string, v Info) error {
	if n := v.Len(); !v.Absent() && n != Unknown && n != 1 {
		return fmt.Errorf("%s has shape %v, expected one element", name, v.Shape)
	}
	return nil
}

// NormaliseAxis turns an axis that may count from the end into one that counts from 0.
func NormaliseAxis[T int | int64](axis T, rank int) (int, error) {
	if axis < T(-rank) || axis >= T(rank) {
		return 0, fmt.Errorf("axis %d is outside a value of %d dimensions", axis, rank)
	}
	return (int(axis) + rank) % rank, nil
}

// NormaliseAxes is NormaliseAxis for a list, which may not name an axis twice.
func NormaliseAxes[T int | int64](axes []T, rank int) ([]int, error) {
	out := make([]int, 0, len(axes))
	for _, a := range axes {
		axis, err := NormaliseAxis(a, rank)
		if err != nil {
			return nil, err
		}
		if slices.Contains(out, axis) {
			return nil, fmt.Errorf("axes %v name axis %d twice", axes, axis)
		}
		out = append(out, axis)
	}
	return out, nil
}

// Iota returns 0, 1, ... n-1.
func Iota(n int) []int {
	list := pages.Make[int](n)
	for i := range list {
		list[i] = i
	}
	return list
}

// MergeDims merges two descriptions of one dimension, either of which may be Unknown, and reports whether they agree.
func MergeDims(a, b int) (int, bool) {
	return max(a, b), a == b || a == Unknown || b == Unknown
}

// Broadcast returns the shape to which both stretch under NumPy's rule.
func Broadcast(a, b Shape) (Shape, error) {
	if slices.Equal(a, b) || len(b) == 0 {
		return a, nil
	}

	long, short := a, b
	if len(long) < len(short) {
		long, short = short, long
	}
	out := slices.Clone(long)
	shared := out[len(out)-len(short):]
	for i, d := range short {
		merged, ok := MergeDims(shared[i], d)
		switch {
		case d == 1:
		case shared[i] == 1:
			shared[i] = d
		case ok:
			shared[i] = merged
		default:
			return nil, fmt.Errorf("shapes %v and %v do not broadcast", a, b)
		}
	}
	return out, nil
}

// OneOutput is the result of a rule with a single output.
func OneOutput(t tensor.Type, shape Shape) ([]Info, error) {
	return []Info{{Type: t, Shape: shape}}, nil
}

// WithDim describes x with another dimension along an axis.
func WithDim(x Info, axis, length int) (Info, error) {
	if x.Unranked {
		return x.Like(), nil
	}
	axis, err := NormaliseAxis(axis, x.Rank())
	if err != nil {
		return Info{}, err
	}
	out := Info{Type: x.Type, Shape: slices.Clone(x.Shape)}
	out.Shape[axis] = length
	return out, nil
}
