package ir

import (
	"fmt"
	"slices"
)

// The ops here take x, then indices, which may count from the end. One that is out of range fails the run.

// GatherElements picks one element of x for each index: the one at the index's own place, but for the given axis,
// along which the index says where.
type GatherElements struct {
	Axis int
}

// Infer implements Op.
func (g GatherElements) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the indices", indices, false})
	if err != nil {
		return nil, err
	}
	x, picks := in[0], in[1]
	if !x.Unranked && !picks.Unranked {
		axis, err := Axis(g.Axis, x.Rank())
		if err != nil {
			return nil, err
		}
		fits := picks.Rank() == x.Rank()
		for i, d := range x.Shape {
			fits = fits && (i == axis || d == Unknown || picks.Shape[i] <= d)
		}
		if !fits {
			return nil, fmt.Errorf("indices of shape %v do not fit within %v", picks.Shape, x.Shape)
		}
	}
	return []Info{picks.As(x.Type)}, nil
}

// GatherND picks a slice of x for each tuple along the last axis of the indices. The first Batch axes of both are
// walked together.
type GatherND struct {
	Batch  int
	NoWrap bool // an index below zero is out of range
}

// Infer implements Op.
func (g GatherND) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the indices", indices, false})
	if err != nil {
		return nil, err
	}
	x, tuples := in[0], in[1]
	width := tuples.Dim(-1)
	if x.Unranked || tuples.Unranked || tuples.Rank() > 0 && width == Unknown {
		return unranked(x.Type)
	}
	if g.Batch < 0 || g.Batch >= tuples.Rank() || width > x.Rank()-g.Batch ||
		!compatible(x.Shape[:g.Batch], tuples.Shape[:g.Batch]) {
		return nil, fmt.Errorf("indices of shape %v do not fit %v with %d batch axes", tuples.Shape, x.Shape, g.Batch)
	}
	return one(x.Type, slices.Concat(tuples.Shape[:tuples.Rank()-1], x.Shape[g.Batch+width:]))
}

// Scatter is a copy of x in which the elements that a gather would pick are updated, in order, from the third input.
type Scatter struct {
	ND      bool // the gather is GatherND, not GatherElements
	Axis    int  // of GatherElements
	Combine Func // Add, Mul, Max or Min of the old value and the update; with Cast, the zero Func, the update alone
}

// Infer implements Op.
func (s Scatter) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the indices", indices, false},
		input{name: "the updates"})
	if err != nil {
		return nil, err
	}
	var gather Op = GatherElements{s.Axis}
	if s.ND {
		gather = GatherND{}
	}
	picked, err := gather.Infer(in[:2])
	if err != nil {
		return nil, err
	}
	if !picked[0].Unranked && !in[2].Unranked && !compatible(picked[0].Shape, in[2].Shape) {
		return nil, fmt.Errorf("the updates have shape %v, expected %v", in[2].Shape, picked[0].Shape)
	}
	return []Info{in[0].Like()}, nil
}
