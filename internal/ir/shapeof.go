package ir

import (
	"slices"

	"github.com/anylane/anylane/tensor"
)

// ShapeOf lists the dimensions of x as int64. It never reads the elements.
type ShapeOf struct{}

func (ShapeOf) String() string { return "Shape" }

// Infer implements Op.
func (ShapeOf) Infer(in []Info) ([]Info, error) {
	in, err := CheckInputs(in, Required("the input", AnyType))
	if err != nil {
		return nil, err
	}

	out := Info{Type: tensor.Int64, Shape: Shape{in[0].Rank()}}
	if in[0].Unranked {
		return []Info{out}, nil
	}
	dims := make([]int64, in[0].Rank())
	for i, d := range in[0].Shape {
		dims[i] = int64(d)
		if d == Unknown {
			dims[i] = UnknownInt
		}
	}
	return []Info{WithContents(out, dims)}, nil
}

// WithContents adds to the description of a short list of integers what is known of its elements.
func WithContents(v Info, ints []int64) Info {
	if slices.Contains(ints, UnknownInt) {
		v.Partial = ints
		return v
	}
	v.Const = Zeros(v.Type, v.Shape...)
	StoreIntegers(v.Const, ints)
	return v
}
