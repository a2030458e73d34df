package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// fuseAttention fuses softmax(Q·K)·V into one node. Whatever scales and masks the scores has by now been fused
// onto the first product.
func (f fuser) fuseAttention(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if _, ok := op.(ops.MatMul); !ok || r.uses[in[0]] != 1 {
		return nil
	}
	var attention ops.Attention
	weights, reads := in[0], 1
	if guarded := withoutNaN(weights); guarded != nil {
		weights, reads = guarded, 2
		attention.ZeroNaN = true
	}
	softmax, scores, ok := producer[ops.Softmax](weights)
	if !ok || softmax.Log || !isLastAxis(int64(softmax.Axis), weights) || r.uses[weights] != reads {
		return nil
	}

	first := scores[0].Node
	if first == nil || r.uses[scores[0]] != 1 {
		return nil
	}
	fused := ir.AsFused(first)
	if _, ok := fused.Anchor.(ops.MatMul); !ok {
		return nil
	}

	attention.Scores = fused.Epilogue
	n := &ir.Node{Name: first.Name, Op: attention, Inputs: make([]*ir.Value, ops.AttentionScoreInputs)}
	copy(n.Inputs, []*ir.Value{first.Inputs[0], first.Inputs[1], in[1]})
	n.Inputs = append(n.Inputs, first.Inputs[2:]...)
	out, err := attention.Infer(n.Infos())
	if err != nil {
		return nil
	}
	n.Outputs = []*ir.Value{{Info: out[0]}}
	if !f(n) {
		return nil
	}
	return r.add(attention, n.Inputs...)
}

// withoutNaN returns p if v is the chain Where(IsNaN(p), 0, p).
func withoutNaN(v *ir.Value) *ir.Value {
	chain, in, ok := producer[ir.Chain](v)
	if !ok || len(in) != 2 || len(chain.Links) != 2 || chain.Links[0].Func != ir.IsNaN || chain.Links[1].Func != ir.Where {
		return nil
	}
	const p, zero, isNaN = 0, 1, 2 // the chain's two inputs, then the result of its first link
	isWired := slices.Equal(chain.Links[0].Args, []int{p}) && slices.Equal(chain.Links[1].Args, []int{isNaN, zero, p})
	if !isWired || !isScalarEqualTo(in[zero], in[p], 0) {
		return nil
	}
	return in[0]
}
