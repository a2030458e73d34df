package ir

import (
	"fmt"
	"slices"
)

// Gather picks the slices of x along an axis that its second input lists. An index below zero counts from the end; one
// that is out of range fails the run.
type Gather struct {
	Axis   int
	NoWrap bool // an index below zero is out of range
}

// Index turns an index that may count from the end, unless noWrap is set, into one that counts from 0.
func Index(index int64, n int, noWrap bool) (int, error) {
	if noWrap && index < 0 || index < int64(-n) || index >= int64(n) {
		return 0, fmt.Errorf("index %d is outside a dimension of %d", index, n)
	}
	if index < 0 {
		index += int64(n)
	}
	return int(index), nil
}

// Infer implements Op.
func (g Gather) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", anything, false}, input{"the indices", indices, false})
	if err != nil {
		return nil, err
	}
	x := in[0]
	if x.Unranked || in[1].Unranked {
		return unranked(x.Type)
	}
	axis, err := Axis(g.Axis, x.Rank())
	if err != nil {
		return nil, err
	}
	out := Info{Type: x.Type, Shape: slices.Concat(x.Shape[:axis], in[1].Shape, x.Shape[axis+1:])}
	if x.Partial != nil && x.Rank() == 1 && tracked(out) && in[1].Const != nil {
		picked := Integers(in[1].Const)
		for i, index := range picked {
			at, err := Index(index, len(x.Partial), g.NoWrap)
			if err != nil {
				return nil, err
			}
			picked[i] = x.Partial[at]
		}
		out = withContents(out, picked)
	}
	return []Info{out}, nil
}
