package passes

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// expandFloat64Norm writes a norm of float64 as reductions and element-wise functions. Only those have kernels for the type.
func expandFloat64Norm(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	norm, isNorm := op.(ops.Norm)
	if !isNorm || in[0].Type != tensor.Float64 {
		return nil
	}
	mean := func(v *ir.Value) *ir.Value {
		return r.Add(ops.Reduce{Kind: ops.ReduceMean, KeepDims: true}, v, ir.Ints(-1))
	}

	x := in[0]
	if !norm.RMS {
		x = r.Map(ir.Sub, x, mean(x))
	}
	variance := mean(r.Map(ir.Mul, x, x))
	y := r.Map(ir.Div, x, r.Map(ir.Sqrt, r.Map(ir.Add, variance, ir.Scalar(x.Type, norm.Epsilon))))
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
