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

	queries, queryScale := withoutScale(r, first.Inputs[0])
	keys, keyScale := withoutScale(r, first.Inputs[1])
	product := new(ir.Value) // stands for the scores before the formula
	formula := expression{fused.Epilogue, append([]*ir.Value{product}, first.Inputs[2:]...)}
	if scale := queryScale * keyScale; scale != 1 {
		formula = formula.scaledFirst(ir.Scalar(queries.Type, scale))
	}

	attention.Scores = formula.Chain
	n := &ir.Node{Name: first.Name, Op: attention, Inputs: make([]*ir.Value, ops.AttentionScoreInputs)}
	copy(n.Inputs, []*ir.Value{queries, keys, in[1]})
	n.Inputs = append(n.Inputs, formula.in[1:]...)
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

// withoutScale takes a constant factor out of queries or keys, if it has become no epilogue and so is a step of its own. That is
// so where one product makes all three operands. A factor far from 1 may be there to keep the scores finite, and stays.
func withoutScale(r *rewriter, v *ir.Value) (_ *ir.Value, scale float64) {
	if v.Node == nil || r.uses[v] != 1 {
		return v, 1
	}
	if _, isView := v.Node.Op.(ir.Viewer); isView {
		source, scale := withoutScale(r, v.Node.Inputs[0])
		if scale == 1 {
			return v, 1
		}
		return r.emit(v.Node.Op, append([]*ir.Value{source}, v.Node.Inputs[1:]...)...), scale
	}

	factors := argumentsOf(ir.Mul, v)
	if factors == nil {
		return v, 1
	}
	x, c := constantLast(factors)
	if scale, ok := broadcastScalar(c, x); ok && scale >= 0x1p-6 && scale < 1 {
		return x, scale
	}
	return v, 1
}

// scaledFirst returns e with its first value multiplied by a constant before anything else.
func (e expression) scaledFirst(scale *ir.Value) expression {
	multiply, _ := ir.ChainOf(ir.Map{Func: ir.Mul})
	product := new(ir.Value)
	return e.after(e.in[0], multiply, []*ir.Value{product, scale}, product)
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
