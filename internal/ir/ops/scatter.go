package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// The ops here take x, then indices, which may count from the end. One that is out of range fails the run.

// GatherElements picks one element of x for each index: the one at the index's own position, but for the given axis,
// along which the index says where.
type GatherElements struct {
	Axis int
}

// DataMovement implements ir.DataMovement.
func (GatherElements) DataMovement() {}

// Infer implements ir.Op.
func (g GatherElements) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the indices", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x, picks := in[0], in[1]
	if !x.Unranked && !picks.Unranked {
		axis, err := ir.NormaliseAxis(g.Axis, x.Rank())
		if err != nil {
			return nil, err
		}
		fits := picks.Rank() == x.Rank()
		for i, d := range x.Shape {
			fits = fits && (i == axis || d == ir.Unknown || picks.Shape[i] <= d)
		}
		if !fits {
			return nil, fmt.Errorf("indices of shape %v do not fit within %v", picks.Shape, x.Shape)
		}
	}
	return []ir.Info{picks.WithType(x.Type)}, nil
}

// GatherND picks a slice of x for each tuple along the last axis of the indices. The first BatchDims axes of both are
// walked together.
type GatherND struct {
	BatchDims int
	NoWrap    bool // an index below zero is out of range
}

// DataMovement implements ir.DataMovement.
func (GatherND) DataMovement() {}

// Infer implements ir.Op.
func (g GatherND) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the indices", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x, tuples := in[0], in[1]
	width := tuples.Dim(-1)
	if x.Unranked || tuples.Unranked || tuples.Rank() > 0 && width == ir.Unknown {
		return unranked(x.Type)
	}
	ranksFit := g.BatchDims >= 0 && g.BatchDims < tuples.Rank() && width <= x.Rank()-g.BatchDims
	if !ranksFit || !ir.Compatible(x.Shape[:g.BatchDims], tuples.Shape[:g.BatchDims]) {
		return nil, fmt.Errorf("indices of shape %v do not fit %v with %d batch axes", tuples.Shape, x.Shape,
			g.BatchDims)
	}
	return ir.OneOutput(x.Type, slices.Concat(tuples.Shape[:tuples.Rank()-1], x.Shape[g.BatchDims+width:]))
}

// Scatter is a copy of x in which the elements that a gather would pick are updated, in order, from the third input.
type Scatter struct {
	ND        bool    // the gather is GatherND, not GatherElements
	Axis      int     // of GatherElements
	Reduction ir.Func // Add, Mul, Max or Min of the old value and the update; with Cast, the zero Func, the update alone
}

// Infer implements ir.Op.
func (s Scatter) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the indices", ir.IndexTypes),
		ir.Required("the updates", ir.SameType))
	if err != nil {
		return nil, err
	}

	var gather ir.Op = GatherElements{s.Axis}
	if s.ND {
		gather = GatherND{}
	}
	picked, err := gather.Infer(in[:2])
	if err != nil {
		return nil, err
	}
	if !picked[0].Unranked && !in[2].Unranked && !ir.Compatible(picked[0].Shape, in[2].Shape) {
		return nil, fmt.Errorf("the updates have shape %v, expected %v", in[2].Shape, picked[0].Shape)
	}
	return []ir.Info{in[0].Like()}, nil
}
