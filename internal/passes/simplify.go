package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// simplify removes nodes that do nothing, and gives some a cheaper or more usual form.
func simplify(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	switch op := op.(type) {
	case ir.Map:
		return simplifyMap(r, op, in)
	case ops.Transpose:
		if in[0].Unranked && op.Perm == nil {
			return nil
		}
		order := op.Resolve(in[0].Rank())
		if inner, x, ok := producer[ops.Transpose](in[0]); ok {
			return r.add(ops.Transpose{Perm: ir.Permute(inner.Resolve(len(order)), order)}, x[0])
		}
		if slices.IsSorted(order) && !in[0].Unranked {
			return in[0]
		}
	case ops.Softmax:
		if in[0].Type == tensor.Float64 {
			return expandSoftmax(r, op, in[0])
		}
	case ops.Concat:
		if len(in) == 1 {
			return in[0]
		}
	case ops.Gather:
		return gatherAsSlice(r, op, in[0], in[1])
	case ops.Resize:
		return interpolateBytes(r, op, in)
	case ops.Reshaper, ops.Expand:
		out, _ := op.Infer(infos(in))
		if in[0].Len() != ir.Unknown && !out[0].Unranked && slices.Equal(out[0].Shape, in[0].Shape) {
			return in[0]
		}
	}
	return nil
}

// gatherAsSlice makes a view of a Gather of one constant index, by which exporters take queries, keys and values apart.
func gatherAsSlice(r *rewriter, op ops.Gather, x, index *ir.Value) *ir.Value {
	if index.Const == nil || index.Rank() != 0 || x.Rank() < 2 || x.Const != nil {
		return nil
	}
	length := x.Dim(op.Axis)
	at, err := ops.NormaliseIndex(ir.ToInt64(index.Const)[0], length, op.NoWrap)
	if length == ir.Unknown || err != nil {
		return nil
	}
	axis := ir.Ints(op.Axis)
	return r.add(ops.Squeeze{}, r.add(ops.Slice{}, x, ir.Ints(at), ir.Ints(at+1), axis), axis)
}

// isFilledWith reports whether v is a constant of one value, and broadcasting it leaves the shape of x as it is.
func isFilledWith(v, x *ir.Value, want float64) bool {
	if v.Len() == 1 {
		return isScalarEqualTo(v, x, want)
	}
	const longest = 1 << 10 // the groups of a norm, and no weights
	if v.Const == nil || v.Len() > longest || v.Len() == 0 || v.Rank() > x.Rank() {
		return false
	}
	for axis := -v.Rank(); axis < 0; axis++ {
		if v.Dim(axis) != 1 && v.Dim(axis) != x.Dim(axis) {
			return false
		}
	}
	return !slices.ContainsFunc(ir.ToFloat64(v.Const), func(element float64) bool { return element != want })
}

// interpolateBytes has float32 do the filtering of 8-bit values.
func interpolateBytes(r *rewriter, op ops.Resize, in []*ir.Value) *ir.Value {
	x := in[0]
	if op.Interpolation == ops.Nearest || !ir.Is8Bit(x.Type) {
		return nil
	}
	y := r.add(op, append([]*ir.Value{r.add(ir.Map{Func: ir.Cast, To: tensor.Float32}, x)}, in[1:]...)...)
	low, high := ir.IntegerRange(x.Type)
	y = r.apply(ir.Clamp, r.apply(ir.Round, y), ir.Scalar(tensor.Float32, low), ir.Scalar(tensor.Float32, high))
	return r.add(ir.Map{Func: ir.Cast, To: x.Type}, y)
}

// expandSoftmax writes a softmax as reductions and element-wise functions, for a type in which only those have kernels.
func expandSoftmax(r *rewriter, op ops.Softmax, x *ir.Value) *ir.Value {
	reduce := func(kind ops.Reduction, v *ir.Value) *ir.Value {
		return r.add(ops.Reduce{Kind: kind, KeepDims: true}, v, ir.Ints(op.Axis))
	}
	shifted := r.apply(ir.Sub, x, reduce(ops.ReduceMax, x))
	terms := r.apply(ir.Exp, shifted)
	if !op.Log {
		return r.apply(ir.Div, terms, reduce(ops.ReduceSum, terms))
	}

	// The term of the largest element, which is 1, is kept out of the sum so that a result near 0 keeps its precision.
	zero, one := ir.Scalar(x.Type, 0), ir.Scalar(x.Type, 1)
	isLargest := r.apply(ir.Equal, shifted, zero)
	ties := r.apply(ir.Sub, reduce(ops.ReduceSum, r.apply(ir.Where, isLargest, one, zero)), one)
	others := reduce(ops.ReduceSum, r.apply(ir.Where, isLargest, zero, terms))
	return r.apply(ir.Sub, shifted, r.apply(ir.Log1p, r.apply(ir.Add, ties, others)))
}

func simplifyMap(r *rewriter, op ir.Map, in []*ir.Value) *ir.Value {
	x := in[0]
	switch op.Func {
	case ir.Cast:
		if x.Type == op.To {
			return x
		}
	case ir.Add:
		if x, c := constantLast(in); isFilledWith(c, x, 0) {
			return x
		}
	case ir.Mul:
		if x, c := constantLast(in); isFilledWith(c, x, 1) {
			return x
		}
	case ir.Div:
		if isScalarEqualTo(in[1], x, 1) {
			return x
		}
		if isScalarEqualTo(x, in[1], 1) && ir.IsFloat(x.Type) {
			return r.apply(ir.Reciprocal, in[1])
		}
	case ir.Min:
		if inner := argumentsOf(ir.Max, x); inner != nil && inner[1].Const != nil && in[1].Const != nil {
			return r.apply(ir.Clamp, inner[0], inner[1], in[1])
		}
	case ir.Pow:
		switch power, _ := broadcastScalar(in[1], x); power {
		case 1:
			return x
		case 2:
			return r.apply(ir.Mul, x, x)
		case 3:
			return r.apply(ir.Mul, r.apply(ir.Mul, x, x), x)
		case 0.5:
			return halfPower(r, x)
		case -0.5:
			return r.apply(ir.Reciprocal, halfPower(r, x))
		}
	}
	return nil
}
