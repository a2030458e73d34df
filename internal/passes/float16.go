package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// widenFloat16 returns the rule that computes a float16 node in float32, unless the device keeps it as it is. It does
// the same for bfloat16, which no device keeps.
//
// Each widened result is cast back to its type, but a widened reader takes the value from before that cast, which is then
// pruned. A value is therefore rounded only by the model's own casts, at an output, and where a kept node reads it.
func widenFloat16(deviceKeeps func(*ir.Node) bool) rule {
	return func(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
		if !slices.ContainsFunc(in, is16BitFloat) || !r.shouldWiden(op, in, deviceKeeps) {
			return nil
		}
		return r.emitWidened(op, in)
	}
}

func isFloat16(v *ir.Value) bool { return v != nil && v.Type == tensor.Float16 }

func is16BitFloat(v *ir.Value) bool { return v != nil && ir.Is16BitFloat(v.Type) }

// shouldWiden decides for a node that has a float16 or bfloat16 input.
func (r *rewriter) shouldWiden(op ir.Op, in []*ir.Value, deviceKeeps func(*ir.Node) bool) bool {
	switch op := op.(type) {
	case ir.ControlFlow, ir.DataDependent, ops.BitCast:
		return false
	case ops.CacheWrite:
		return is16BitFloat(in[ops.CacheRows])
	case ir.Quantise:
		if !ir.Is8Bit(op.To) { // rounding the quotient to 16 bits then moves it by more than a quantum
			return false
		}
	case ops.Scatter:
		if op.Reduction == ir.Cast {
			return slices.ContainsFunc(in, r.isWidenedResult)
		}
	case ir.Viewer, ops.Concat, ops.Pad, ops.Gather, ops.GatherElements, ops.GatherND, ir.ShapeOf:
		// Data that is only moved, such as a table of embeddings or a KV cache, stays in 16 bits.
		return slices.ContainsFunc(in, r.isWidenedResult)
	}
	mayBeKept := deviceKeeps != nil && !isFunc(op, ir.Cast) && slices.ContainsFunc(in, isFloat16)
	return !mayBeKept || !deviceKeeps(r.candidate(op, in))
}

func (r *rewriter) isWidenedResult(v *ir.Value) bool {
	return r.wide[v] != nil && v.Const == nil && v.Node != nil
}

// candidate returns a node that is in no graph, for a device to judge. The op's shape rule must accept the inputs.
func (r *rewriter) candidate(op ir.Op, in []*ir.Value) *ir.Node {
	out, _ := op.Infer(infos(in))
	return &ir.Node{Name: r.Label, Op: op, Inputs: in, Outputs: []*ir.Value{{Info: out[0]}}}
}

// emitWidened applies an op to float32 copies of its 16-bit inputs. The result has the type that the model declares.
func (r *rewriter) emitWidened(op ir.Op, in []*ir.Value) *ir.Value {
	if cast, ok := op.(ir.Map); ok && cast.Func == ir.Cast && cast.To == tensor.Float32 && in[0].Const != nil {
		return r.widen(in[0])
	}

	declared, _ := op.Infer(infos(in))
	wide := slices.Clone(in)
	for i, v := range in {
		if is16BitFloat(v) && !r.staysFloat16(op, i, v) {
			wide[i] = r.widen(v)
		}
	}
	result := r.emit(op, wide...)
	if !ir.Is16BitFloat(declared[0].Type) || result.Type == declared[0].Type {
		return result
	}

	half := r.emit(ir.Map{Func: ir.Cast, To: declared[0].Type}, result)
	r.wide[half] = result
	return half
}

// staysFloat16 reports whether an input of a widened node is a float16 KV cache, which its kernel reads as it is.
func (r *rewriter) staysFloat16(op ir.Op, input int, v *ir.Value) bool {
	_, isWrite := op.(ops.CacheWrite)
	return isFloat16(v) && ops.ReadsCache(op, input) && (isWrite || !r.isWidenedResult(v))
}

// widen returns a 16-bit value as float32.
func (r *rewriter) widen(v *ir.Value) *ir.Value {
	if wide := r.wide[v]; wide != nil && !r.isGone(wide) {
		return wide
	}
	if v.Const == nil {
		return r.emit(ir.Map{Func: ir.Cast, To: tensor.Float32}, v)
	}

	r.refs.markInputLastRead(v)
	t, err := r.load.Float32(v.Const)
	r.Fail(err)
	r.wide[v] = ir.Const(t)
	return r.wide[v]
}
