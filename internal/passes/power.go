package passes

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// halfPower returns x to the power ½. That is its square root, except that −∞ gives +∞ and −0 gives +0.
func halfPower(r *rewriter, x *ir.Value) *ir.Value {
	if isNonNegative(x, signDepth) {
		return r.apply(ir.Sqrt, x)
	}
	isLowest := r.apply(ir.Equal, x, ir.Scalar(x.Type, math.Inf(-1)))
	return r.apply(ir.Abs, r.apply(ir.Sqrt, r.apply(ir.Where, isLowest, ir.Scalar(x.Type, math.Inf(1)), x)))
}

// signDepth is how many nodes back a sign is traced. A norm's deviation takes three.
const signDepth = 4

// isNonNegative reports whether the nodes behind v show that it is NaN, +0 or greater.
func isNonNegative(v *ir.Value, depth int) bool {
	if value, ok := soleElement(v); ok {
		return !math.Signbit(value)
	}
	if v.Node == nil || depth == 0 {
		return false
	}

	op, in := v.Node.Op, v.Node.Inputs
	if reduce, ok := op.(ops.Reduce); ok {
		return (reduce.Kind == ops.ReduceSum || reduce.Kind == ops.ReduceMean) && isNonNegative(in[0], depth-1)
	}
	if isFunc(op, ir.Abs) || isFunc(op, ir.Exp) || isFunc(op, ir.Mul) && in[0] == in[1] {
		return true
	}
	return (isFunc(op, ir.Add) || isFunc(op, ir.Mul)) && isNonNegative(in[0], depth-1) && isNonNegative(in[1], depth-1)
}
