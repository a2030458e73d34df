package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Exporters give attention copies of the keys and values: each head repeated for its group of queries, and the keys also
// transposed and scaled. This file has attention read the originals, so that a KV cache is read where it lies.
//
// The way from an original [batch, heads, tokens, size] to an operand has these steps, with any reshapes between them:
//
//	Unsqueeze and Expand   to [batch, heads, group, tokens, size]; left out if no heads are shared
//	Transpose              of the last two axes, for the keys only
//
// The shapes in between are computed by the model, and are not all known at load. Checks on them stay in the graph.

// A headSource is what a way from an original to an operand of attention passes through.
type headSource struct {
	original   *ir.Value
	repeated   *ir.Value   // the result of the Expand, or nil
	transposed *ir.Value   // the input of the Transpose, or nil
	scales     []*ir.Value // the scalars by which it has been multiplied
	isReshaped bool
}

// groupHeads is the rule that makes attention read the originals of its keys and values.
func (f fuser) groupHeads(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	attention, ok := op.(ops.Attention)
	if !ok || in[ops.AttentionQueries].Rank() != 4 || in[ops.AttentionQueries].Type != tensor.Float32 {
		return nil
	}
	k, v := traceHeads(in[ops.AttentionKeys]), traceHeads(in[ops.AttentionValues])
	if k.transposed == nil || v.transposed != nil || len(v.scales) > 0 || !k.isWorthReading() || !v.isWorthReading() {
		return nil
	}

	grouped := make([]*ir.Value, max(len(in), ops.AttentionScoreInputs))
	copy(grouped, in)
	grouped[ops.AttentionKeys] = r.emit(ops.Transpose{Perm: []int{0, 1, 3, 2}}, k.original)
	grouped[ops.AttentionValues] = v.original
	if grouped[ops.AttentionLengths] == nil { // with the length as an operand, one plan can serve every length
		grouped[ops.AttentionLengths] = r.dims(k.original, ops.CacheAxis)
	}
	attention.Grouped = true
	if _, err := attention.Infer(infos(grouped)); err != nil || !f(r.candidate(attention, grouped)) {
		return nil
	}

	heads := r.dims(in[ops.AttentionQueries], 1)
	k.requireShapes(r, in[ops.AttentionKeys], heads)
	v.requireShapes(r, in[ops.AttentionValues], heads)
	for _, scale := range k.scales {
		grouped[ops.AttentionQueries] = r.apply(ir.Mul, grouped[ops.AttentionQueries], scale)
	}
	return r.emit(attention, grouped...)
}

// traceHeads follows an operand of attention back as far as its steps are those above.
func traceHeads(v *ir.Value) (s headSource) {
	for s.original = v; s.original.Node != nil && s.repeated == nil; {
		v, in := s.original, s.original.Node.Inputs
		switch op := v.Node.Op.(type) {
		case ops.Reshaper:
			s.original, s.isReshaped = in[0], true
		case ops.Transpose:
			if s.transposed != nil || !swapsLastTwo(op, v.Rank()) {
				return s
			}
			s.original, s.transposed = in[0], in[0]
		case ops.Expand:
			_, source, ok := producer[ops.Reshaper](in[0])
			if !ok || !addsGroupAxis(in[0], source[0]) || v.Rank() != 5 {
				return s
			}
			s.original, s.repeated = source[0], v
		case ir.Map:
			if !s.passMap(op, in) {
				return s
			}
		default:
			return s
		}
	}
	return s
}

// passMap goes back over a widening of float16, or a multiplication by a scalar. It reports whether the function is either.
func (s *headSource) passMap(op ir.Map, in []*ir.Value) bool {
	if op.Func == ir.Cast && op.To == tensor.Float32 && isFloat16(in[0]) {
		s.original = in[0]
		return true
	}
	if op.Func != ir.Mul {
		return false
	}
	x, scale := constantLast(in)
	value, isScalar := broadcastScalar(scale, x)
	if !isScalar || x.Type != tensor.Float32 {
		return false
	}
	s.original, s.scales = x, append(s.scales, ir.Scalar(tensor.Float32, value))
	return true
}

func swapsLastTwo(t ops.Transpose, rank int) bool {
	if rank < 2 {
		return false
	}
	want := ir.Iota(rank)
	want[rank-2], want[rank-1] = want[rank-1], want[rank-2]
	return slices.Equal(t.Resolve(rank), want)
}

// addsGroupAxis reports whether unsqueezed looks like x [batch, heads, tokens, size] with a dimension of 1 after the heads.
func addsGroupAxis(unsqueezed, x *ir.Value) bool {
	return x.Rank() == 4 && slices.Equal(unsqueezed.Shape, slices.Insert(slices.Clone(x.Shape), 2, 1))
}

// isWorthReading reports whether the original is a KV cache or has shared heads, and what is known of the shapes fits.
func (s headSource) isWorthReading() bool {
	_, _, isCache := producer[ops.CacheWrite](s.original)
	if !isCache && s.repeated == nil {
		return false
	}
	return s.transposed == nil || s.transposed.Dim(-1) == s.original.Dim(3)
}

// requireShapes checks that each step on the way to the operand has the shape that it was taken to have.
func (s headSource) requireShapes(r *rewriter, operand, heads *ir.Value) {
	if !s.isReshaped {
		return
	}
	require := func(got *ir.Value, want ...*ir.Value) {
		all := r.emit(ops.Concat{}, want...)
		const message = "keys or values reach attention in the shape %v, which is supported only as %v"
		r.AddAll(ir.ShapeCheck{Relation: ir.Matches, Message: message}, got, all, got, all)
	}

	matrix := r.dims(s.original, 2, 3)
	if s.repeated != nil {
		require(r.dims(s.repeated, 0, 1, 3, 4), r.emit(ir.ShapeOf{}, s.original))
	}
	if s.transposed != nil {
		require(r.dims(s.transposed, -2, -1), matrix)
		matrix = r.dims(s.original, 3, 2)
	}
	if s.repeated == nil {
		heads = r.dims(s.original, 1)
	}
	require(r.emit(ir.ShapeOf{}, operand), r.dims(s.original, 0), heads, matrix)
}
