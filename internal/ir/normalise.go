package ir

import (
	"fmt"
	"slices"
)

// Softmax turns x into probabilities along one axis, or into their logarithms.
type Softmax struct {
	Axis int
	Log  bool
}

// Infer implements Op.
func (s Softmax) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false})
	if err == nil && !in[0].Unranked {
		_, err = Axis(s.Axis, in[0].Rank())
	}
	if err != nil {
		return nil, err
	}
	return []Info{in[0].Like()}, nil
}

// Norm is layer normalisation along the last axis: (x − mean) / √(variance + Epsilon), or with RMS
// x / √(mean of squares + Epsilon). The result is multiplied by the second input and the third is added; both are
// optional vectors as long as that axis.
type Norm struct {
	Epsilon float64
	RMS     bool
}

func (n Norm) String() string {
	if n.RMS {
		return "RMSNorm"
	}
	return "LayerNorm"
}

// Infer implements Op.
func (n Norm) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false},
		input{name: "the scale", optional: true}, input{name: "the bias", optional: true})
	if err != nil {
		return nil, err
	}
	misfit := func(v Info) bool {
		_, ok := agree(v.Dim(0), in[0].Dim(-1))
		return !v.Absent() && !v.Unranked && (v.Rank() != 1 || !ok)
	}
	if in[0].Rank() == 0 || slices.ContainsFunc(in[1:], misfit) {
		return nil, fmt.Errorf("the scale %v and the bias %v must be as long as the last axis of %v",
			in[1].Shape, in[2].Shape, in[0].Shape)
	}
	return []Info{in[0].Like()}, nil
}
