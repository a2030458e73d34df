package passes

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// recogniseNorm replaces d / √(mean(d·d) + ε) along the last axis, where d is x, or x less its mean. A scale and a bias
// are folded in later, by foldAffine.
func recogniseNorm(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	var d, deviation *ir.Value
	switch {
	case isFunc(op, ir.Div):
		d, deviation = in[0], in[1]
	case isFunc(op, ir.Mul) && argumentsOf(ir.Reciprocal, in[1]) != nil:
		d, deviation = in[0], in[1].Node.Inputs[0]
	case isFunc(op, ir.Mul) && argumentsOf(ir.Reciprocal, in[0]) != nil:
		d, deviation = in[1], in[0].Node.Inputs[0]
	}

	root := argumentsOf(ir.Sqrt, deviation)
	if root == nil || argumentsOf(ir.Add, root[0]) == nil {
		return nil
	}
	variance, small := constantLast(argumentsOf(ir.Add, root[0]))
	epsilon, ok := broadcastScalar(small, d)
	square := argumentsOf(ir.Mul, meanOperand(variance))
	if !ok || square == nil || square[0] != d || square[1] != d {
		return nil
	}

	if centred := argumentsOf(ir.Sub, d); centred != nil && meanOperand(centred[1]) == centred[0] {
		return r.add(ops.Norm{Epsilon: epsilon}, centred[0])
	}
	return r.add(ops.Norm{Epsilon: epsilon, RMS: true}, d)
}

// meanOperand returns the value of which v is the mean along the last axis, or nil.
func meanOperand(v *ir.Value) *ir.Value {
	op, in, ok := producer[ops.Reduce](v)
	if !ok || op.Kind != ops.ReduceMean || !op.KeepDims || input(in, 1) == nil {
		return nil
	}
	axes, known := in[1].KnownInts()
	if !known || len(axes) != 1 || !isLastAxis(axes[0], in[0]) {
		return nil
	}
	return in[0]
}
