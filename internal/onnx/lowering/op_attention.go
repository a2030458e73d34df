package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// The attention operators are all lowered to scaled dot-product attention, softmax(Q·Kᵀ·scale + mask)·V (Vaswani et
// al., "Attention Is All You Need", 2017). Masks are additive, and the inputs named "past" are the KV cache.

const maskedAttributes = "num_heads scale mask_filter_value unidirectional"

func attentions() family {
	return family{"Attention", map[string]operator{
		"Attention": op(attention, 7, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "+
			"softmax_precision left_window_size right_window_size"),
		"LinearAttention": op(linearAttention, 6, "chunk_size kv_num_heads q_num_heads v_num_heads scale update_rule").
			withNote("Each token counts as a turn of a loop."),
		"ai.onnx.preview.FlexAttention": op(flexAttention, 3, "prob_mod score_mod scale softmax_precision"),
		microsoft + "Attention": op(packedAttention, 6,
			maskedAttributes+" qkv_hidden_sizes do_rotary rotary_embedding_dim past_present_share_buffer").
			withNote("Without rotation, a shared past buffer or a 4-D mask."),
		microsoft + "GroupQueryAttention": op(groupQueryAttention, groupInputCount, groupQueryAttributes).
			withNote("Without a quantised or a windowed KV cache, or `qk_output`."),
		microsoft + "MultiHeadAttention": op(multiHeadAttention, 8, maskedAttributes).
			withNote("Without a shared past buffer."),
	}}
}

// splitHeads turns x [batch, length, count·size] into [batch, count, length, size].
func (b *builder) splitHeads(x *ir.Value, count int) *ir.Value {
	x = b.withRank(x, 3)
	b.require(b.dim(x, 2), ir.MultipleOf, ints(count), "cannot divide a width of %d into %d heads", b.dim(x, 2), ints(count))
	return b.transpose(b.reshapeTo(x, 0, 0, count, -1), 0, 2, 1, 3)
}

// mergeHeads undoes splitHeads.
func (b *builder) mergeHeads(x *ir.Value) *ir.Value {
	return b.reshapeTo(b.transpose(x, 0, 2, 1, 3), 0, 0, -1)
}

// repeatKV repeats each head of keys or values for the queries that share it, as grouped-query attention needs.
func (b *builder) repeatKV(x, q *ir.Value) *ir.Value {
	if x.Dim(1) == q.Dim(1) && x.Dim(1) != ir.Unknown {
		return x
	}
	repeated := b.expand(b.unsqueeze(x, 2), b.div(b.dim(q, 1), b.dim(x, 1)), ints(1, 1))
	return b.reshape(repeated, b.dim(x, 0), b.dim(q, 1), b.dim(x, 2, 3))
}

// requireHeads checks queries, keys and values, each [batch, heads, length, size], in the axes that products broadcast.
func (b *builder) requireHeads(q, k, v *ir.Value) {
	keys, values := b.dim(k, 0, 1), b.dim(v, 0, 1)
	b.require(b.dim(k, 0), ir.Matches, b.dim(q, 0), "the keys have a batch of %d, but the queries of %d",
		b.dim(k, 0), b.dim(q, 0))
	b.require(values, ir.Matches, keys, "the values have a batch and heads of %v, but the keys of %v", values, keys)
	b.require(b.dim(q, 1), ir.MultipleOf, b.dim(k, 1), "cannot share %d heads of keys among %d of queries",
		b.dim(k, 1), b.dim(q, 1))
}

// scoreShape returns [batch, heads, queries, keys].
func (b *builder) scoreShape(q, k *ir.Value) *ir.Value {
	return b.joinInts(b.dim(q, 0, 1, 2), b.dim(k, 2))
}

// appendToKVCache appends keys or values to those of the past, which may be nil.
func (b *builder) appendToKVCache(past, x *ir.Value) *ir.Value {
	if past == nil {
		return x
	}
	return b.concat(2, past, x)
}

// additiveMask is 0 where a key is allowed and a large negative number elsewhere, in the type of q.
func (b *builder) additiveMask(allowed, q *ir.Value, amount float64) *ir.Value {
	return b.where(allowed, scalarLike(q, 0), scalarLike(q, amount))
}

// relativePositions returns how far each key is ahead of each query, when the first query is at an offset among the
// keys.
func (b *builder) relativePositions(q, k, offset *ir.Value) *ir.Value {
	return b.sub(b.arange(b.dim(k, 2)), b.add(b.unsqueeze(b.arange(b.dim(q, 2)), 1), offset))
}

// attentionScale returns the factor for products with heads of a size, in the type of x.
func (n *node) attentionScale(x, size *ir.Value) *ir.Value {
	if given := n.float("scale", 0); given != 0 {
		return scalarLike(x, given)
	}
	return n.Cast(n.Map(ir.Reciprocal, n.Map(ir.Sqrt, n.Cast(n.toScalar(size), tensor.Float64))), x.Type)
}

// scores multiplies queries by keys, both [batch, heads, length, size], and scales the result.
func (n *node) scores(q, k *ir.Value) *ir.Value {
	scale := n.attentionScale(q, n.dim(q, 3))
	return n.mul(n.matMul(q, n.transpose(n.repeatKV(k, q), 0, 1, 3, 2)), scale)
}

// softcap squashes scores to within the limit that the node may have.
func (n *node) softcap(scores *ir.Value) *ir.Value {
	limit := n.float("softcap", 0)
	if limit > 0 {
		return n.mulScalar(n.Map(ir.Tanh, n.mulScalar(scores, 1/limit)), limit)
	}
	return scores
}

// An attentionCall is the operands of scaled dot-product attention. The first three are [batch, heads, length, size]. The
// others may be nil, and mean what they do in ops.Attention.
type attentionCall struct {
	q, k, v                       *ir.Value
	offsets, lengths, sinks, mask *ir.Value
	isCausal                      bool
	window                        int
}

// scaledDotProduct adds the attention primitive, with the node's scale and softcap.
func (n *node) scaledDotProduct(c attentionCall) *ir.Value {
	// Each function of the scores takes the result so far, and perhaps one operand.
	var funcs []ir.Func
	var operands []*ir.Value
	apply := func(f ir.Func, operand ...*ir.Value) {
		funcs = append(funcs, f)
		operands = append(operands, operand...)
	}
	apply(ir.Mul, n.attentionScale(c.q, n.dim(c.q, 3)))
	if limit := n.float("softcap", 0); limit > 0 {
		apply(ir.Mul, scalarLike(c.q, 1/limit))
		apply(ir.Tanh)
		apply(ir.Mul, scalarLike(c.q, limit))
	}
	if c.mask != nil {
		apply(ir.Add, c.mask)
	}

	op := ops.Attention{Scores: ir.Pipeline(funcs...), Grouped: true, Causal: c.isCausal, Window: max(c.window, 0)}
	in := []*ir.Value{c.q, n.transpose(c.k, 0, 1, 3, 2), c.v, c.offsets, c.lengths, c.sinks}
	return n.Add(op, append(in, operands...)...)
}

// sumMasks adds up masks. It is nil for none.
func (b *builder) sumMasks(masks []*ir.Value) (sum *ir.Value) {
	for _, mask := range masks {
		sum = b.addOptional(mask, sum)
	}
	return sum
}

// The inputs of ONNX's Attention that follow Q, K and V.
const (
	attentionMask = 3 + iota
	attentionPastKeys
	attentionPastValues
	attentionValidKeys // nonpad_kv_seqlen
)

func attention(n *node) {
	q, k, v := n.in(0), n.in(1), n.in(2)
	headsMerged := q.Rank() == 3 || q.Unranked && n.has("q_num_heads")
	if headsMerged {
		count := n.positive("kv_num_heads", 0)
		q = n.splitHeads(q, n.positive("q_num_heads", 0))
		k = n.splitHeads(k, count)
		v = n.splitHeads(v, count)
	}

	q = n.withRank(q, 4)
	k = n.appendToKVCache(n.optional(attentionPastKeys), n.withRank(k, 4))
	v = n.appendToKVCache(n.optional(attentionPastValues), n.withRank(v, 4))
	n.requireHeads(q, k, v)

	call := attentionCall{q: q, k: k, v: n.Cast(v, q.Type), isCausal: n.flag("is_causal")}
	call.offsets, call.lengths = n.attentionBounds(q)
	hasWindow := n.integer("left_window_size", -1) >= 0 || n.integer("right_window_size", -1) >= 0
	var y, scores *ir.Value
	if n.optional(attentionMask) != nil || hasWindow || n.hasOutput(3) {
		y, scores = n.maskedAttention(call)
	} else {
		y = n.scaledDotProduct(call)
	}

	if headsMerged {
		y = n.mergeHeads(y)
	}
	n.out(y, k, v, scores)
}

// attentionBounds returns the position of the first query and the number of keys that are not padding. Either may be nil.
func (n *node) attentionBounds(q *ir.Value) (offsets, lengths *ir.Value) {
	if given := n.optional(attentionValidKeys); given != nil {
		n.requireLength("nonpad_kv_seqlen", given, n.dim(q, 0))
		lengths = n.joinInts(given)
		offsets = n.sub(lengths, n.dim(q, 2))
	}
	if past := n.optional(attentionPastKeys); past != nil {
		offsets = n.dim(past, 2)
	}
	return offsets, lengths
}

// maskedAttention is ONNX's Attention with all that hides a key in one mask. It also returns the scores, if they are wanted.
func (n *node) maskedAttention(c attentionCall) (y, scores *ir.Value) {
	mask := n.sumMasks(n.attentionMasks(c))
	y = n.scaledDotProduct(attentionCall{q: c.q, k: c.k, v: c.v, mask: mask})

	// A query that may see no key gives zeros.
	unlessFullyMasked := func(x *ir.Value) *ir.Value {
		if mask == nil {
			return x
		}
		fullyMasked := n.Map(ir.Equal, n.reduce(ops.ReduceMax, mask, ints(-1)), scalarLike(x, math.Inf(-1)))
		return n.where(fullyMasked, scalarLike(x, 0), x)
	}
	if !n.hasOutput(3) {
		return unlessFullyMasked(y), nil
	}

	raw := n.scores(c.q, c.k)
	capped := n.softcap(raw)
	masked := n.addOptional(capped, mask)
	weights := unlessFullyMasked(n.Add(ops.Softmax{Axis: 3}, masked))
	byMode := map[int]*ir.Value{0: raw, 1: capped, 2: masked, 3: weights}
	return unlessFullyMasked(y), byMode[n.integer("qk_matmul_output_mode", 0)]
}

// attentionMasks returns the additive masks of Attention: the given one, and those for padding, causality and a window.
func (n *node) attentionMasks(c attentionCall) (masks []*ir.Value) {
	q, k := c.q, c.k
	negativeInfinity := math.Inf(-1)
	if mask := n.optional(attentionMask); mask != nil {
		if mask.Type == tensor.Bool {
			mask = n.additiveMask(mask, q, negativeInfinity)
		}
		// From opset 24 a mask may be shorter than the keys. Before, one that is 1 long was broadcast.
		mask = n.Cast(mask, q.Type)
		if n.opset >= 24 && (mask.Dim(-1) != k.Dim(2) || k.Dim(2) == ir.Unknown) {
			keys, covered := n.dim(k, 2), n.dim(mask, -1)
			n.require(keys, ir.AtLeast, covered, "the mask is for %d keys, but there are %d", covered, keys)
			mask = n.Add(ops.Pad{}, mask, n.joinInts(ints(0), n.sub(keys, covered)),
				scalarLike(q, negativeInfinity), ints(-1))
		}
		n.requireBroadcast("the mask", mask, n.scoreShape(q, k))
		masks = append(masks, mask)
	}

	offset := intScalar(0)
	if c.offsets != nil {
		offset = n.reshapeTo(c.offsets, -1, 1, 1, 1)
	}
	if c.lengths != nil {
		isValid := n.less(n.arange(n.dim(k, 2)), n.reshapeTo(c.lengths, -1, 1, 1, 1))
		masks = append(masks, n.additiveMask(isValid, q, negativeInfinity))
	}

	left, right := n.integer("left_window_size", -1), n.integer("right_window_size", -1)
	if c.isCausal {
		right = 0
	}
	if right >= 0 {
		allowed := n.Map(ir.LessEqual, n.relativePositions(q, k, offset), intScalar(right))
		masks = append(masks, n.additiveMask(allowed, q, negativeInfinity))
	}
	if left >= 0 {
		allowed := n.Map(ir.LessEqual, intScalar(-left), n.relativePositions(q, k, offset))
		masks = append(masks, n.additiveMask(allowed, q, negativeInfinity))
	}
	return masks
}

// keyMask turns one of ONNX Runtime's forms of padding mask into whether each key is allowed.
func (n *node) keyMask(mask, q, k *ir.Value) *ir.Value {
	return firstTensor(n.switchOnRank(mask, func(mask *ir.Value) []value {
		switch mask.Rank() {
		case 1: // where the keys of each batch end, and perhaps then where they start
			batch := n.dim(q, 0)
			keys := n.arange(n.dim(k, 2))
			given := n.shape(mask)
			n.require(given, ir.Matches, n.where(n.less(batch, given), n.add(batch, batch), batch),
				"the mask has %d numbers, expected one or two for each of a batch of %d", given, batch)
			bounds := n.reshape(n.joinInts(mask, n.expand(intScalar(0), batch)), ints(-1), batch, ints(1, 1, 1))
			ends, starts := n.sliceAt(bounds, 0, 0), n.sliceAt(bounds, 0, 1)
			return values(n.Map(ir.And, n.less(keys, ends), n.Map(ir.LessEqual, starts, keys)))
		case 2:
			return values(n.unsqueeze(n.less(scalarLike(mask, 0), mask), 1, 2))
		case 3:
			return values(n.unsqueeze(n.less(scalarLike(mask, 0), mask), 1))
		}
		n.refusef("a mask of %d dimensions is not supported", mask.Rank())
		return nil
	}))
}

// attend is what ONNX Runtime's attention operators share. The masks may be nil.
func (n *node) attend(q, k, v, padding, bias *ir.Value) *ir.Value {
	n.requireHeads(q, k, v)
	n.requireBroadcast("the attention bias", bias, n.scoreShape(q, k))

	var masks []*ir.Value
	if padding != nil {
		allowed := n.keyMask(padding, q, k)
		n.requireBroadcast("the mask, with its added axes,", allowed, n.scoreShape(q, k))
		masks = append(masks, n.additiveMask(allowed, q, n.float("mask_filter_value", -10000)))
	}

	if bias != nil {
		masks = append(masks, bias)
	}

	call := attentionCall{q: q, k: k, v: v, mask: n.sumMasks(masks), isCausal: n.flag("unidirectional")}
	if call.isCausal {
		call.offsets = n.Map(ir.Max, n.sub(n.dim(k, 2), n.dim(q, 2)), intScalar(0))
	}
	return n.mergeHeads(n.scaledDotProduct(call))
}

// packedAttention is ONNX Runtime's Attention, which first projects its input to Q, K and V with one matrix.
func packedAttention(n *node) {
	if n.flag("do_rotary") || n.flag("past_present_share_buffer") {
		n.refusef("do_rotary and past_present_share_buffer are not supported")
	}
	count := n.positive("num_heads", 0)
	sizes := n.attributeOrInput(anyNumber, "qkv_hidden_sizes")
	if sizes == nil || sizes.Len() == 0 {
		sizes = n.div(n.dim(n.in(1), 1, 1, 1), intScalar(3))
	}

	n.requireRank("the matrix of weights", n.in(1), 2)
	n.requireShape("the bias", n.optional(2), n.dim(n.in(1), 1))
	parts := lower.Split(&n.Builder, n.addOptional(n.matMul(n.in(0), n.in(1)), n.optional(2)), -1, sizes, 3)
	if n.Err != nil {
		return
	}

	q := n.splitHeads(parts[0], count)
	k := n.splitHeads(parts[1], count)
	v := n.splitHeads(parts[2], count)
	if past := n.optional(4); past != nil {
		n.requireShape("the past", past, ints(2, ir.Unknown, count, ir.Unknown, ir.Unknown))
		k = n.appendToKVCache(n.sliceAt(past, 0, 0), k)
		v = n.appendToKVCache(n.sliceAt(past, 0, 1), v)
	}

	n.out(n.attend(q, k, v, n.optional(3), n.optional(5)))
	if n.hasOutput(1) {
		n.out(n.concat(0, n.unsqueeze(k, 0), n.unsqueeze(v, 0)))
	}
}

func multiHeadAttention(n *node) {
	count := n.positive("num_heads", 0)
	qkv := [3]*ir.Value{n.in(0), n.optional(1), n.optional(2)}
	// Keys and values, and perhaps queries, may come together as [batch, length, heads, 2 or 3, size].
	for packed := range 2 {
		if qkv[packed+1] == nil {
			together := qkv[packed]
			n.requireShape("the packed input", together, ints(ir.Unknown, ir.Unknown, count, 3-packed, ir.Unknown))
			for i := packed; i < 3; i++ {
				qkv[i] = n.reshapeTo(n.sliceAt(n.withRank(together, 5), 3, i-packed), 0, 0, -1)
			}
		}
	}

	start := ints(0)
	for i, x := range qkv {
		qkv[i] = firstTensor(n.switchOnRank(x, func(x *ir.Value) []value {
			if i > 0 && x.Rank() == 4 { // already split into heads, and biased
				n.requireShape("an input that is split into heads", x, ints(ir.Unknown, count, ir.Unknown, ir.Unknown))
				return values(x)
			}
			if bias := n.optional(3); bias != nil {
				x = n.add(x, n.slice(bias, 0, start, n.add(start, n.dim(x, -1))))
			}
			return values(n.splitHeads(x, count))
		}))
		start = n.add(start, n.product(n.dim(qkv[i], 1, 3)))
	}

	n.requireShape("the bias", n.optional(3), start)
	k := n.appendToKVCache(n.optional(6), qkv[1])
	v := n.appendToKVCache(n.optional(7), qkv[2])
	n.out(n.attend(qkv[0], k, v, n.optional(4), n.optional(5)), k, v)
}

func flexAttention(n *node) {
	q, k, v := n.withRank(n.in(0), 4), n.withRank(n.in(1), 4), n.withRank(n.in(2), 4)
	n.requireHeads(q, k, v)
	precision := n.elementType("softmax_precision", n.atLeastFloat32(scalarLike(q, 0)).Type)

	scores := n.applyModifier("score_mod", n.Cast(n.scores(n.atLeastFloat32(q), n.atLeastFloat32(k)), precision))
	weights := n.applyModifier("prob_mod", n.Add(ops.Softmax{Axis: 3}, scores))
	n.outLike(n.matMul(weights, n.Cast(n.repeatKV(v, q), precision)))
}

// applyModifier applies the graph in an optional attribute, which must keep the shape of x.
func (n *node) applyModifier(name string, x *ir.Value) *ir.Value {
	if !n.has(name) {
		return x
	}
	y := firstTensor(n.subgraph(name, 1, value{tensor: x}))
	n.requireShape("the result of "+name, y, n.shape(x))
	return n.withRank(y, 4)
}

// Rotary position embedding (RoPE) rotates pairs of a head's elements by angles that depend on the token's position (Su
// et al., "RoFormer", 2021).

const rotaryAttributes = "interleaved num_heads rotary_embedding_dim"

func rotations() family {
	return family{"Position embeddings", map[string]operator{
		"RotaryEmbedding": op(rotary, 4, rotaryAttributes).needsRanks(1),
		microsoft + "RotaryEmbedding": op(microsoftRotary, 4,
			rotaryAttributes+" scale is_packed_batching").needsRanks(2).
			withNote("Without packed batches."),
	}}
}

func rotary(n *node) { n.rotary(n.in(1), n.in(2), n.optional(3)) }

// microsoftRotary may be given only the first position.
func microsoftRotary(n *node) {
	if n.flag("is_packed_batching") {
		n.refusef("is_packed_batching is not supported")
	}
	positions := n.in(1)
	if positions.Rank() < 2 {
		n.requireLength("the first position", positions, ints(1))
		positions = n.unsqueeze(n.add(n.arange(n.dim(n.in(0), -2)), n.joinInts(positions)), 0)
	}
	n.rotary(n.in(2), n.in(3), positions)
}

// rotary rotates the first input, which is [batch, heads, length, size] or [batch, length, heads·size]. Without
// positions [batch, length], the cosines and sines have a row for each token.
func (n *node) rotary(cos, sin, positions *ir.Value) {
	x := n.in(0)
	angles := n.dim(cos, -1)
	rotaryDim := n.mul(angles, intScalar(2))
	n.requireShape("the table of sines", sin, n.shape(cos))
	if declared := n.integer("rotary_embedding_dim", 0); declared != 0 {
		n.require(rotaryDim, ir.Matches, ints(declared),
			"rotary_embedding_dim is %d, expected twice the %d angles in a row of the cosines", ints(declared), angles)
	}

	if positions == nil {
		n.requireShape("the array of cosines for the tokens", cos, ints(ir.Unknown), n.dim(x, -2), ints(ir.Unknown))
		n.requireBroadcast("the array of cosines for the tokens", cos, n.dim(x, 0, -2), angles)
		tokens := n.product(n.dim(cos, 0, 1))
		positions = n.reshape(n.arange(tokens), n.dim(cos, 0, 1))
		cos, sin = n.reshape(cos, tokens, angles), n.reshape(sin, tokens, angles)
	} else { // a negative position counts from the end, as the position of padding may be −1
		positions = n.Cast(positions, tensor.Int64)
		positions = n.where(n.less(positions, intScalar(0)), n.add(positions, n.dim(cos, 0)), positions)
	}

	headsMerged := x.Rank() == 3
	if headsMerged {
		size := rotaryDim
		if count := n.integer("num_heads", 0); count > 0 {
			n.require(n.dim(x, 2), ir.MultipleOf, ints(count), "cannot divide a width of %d into %d heads",
				n.dim(x, 2), ints(count))
			size = n.div(n.dim(x, 2), intScalar(count))
		}
		x = n.transpose(n.reshape(x, n.dim(x, 0, 1), n.div(n.dim(x, 2), size), size), 0, 2, 1, 3)
	}
	if !n.flag("rotary_embedding_dim") { // only then may the end of a head be left as it is
		n.require(n.dim(x, -1), ir.Matches, rotaryDim, "cannot turn a head of %d by %d angles", n.dim(x, -1), angles)
	}

	y := n.rotateHeads(x, cos, sin, positions, n.flag("interleaved"))
	if headsMerged {
		y = n.mergeHeads(y)
	}
	n.out(y)
}

// rotateHeads rotates x [batch, heads, length, size] by the rows of the tables that the positions name.
func (b *builder) rotateHeads(x, cos, sin, positions *ir.Value, interleaved bool) *ir.Value {
	return b.Add(ops.Rotary{Interleaved: interleaved}, x, cos, sin, b.Cast(positions, tensor.Int64))
}
