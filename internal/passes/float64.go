package passes

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// expandFloat64 writes a softmax or a norm of float64 as reductions and element-wise functions. Only those have kernels for
// the type.
func expandFloat64(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	x := input(in, 0)
	if x == nil || x.Type != tensor.Float64 {
		return nil
	}
	along := func(axis int, kind ops.Reduction, v *ir.Value) *ir.Value {
		return r.Add(ops.Reduce{Kind: kind, KeepDims: true}, v, ir.Ints(axis))
	}

	switch op := op.(type) {
	case ops.Softmax:
		shifted := r.Map(ir.Sub, x, along(op.Axis, ops.ReduceMax, x))
		powers := r.Map(ir.Exp, shifted)
		if !op.Log {
			return r.Map(ir.Div, powers, along(op.Axis, ops.ReduceSum, powers))
		}
		// The term of the largest element, which is 1, is kept apart so that a logarithm near 0 keeps its precision.
		zero := ir.Scalar(x.Type, 0)
		isLargest := r.Map(ir.Equal, shifted, zero)
		ties := r.Map(ir.Sub, along(op.Axis, ops.ReduceSum, r.Cast(isLargest, x.Type)), ir.Scalar(x.Type, 1))
		others := along(op.Axis, ops.ReduceSum, r.Map(ir.Where, isLargest, zero, powers))
		return r.Map(ir.Sub, shifted, r.Map(ir.Log1p, r.Map(ir.Add, ties, others)))
	case ops.Norm:
		if !op.RMS {
			x = r.Map(ir.Sub, x, along(-1, ops.ReduceMean, x))
		}
		variance := along(-1, ops.ReduceMean, r.Map(ir.Mul, x, x))
		y := r.Map(ir.Div, x, r.Map(ir.Sqrt, r.Map(ir.Add, variance, ir.Scalar(x.Type, op.Epsilon))))
		if scale := input(in, 1); scale != nil {
			y = r.Map(ir.Mul, y, scale)
		}
		if bias := input(in, 2); bias != nil {
			y = r.Map(ir.Add, y, bias)
		}
		if x.Dim(-1) == ir.Unknown { // a row of one element must not be broadcast to a longer scale
			y = r.Add(ops.Reshape{AllowZero: true}, y, r.Add(ir.ShapeOf{}, x))
		}
		return y
	}
	return nil
}
