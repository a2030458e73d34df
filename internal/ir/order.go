package ir

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/tensor"
)

// The ops here compare elements. A NaN counts as larger than any number.

// resized describes x with another dimension along an axis.
func resized(x Info, axis, length int) (Info, error) {
	if x.Unranked {
		return x.Like(), nil
	}
	axis, err := Axis(axis, x.Rank())
	if err != nil {
		return Info{}, err
	}
	out := Info{Type: x.Type, Shape: slices.Clone(x.Shape)}
	out.Shape[axis] = length
	return out, nil
}

// ArgReduce finds, as int64, the first place along an axis of the largest element. The axis stays, as a dimension of 1.
// As in NumPy, a NaN is chosen before any number, also when the smallest is wanted.
type ArgReduce struct {
	Axis           int
	Smallest, Last bool
}

func (a ArgReduce) String() string {
	if a.Smallest {
		return "ArgMin"
	}
	return "ArgMax"
}

// Infer implements Op.
func (a ArgReduce) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	out, err := resized(in[0].As(tensor.Int64), a.Axis, 1)
	if err == nil && in[0].Dim(a.Axis) == 0 && out.Len() > 0 {
		err = fmt.Errorf("axis %d of %v has no elements to choose from", a.Axis, in[0].Shape)
	}
	return []Info{out}, err
}

// TopK returns the largest elements along an axis, in order, and their places as int64. The second input says how many.
// Of equal elements the earlier comes first.
type TopK struct {
	Axis     int
	Smallest bool
}

// Controls implements Controlled.
func (TopK) Controls() []int { return []int{1} }

// Infer implements Op.
func (t TopK) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", numbers, false}, input{"the count", indices, false})
	if err != nil {
		return nil, err
	}
	k, err := singleDimension("the count", in[1])
	if err != nil {
		return nil, err
	}
	if length := in[0].Dim(t.Axis); length != Unknown && k > length {
		return nil, fmt.Errorf("cannot take %d of %d elements", k, length)
	}
	out, err := resized(in[0], t.Axis, k)
	return []Info{out, out.As(tensor.Int64)}, err
}

// singleDimension returns the dimension in an input of one element, or Unknown.
func singleDimension(name string, v Info) (int, error) {
	if err := single(name, v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok {
		if ints[0] < 0 {
			return 0, fmt.Errorf("%s is %d, expected at least 0", name, ints[0])
		}
		return dimension(ints[0])
	}
	return Unknown, nil
}

// Unique returns the distinct slices of x along an axis, sorted or in the order in which they first appear. Three int64
// vectors follow: where each first appears, which of them each slice of x is, and how often each appears.
type Unique struct {
	Axis   int
	Sorted bool
}

// DataDependent implements DataDependent.
func (Unique) DataDependent() {}

// Infer implements Op.
func (u Unique) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	out, err := resized(in[0], u.Axis, Unknown)
	list := Info{Type: tensor.Int64, Shape: UnknownShape(1)}
	return []Info{out, list, list, list}, err
}

// NonZero lists the places of the elements that are not zero, in order, as int64 [rank, count].
type NonZero struct{}

// DataDependent implements DataDependent.
func (NonZero) DataDependent() {}

// Infer implements Op.
func (NonZero) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	return one(tensor.Int64, Shape{in[0].Rank(), Unknown})
}

// PoolPlaces finds, as int64, the first largest element of each window of x [N, spatial..., C]. A place counts pixels
// within one image, in row-major order; that of a window with no elements is 0.
type PoolPlaces struct {
	Window
}

// Infer implements Op.
func (p PoolPlaces) Infer(in []Info) ([]Info, error) {
	out, err := Pool{Window: p.Window}.Infer(in)
	if err != nil {
		return nil, err
	}
	return one(tensor.Int64, out[0].Shape)
}
