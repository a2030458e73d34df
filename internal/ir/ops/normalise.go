package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// Softmax turns x into probabilities along one axis, or into their logarithms.
type Softmax struct {
	Axis int
	Log  bool
}

// Infer implements ir.Op.
func (s Softmax) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes))
	if err == nil && !in[0].Unranked {
		_, err = ir.NormaliseAxis(s.Axis, in[0].Rank())
	}
	if err != nil {
		return nil, err
	}
	return []ir.Info{in[0].Like()}, nil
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

// Infer implements ir.Op.
func (n Norm) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes),
		ir.Optional("the scale", ir.SameType), ir.Optional("the bias", ir.SameType))
	if err != nil {
		return nil, err
	}
	misfit := func(v ir.Info) bool {
		_, ok := ir.MergeDims(v.Dim(0), in[0].Dim(-1))
		return !v.Absent() && !v.Unranked && (v.Rank() != 1 || !ok)
	}
	if in[0].Rank() == 0 || slices.ContainsFunc(in[1:], misfit) {
		return nil, fmt.Errorf("the scale %v and the bias %v must be as long as the last axis of %v",
			in[1].Shape, in[2].Shape, in[0].Shape)
	}
	return []ir.Info{in[0].Like()}, nil
}

// GroupNorm is Norm over all the pixels of each of some groups of neighbouring channels, in each image of x [N, ..., C]. The
// scale and the bias have an element for each channel.
type GroupNorm struct {
	Groups  int
	Epsilon float64
}

// Infer implements ir.Op.
func (g GroupNorm) Infer(in []ir.Info) ([]ir.Info, error) {
	out, err := Norm{}.Infer(in)
	if err != nil {
		return nil, err
	}
	channels := in[0].Dim(-1)
	if in[0].Rank() == 1 || g.Groups < 1 || channels != ir.Unknown && channels%g.Groups != 0 {
		return nil, fmt.Errorf("cannot divide the channels of %v into %d groups", in[0].Shape, g.Groups)
	}
	return out, nil
}
