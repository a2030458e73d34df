package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

var float32Or64 = ir.TypeConstraint{Name: "float32 or float64", Contains: func(t tensor.Type) bool {
	return t == tensor.Float32 || t == tensor.Float64
}}

// SquaredDistances gives [M, N] for the rows of a [M, K] and of b [N, K]. It sums squared differences, and so is accurate
// for near points that are far from the origin, where |a|² + |b|² − 2a·b cancels.
type SquaredDistances struct{}

// Infer implements ir.Op.
func (SquaredDistances) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the first input", float32Or64), ir.Required("the second input", ir.SameType))
	if err != nil {
		return nil, err
	}
	a, err := ir.ExpectRank("the first input", in[0], 2)
	if err != nil {
		return nil, err
	}
	if err := ir.ExpectShape("the second input", in[1], ir.Unknown, a[1]); err != nil {
		return nil, err
	}
	return ir.OneOutput(in[0].Type, ir.Shape{a[0], in[1].Dim(0)})
}

// Flops implements ir.FlopCounter.
func (SquaredDistances) Flops(in []ir.Info, out ir.Shape) float64 {
	return 3 * float64(out.Len()) * float64(in[0].Dim(1))
}

// PairwiseCoupling estimates the probabilities of classes, as float32 [N, classes], from those of one class against
// another. Its input has a column for each pair i < j, ordered by i and then by j, with the probability of i.
//
// It is the second method of Wu, Lin and Weng (2004). It stops where LIBSVM does, which can be 10⁻³ from the solution.
type PairwiseCoupling struct{ Classes int }

// Infer implements ir.Op.
func (p PairwiseCoupling) Infer(in []ir.Info) ([]ir.Info, error) {
	const mostClasses = 1 << 14 // so that a few times their square fits 32 bits
	if p.Classes < 2 || p.Classes > mostClasses {
		return nil, fmt.Errorf("cannot couple %d classes, expected 2 to %d", p.Classes, mostClasses)
	}
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.OnlyType(tensor.Float32)))
	if err != nil {
		return nil, err
	}
	if err := ir.ExpectShape("the input", in[0], ir.Unknown, p.Classes*(p.Classes-1)/2); err != nil {
		return nil, err
	}
	return ir.OneOutput(tensor.Float32, ir.Shape{in[0].Dim(0), p.Classes})
}

// Flops implements ir.FlopCounter. It takes the usual five sweeps, at six operations for each pair of classes.
func (p PairwiseCoupling) Flops(_ []ir.Info, out ir.Shape) float64 {
	return 5 * 6 * float64(out.Len()) * float64(p.Classes)
}
