package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// attend joins two products and the softmax between them. Whatever scales and masks the scores has by now been fused
// onto the first product.
func (f fuser) attend(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	if _, ok := op.(ops.MatMul); !ok || r.uses[in[0]] != 1 {
		return nil
	}
	var attention ops.Attention
	weights, reads := in[0], 1
	if guarded := withoutNaN(weights); guarded != nil {
		weights, reads, attention.ZeroNaN = guarded, 2, true
	}
	softmax, scores, ok := producer[ops.Softmax](weights)
	if !ok || softmax.Log || !isLast(int64(softmax.Axis), weights) || r.uses[weights] != reads {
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
	n := &ir.Node{Name: first.Name, Op: attention, Inputs: slices.Concat(first.Inputs[:2], in[1:], first.Inputs[2:])}
	out, err := attention.Infer(n.Infos())
	if err != nil {
		return nil
	}
	if n.Outputs = []*ir.Value{{Info: out[0]}}; !f(n) {
		return nil
	}
	return r.emit(attention, n.Inputs...)
}

// withoutNaN returns p if v is the chain Where(IsNaN(p), 0, p).
func withoutNaN(v *ir.Value) *ir.Value {
	chain, in, ok := producer[ir.Chain](v)
	if !ok || len(in) != 2 || len(chain.Links) != 2 || chain.Links[0].Func != ir.IsNaN || chain.Links[1].Func != ir.Where {
		return nil
	}
	if !slices.Equal(chain.Links[0].Args, []int{0}) || !slices.Equal(chain.Links[1].Args, []int{2, 1, 0}) ||
		!equals(in[1], in[0], 0) {
		return nil
	}
	return in[0]
}
