package passes

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// recogniseKVCache turns the Concat with which a decoder extends its KV cache into a CacheWrite, which a stream runs in
// place. It is one that appends to an input [batch, heads, tokens, size] of varying length, and whose result is an output.
func recogniseKVCache(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	concat, ok := op.(ops.Concat)
	if !ok || len(in) != 2 || !r.makesOutput {
		return nil
	}
	past, rows := in[0], in[1]
	isInput := past.Node == nil && past.Const == nil
	isCache := past.Rank() == 4 && past.Dim(ops.CacheAxis) == ir.Unknown && (past.Type == tensor.Float32 || isFloat16(past))
	if !isInput || !isCache || (concat.Axis+4)%4 != ops.CacheAxis {
		return nil
	}

	start := r.dims(past, ops.CacheAxis)
	end := r.emit(ir.Map{Func: ir.Add}, start, r.dims(rows, ops.CacheAxis))
	return r.add(ops.CacheWrite{}, past, rows, start, end, end)
}

// dims returns a list of some dimensions of x.
func (r *rewriter) dims(x *ir.Value, axes ...int) *ir.Value {
	return r.emit(ops.Gather{}, r.emit(ir.ShapeOf{}, x), ir.Ints(axes...))
}
