package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// widenHalves computes a float16 model in float32, for which every device has tuned kernels. Each result is still cast
// back, but the next node takes the value from before that cast, which then falls away. Only a cast that the model
// itself makes to float16 rounds.
func widenHalves(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	isHalf := func(v *ir.Value) bool { return v != nil && v.Type == tensor.Float16 }
	widened := func(v *ir.Value) bool { return r.wide[v] != nil && v.Const == nil && v.Node != nil }
	switch op := op.(type) {
	case ir.ControlFlow, ir.DataDependent, ops.BitCast:
		return nil
	case ir.Quantise:
		if !ir.Is8Bit(op.To) { // rounding the quotient to float16 then moves it by more than a quantum
			return nil
		}
	case ir.Viewer, ops.Concat, ops.Pad, ops.Gather, ir.ShapeOf:
		// What is only moved, such as a table of embeddings or a cache, stays narrow.
		if !slices.ContainsFunc(in, widened) {
			return nil
		}
	}
	if !slices.ContainsFunc(in, isHalf) {
		return nil
	}
	if cast, ok := op.(ir.Map); ok && cast.Func == ir.Cast && cast.To == tensor.Float32 && in[0].Const != nil {
		return r.widen(in[0])
	}
	wide := slices.Clone(in)
	for i, v := range in {
		if isHalf(v) {
			wide[i] = r.widen(v)
		}
	}
	result := r.emit(op, wide...)
	if declared, _ := op.Infer(infos(in)); declared[0].Type != tensor.Float16 || result.Type == tensor.Float16 {
		return result
	}
	half := r.emit(ir.Map{Func: ir.Cast, To: tensor.Float16}, result)
	r.wide[half] = result
	return half
}

func (r *rewriter) widen(v *ir.Value) *ir.Value {
	switch {
	case r.wide[v] != nil && !r.isGone(r.wide[v]):
	case v.Const != nil: // weights are packed as float32 in any case
		t, err := r.load.Float32(v.Const)
		r.Fail(err)
		r.wide[v] = ir.Const(t)
	default:
		return r.emit(ir.Map{Func: ir.Cast, To: tensor.Float32}, v)
	}
	return r.wide[v]
}
