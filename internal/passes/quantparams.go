package passes

import (
	"context"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A quantOperands holds the inputs of a Quantise or a Dequantise: a value and its quantisation parameters.
type quantOperands struct {
	ir.Granularity
	x, scale, zero *ir.Value // zero may be nil
}

// dequantisedFrom returns how v is made from integers, if it is.
func dequantisedFrom(v *ir.Value) (quantOperands, bool) {
	op, in, ok := producer[ir.Dequantise](v)
	return quantOperands{op.Granularity, input(in, 0), input(in, 1), input(in, 2)}, ok
}

// dequantisedFrom8Bit is dequantisedFrom for float32 from 8 bits.
func dequantisedFrom8Bit(v *ir.Value) (quantOperands, bool) {
	c, ok := dequantisedFrom(v)
	return c, ok && ir.Is8Bit(c.x.Type) && v.Type == tensor.Float32
}

// isPerTensor reports whether one scale and one zero point serve every element.
func (c quantOperands) isPerTensor() bool {
	return c.scale.Len() == 1 && (c.zero == nil || c.zero.Len() == 1)
}

// hasKnownSize reports whether it is known if the scale and the zero point have one element or more.
func (c quantOperands) hasKnownSize() bool {
	return c.scale.Len() != ir.Unknown && (c.zero == nil || c.zero.Len() != ir.Unknown)
}

// variesOnlyAlong reports whether the scale and the zero point vary at most along one axis of x.
func (c quantOperands) variesOnlyAlong(axis int) bool {
	rank := c.x.Rank()
	return c.isPerTensor() || c.BlockSize == 0 && rank > 0 && (c.Axis+rank)%rank == (axis+rank)%rank
}

// zeroPointOr returns the zero point, or if that is left out a 0 of the given type.
func (c quantOperands) zeroPointOr(t tensor.Type) *ir.Value {
	if c.zero == nil {
		return ir.Scalar(t, 0)
	}
	return c.zero
}

// dequantise dequantises other integers in the same way.
func (c quantOperands) dequantise(r *rewriter, x *ir.Value) *ir.Value {
	return r.emit(ir.Dequantise{Granularity: c.Granularity}, x, c.scale, c.zero)
}

// constant returns the real values, if they are known at load.
func (c quantOperands) constant() *ir.Value {
	if c.x.Const == nil || c.scale.Const == nil || c.zeroPointOr(c.x.Type).Const == nil {
		return nil
	}
	out, _ := ref.Eval(context.Background(), ir.Dequantise{Granularity: c.Granularity}, c.x.Const, c.scale.Const,
		c.zeroPointOr(c.x.Type).Const)
	return ir.Const(out[0])
}

// broadcastable returns a scale or a zero point in a shape that broadcasts to that of x, or nil if too little is known.
func (c quantOperands) broadcastable(r *rewriter, v *ir.Value) *ir.Value {
	rank := c.x.Rank()
	axis, err := ir.NormaliseAxis(c.Axis, max(rank, 0))
	exceedsOne := func(d int) bool { return d > 1 }
	switch {
	case v.Len() == 1:
		return r.emit(ops.Reshape{}, v, ir.Ints[int]())
	case err != nil || v.Unranked || c.BlockSize > 0 && !slices.ContainsFunc(v.Shape, exceedsOne):
		return nil
	}

	c.requireFit(r, v, axis)
	if c.BlockSize > 0 {
		length := r.emit(ops.Gather{}, r.emit(ir.ShapeOf{}, c.x), ir.Ints(c.Axis))
		number := func(n int) *ir.Value { return ir.Scalar(tensor.Int32, float64(n)) } // not every GPU has int64
		places := r.emit(ops.Range{}, number(0), r.Cast(length, tensor.Int32), number(1))
		return r.emit(ops.Gather{Axis: c.Axis}, v, r.Map(ir.Div, places, number(c.BlockSize)))
	}
	shape := slices.Repeat([]int{1}, rank-axis)
	shape[0] = v.Len()
	return r.emit(ops.Reshape{AllowZero: true}, v, ir.Ints(shape...))
}

// requireFit keeps the part of the shape rule that broadcasting v, which is ranked, would lose.
func (c quantOperands) requireFit(r *rewriter, v *ir.Value, axis int) {
	check := ir.ShapeCheck{Message: "the scale or zero point has shape %v, expected %v"}
	got, want := r.emit(ir.ShapeOf{}, v), r.emit(ir.ShapeOf{}, c.x)
	ones := func(n int) []int { return slices.Repeat([]int{1}, n) }
	switch {
	case c.BlockSize > 0:
		blocks, roundUp := ones(c.x.Rank()), make([]int, c.x.Rank())
		blocks[axis], roundUp[axis] = c.BlockSize, c.BlockSize-1
		want = r.Map(ir.Div, r.Map(ir.Add, want, ir.Ints(roundUp...)), ir.Ints(blocks...))
	case v.Rank() == 1: // which may turn out to have one element
		check.Relation = ir.BroadcastsTo
		want = r.emit(ops.Gather{}, want, ir.Ints(axis))
	default:
		want = ir.Ints(ones(v.Rank())...)
	}
	r.emit(check, got, want, got, want)
}
