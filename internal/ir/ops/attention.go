package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
)

// Attention is MatMul(Softmax(Scores(MatMul(q, k))), v), with the softmax along the last axis, in one node so that a
// back end need never store all the scores. Its inputs are q [..., M, D], k [..., D, N] and v [..., N, E], then the
// further inputs of Scores, such as a scale and a mask. The first input of Scores, which may be empty, is the product.
type Attention struct {
	Scores  ir.Chain
	ZeroNaN bool // probabilities that are NaN, as in a row that is masked whole, count as 0
}

// Probabilities describes the result of the softmax.
func (a Attention) Probabilities(in []ir.Info) (ir.Info, error) {
	if len(in) < 3 || !ir.IsFloat(in[0].Type) || min(in[0].Rank(), in[1].Rank(), in[2].Rank()) < 2 {
		return ir.Info{}, fmt.Errorf("expected three floating-point stacks of matrices, got %v", in)
	}
	scores, err := ir.Infer(MatMul{}, in[:2])
	if err == nil && len(a.Scores.Links) > 0 {
		scores, err = ir.Infer(a.Scores, append(scores[:1:1], in[3:]...))
	}
	if err != nil {
		return ir.Info{}, err
	}
	return scores[0], nil
}

// Infer implements ir.Op.
func (a Attention) Infer(in []ir.Info) ([]ir.Info, error) {
	weights, err := a.Probabilities(in)
	if err != nil {
		return nil, err
	}
	return MatMul{}.Infer([]ir.Info{weights, in[2]})
}

// Flops implements ir.FlopCounter.
func (Attention) Flops(in []ir.Info, out ir.Shape) float64 {
	return 2 * float64(out[:len(out)-1].Len()) * float64(in[2].Dim(-2)) * float64(in[0].Dim(-1)+in[2].Dim(-1))
}
