package ir

import (
	"errors"
	"fmt"
	"math"

	"github.com/anylane/anylane/tensor"
)

// ShapeOf lists the dimensions of x as int64. It never reads the elements.
type ShapeOf struct{}

func (ShapeOf) String() string { return "Shape" }

// Infer implements Op.
func (ShapeOf) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false})
	if err != nil {
		return nil, err
	}
	out := Info{Type: tensor.Int64, Shape: Shape{in[0].Rank()}}
	if in[0].Unranked {
		return []Info{out}, nil
	}
	dims := make([]int64, in[0].Rank())
	for i, d := range in[0].Shape {
		if dims[i] = int64(d); d == Unknown {
			dims[i] = UnknownInt
		}
	}
	return []Info{withContents(out, dims)}, nil
}

// Range counts from its first input up to, but not including, its second, in steps of its third.
type Range struct{}

// Controls implements Controlled.
func (Range) Controls() []int { return []int{0, 1, 2} }

// Infer implements Op.
func (Range) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the start", numbers, false}, input{name: "the limit"}, input{name: "the step"})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(single("the start", in[0]), single("the limit", in[1]), single("the step", in[2])); err != nil {
		return nil, err
	}
	if in[0].Const == nil || in[1].Const == nil || in[2].Const == nil {
		return one(in[0].Type, UnknownShape(1))
	}
	start, limit, step := Floats(in[0].Const)[0], Floats(in[1].Const)[0], Floats(in[2].Const)[0]
	distance := limit - start
	if IsInteger(in[0].Type) && math.Abs(distance) < 1<<62 {
		distance = float64(Integers(in[1].Const)[0] - Integers(in[0].Const)[0]) // exact beyond 2⁵³
	}
	count := max(0, math.Ceil(distance/step))
	if step == 0 || !(count <= math.MaxInt32) {
		return nil, fmt.Errorf("cannot count from %v to %v in steps of %v", start, limit, step)
	}
	return one(in[0].Type, Shape{int(count)})
}
