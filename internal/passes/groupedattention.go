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
	operand, original *ir.Value
	repeated          *ir.Value   // the result of the Expand, or nil
	transposed        *ir.Value   // the input of the Transpose, or nil
	scales            []*ir.Value // the scalars by which it has been multiplied
	isReshaped        bool
}

// groupHeads is the rule that makes attention read the originals of its keys and values. It serves attention that is grouped
// already too, whose heads an exporter may have repeated all the same. Either kind gets the valid length as an operand, so that
// one plan can serve every length.
func (f fuser) groupHeads(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	attention, ok := op.(ops.Attention)
	if !ok || in[ops.AttentionQueries].Rank() != 4 || in[ops.AttentionQueries].Type != tensor.Float32 {
		return nil
	}
	k, v := traceHeads(in[ops.AttentionKeys]), traceHeads(in[ops.AttentionValues])
	if k.transposed == nil || v.transposed != nil || len(v.scales) > 0 || !k.isWorthReading() || !v.isWorthReading() {
		return nil
	}
	if r.candidate(op, in).Outputs[0].Rank() != 4 {
		return nil
	}

	grouped := make([]*ir.Value, max(len(in), ops.AttentionScoreInputs))
	copy(grouped, in)
	grouped[ops.AttentionKeys] = r.emit(ops.Transpose{Perm: []int{0, 1, 3, 2}}, k.original)
	grouped[ops.AttentionValues] = v.original
	if grouped[ops.AttentionLengths] == nil {
		grouped[ops.AttentionLengths] = r.dims(k.original, ops.CacheAxis)
	}
	for _, scale := range k.scales {
		grouped[ops.AttentionQueries] = r.apply(ir.Mul, grouped[ops.AttentionQueries], scale)
	}
	if !attention.Grouped {
		broadcastOperands(r, grouped, r.emit(op, in...))
	}
	heads := r.dims(grouped[ops.AttentionQueries], 1)

	attention.Grouped = true
	if _, err := attention.Infer(infos(grouped)); err != nil || !f(r.candidate(attention, grouped)) {
		return nil
	}
	k.requireShapes(r, heads)
	v.requireShapes(r, heads)
	return r.emit(attention, grouped...)
}

// broadcastOperands stretches the operands of a grouped attention as the plain one would, such as one cache for many beams.
// The result of the plain one is wanted only for its shape, and is never computed.
func broadcastOperands(r *rewriter, grouped []*ir.Value, plain *ir.Value) {
	expand := func(input int, shape ...*ir.Value) {
		grouped[input] = r.emit(ops.Expand{}, grouped[input], r.emit(ops.Concat{}, shape...))
	}
	expand(ops.AttentionQueries, r.dims(plain, 0, 1, 2), ir.Ints(1))
	expand(ops.AttentionKeys, r.dims(plain, 0), ir.Ints(1, 1, 1))
	expand(ops.AttentionValues, r.dims(plain, 0), ir.Ints(1, 1, 1))
}

// traceHeads follows an operand of attention back as far as its steps are those above.
func traceHeads(operand *ir.Value) headSource {
	s := headSource{operand: operand, original: operand}
	for s.original.Node != nil && s.repeated == nil {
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

	want := slices.Clone(s.original.Shape)
	if s.repeated != nil {
		group := s.repeated.Dim(2)
		sharesHeads := want[1] > 0 && s.operand.Dim(1) > want[1] && (group == ir.Unknown || s.operand.Dim(1) == group*want[1])
		if !sharesHeads || !ir.Compatible(slices.Delete(slices.Clone(s.repeated.Shape), 2, 3), want) {
			return false
		}
		want[1] = s.operand.Dim(1)
	}
	if s.transposed != nil {
		if s.transposed.Dim(-1) != want[3] || !ir.Compatible(s.transposed.Shape[s.transposed.Rank()-2:], want[2:]) {
			return false
		}
		want[2], want[3] = want[3], want[2]
	}
	return ir.Compatible(s.operand.Shape, want)
}

// requireShapes checks that each step on the way to the operand has the shape that it was taken to have.
func (s headSource) requireShapes(r *rewriter, heads *ir.Value) {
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
	require(r.emit(ir.ShapeOf{}, s.operand), r.dims(s.original, 0), heads, matrix)
}
