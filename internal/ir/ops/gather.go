package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Gather picks the slices of x along an axis that its second input lists. An index below zero counts from the end; one
// that is out of range fails the run.
type Gather struct {
	Axis      int
	NoWrap    bool // an index below zero is out of range
	Assertion Assertion
}

// An Assertion marks a Gather that is there only for its bounds check, which every device already makes during a run.
// Errors then speak of the model's operator, and not of indices. The zero value is an ordinary Gather.
type Assertion struct {
	Operator string // as the model's format names it
	Cause    string // what an index out of range means
}

// Explain returns the error to report for an index that is out of range.
func (a Assertion) Explain(indexErr error) error {
	if a.Cause == "" {
		return indexErr
	}
	return errors.New(a.Cause)
}

// String returns what messages and profiles call the op.
func (g Gather) String() string { return cmp.Or(g.Assertion.Operator, "Gather") }

// DataMovement implements ir.DataMovement.
func (Gather) DataMovement() {}

// NormaliseIndex turns an index that may count from the end, unless noWrap is set, into one that counts from 0.
func NormaliseIndex(index int64, n int, noWrap bool) (int, error) {
	if noWrap && index < 0 || index < int64(-n) || index >= int64(n) {
		return 0, fmt.Errorf("index %d is outside a dimension of %d", index, n)
	}
	if index < 0 {
		index += int64(n)
	}
	return int(index), nil
}

// Infer implements ir.Op.
func (g Gather) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.AnyType), ir.Required("the indices", ir.IndexTypes))
	if err != nil {
		return nil, err
	}

	x := in[0]
	if x.Unranked || in[1].Unranked {
		return unranked(x.Type)
	}
	axis, err := ir.NormaliseAxis(g.Axis, x.Rank())
	if err != nil {
		return nil, err
	}

	out := ir.Info{Type: x.Type, Shape: slices.Concat(x.Shape[:axis], in[1].Shape, x.Shape[axis+1:])}
	if x.Partial != nil && x.Rank() == 1 && isShapeList(out) && in[1].Const != nil {
		picked := ir.ToInt64(in[1].Const)
		for i, index := range picked {
			at, err := NormaliseIndex(index, len(x.Partial), g.NoWrap)
			if err != nil {
				return nil, err
			}
			picked[i] = x.Partial[at]
		}
		out = ir.WithContents(out, picked)
	}
	return []ir.Info{out}, nil
}
