package onnx

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

const maskedAttributes = "num_heads scale mask_filter_value unidirectional"

func attentions() family {
	return family{"Attention", map[string]operator{
		"Attention": op(attention, 7, "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "+
			"softmax_precision left_window_size right_window_size"),
		"LinearAttention": op(linearAttention, 6, "chunk_size kv_num_heads q_num_heads v_num_heads scale update_rule").
			noting("Each token counts as a turn of a loop."),
		"ai.onnx.preview.FlexAttention": op(flexAttention, 3, "prob_mod score_mod scale softmax_precision"),
		microsoft + "Attention": op(packedAttention, 6,
			maskedAttributes+" qkv_hidden_sizes do_rotary rotary_embedding_dim past_present_share_buffer").
			noting("Without rotation, a shared past buffer or a 4-D mask."),
		microsoft + "MultiHeadAttention": op(multiHeadAttention, 8, maskedAttributes).
			noting("Without a shared past buffer."),
	}}
}

// heads turns x [batch, length, count·size] into [batch, count, length, size].
func (b *builder) heads(x *ir.Value, count int) *ir.Value {
	x = b.ranked(x, 3)
	b.require(b.dim(x, 2), ir.MultipleOf, ints(count), "cannot divide a width of %d into %d heads", b.dim(x, 2), ints(count))
	return b.transpose(b.regroup(x, 0, 0, count, -1), 0, 2, 1, 3)
}

// joinHeads undoes heads.
func (b *builder) joinHeads(x *ir.Value) *ir.Value {
	return b.regroup(b.transpose(x, 0, 2, 1, 3), 0, 0, -1)
}

// shareHeads repeats each head of keys or values for the queries that share it.
func (b *builder) shareHeads(x, q *ir.Value) *ir.Value {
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
func (b *builder) scoreShape(q, k *ir.Value) *ir.Value { return b.list(b.dim(q, 0, 1, 2), b.dim(k, 2)) }

// after appends keys or values to those of the past, which may be nil.
func (b *builder) after(past, x *ir.Value) *ir.Value {
	if past == nil {
		return x
	}
	return b.concat(2, past, x)
}

// penalty is 0 where a key is allowed and a large negative number elsewhere, in the type of q.
func (b *builder) penalty(allowed, q *ir.Value, amount float64) *ir.Value {
	return b.where(allowed, like(q, 0), like(q, amount))
}

// lead returns how far each key is ahead of each query, when the first query is at an offset among the keys.
func (b *builder) lead(q, k, offset *ir.Value) *ir.Value {
	return b.sub(b.count(b.dim(k, 2)), b.add(b.unsqueeze(b.count(b.dim(q, 2)), 1), offset))
}

// scale returns the factor for products with heads of a size, in the type of x.
func (n *node) scale(x, size *ir.Value) *ir.Value {
	if given := n.float("scale", 0); given != 0 {
		return like(x, given)
	}
	return n.Cast(n.Map(ir.Reciprocal, n.Map(ir.Sqrt, n.Cast(n.scalar(size), tensor.Float64))), x.Type)
}

// scores multiplies queries by keys, both [batch, heads, length, size], and scales the result.
func (n *node) scores(q, k *ir.Value) *ir.Value {
	scale := n.scale(q, n.dim(q, 3))
	return n.mul(n.matMul(q, n.transpose(n.shareHeads(k, q), 0, 1, 3, 2)), scale)
}

// total adds up masks. It is nil for none.
func (b *builder) total(masks []*ir.Value) (sum *ir.Value) {
	for _, mask := range masks {
		sum = b.plus(mask, sum)
	}
	return sum
}

func attention(n *node) {
	q, k, v := n.in(0), n.in(1), n.in(2)
	joined := q.Rank() == 3 || q.Unranked && n.has("q_num_heads")
	if joined {
		count := n.positive("kv_num_heads", 0)
		q, k, v = n.heads(q, n.positive("q_num_heads", 0)), n.heads(k, count), n.heads(v, count)
	}
	q, k, v = n.ranked(q, 4), n.after(n.optional(4), n.ranked(k, 4)), n.after(n.optional(5), n.ranked(v, 4))
	n.requireHeads(q, k, v)
	mask := n.total(n.attentionMasks(q, k))
	raw := n.scores(q, k)
	capped, mode := raw, n.integer("qk_matmul_output_mode", 0)
	if limit := n.float("softcap", 0); limit > 0 {
		capped = n.times(n.Map(ir.Tanh, n.times(raw, 1/limit)), limit)
	}
	masked := n.plus(capped, mask)
	weights := n.Add(ops.Softmax{Axis: 3}, masked)
	y := n.matMul(n.Cast(weights, v.Type), n.shareHeads(v, q))
	if n.optional(3) != nil || n.optional(6) != nil || n.integer("left_window_size", -1) >= 0 {
		// A query that may see no key gives zeros.
		blind := n.Map(ir.Equal, n.reduce(ops.ReduceMax, mask, ints(-1)), like(q, math.Inf(-1)))
		y, weights = n.where(blind, like(y, 0), y), n.where(blind, like(q, 0), weights)
	}
	if joined {
		y = n.joinHeads(y)
	}
	n.out(n.Cast(y, q.Type), k, v, map[int]*ir.Value{0: raw, 1: capped, 2: masked, 3: weights}[mode])
}

func (n *node) attentionMasks(q, k *ir.Value) (masks []*ir.Value) {
	never, offset := math.Inf(-1), index(0)
	if mask := n.optional(3); mask != nil {
		if mask.Type == tensor.Bool {
			mask = n.penalty(mask, q, never)
		}
		// From opset 24 a mask may be shorter than the keys. Before, one that is 1 long was broadcast.
		if mask = n.Cast(mask, q.Type); n.opset >= 24 && (mask.Dim(-1) != k.Dim(2) || k.Dim(2) == ir.Unknown) {
			keys, covered := n.dim(k, 2), n.dim(mask, -1)
			n.require(keys, ir.AtLeast, covered, "the mask is for %d keys, but there are %d", covered, keys)
			mask = n.Add(ops.Pad{}, mask, n.list(ints(0), n.sub(keys, covered)), like(q, never), ints(-1))
		}
		n.requireBroadcast("the mask", mask, n.scoreShape(q, k))
		masks = append(masks, mask)
	}
	if n.optional(6) != nil {
		n.requireLength("nonpad_kv_seqlen", n.in(6), n.dim(q, 0))
		lengths := n.regroup(n.list(n.in(6)), -1, 1, 1, 1)
		masks = append(masks, n.penalty(n.less(n.count(n.dim(k, 2)), lengths), q, never))
		offset = n.sub(lengths, n.dim(q, 2))
	}
	if past := n.optional(4); past != nil {
		offset = n.dim(past, 2)
	}
	left, right := n.integer("left_window_size", -1), n.integer("right_window_size", -1)
	if n.flag("is_causal") {
		right = 0
	}
	if right >= 0 {
		masks = append(masks, n.penalty(n.Map(ir.LessEqual, n.lead(q, k, offset), index(right)), q, never))
	}
	if left >= 0 {
		masks = append(masks, n.penalty(n.Map(ir.LessEqual, index(-left), n.lead(q, k, offset)), q, never))
	}
	return masks
}

// keyMask turns one of ONNX Runtime's forms of padding mask into whether each key is allowed.
func (n *node) keyMask(mask, q, k *ir.Value) *ir.Value {
	return first(n.byRank(mask, func(mask *ir.Value) []value {
		switch mask.Rank() {
		case 1: // where the keys of each batch end, and perhaps then where they start
			batch, keys := n.dim(q, 0), n.count(n.dim(k, 2))
			given := n.shape(mask)
			n.require(given, ir.Matches, n.where(n.less(batch, given), n.add(batch, batch), batch),
				"the mask has %d numbers, expected one or two for each of a batch of %d", given, batch)
			bounds := n.reshape(n.list(mask, n.expand(index(0), batch)), ints(-1), batch, ints(1, 1, 1))
			ends, starts := n.at(bounds, 0, 0), n.at(bounds, 0, 1)
			return values(n.Map(ir.And, n.less(keys, ends), n.Map(ir.LessEqual, starts, keys)))
		case 2:
			return values(n.unsqueeze(n.less(like(mask, 0), mask), 1, 2))
		case 3:
			return values(n.unsqueeze(n.less(like(mask, 0), mask), 1))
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
		masks = append(masks, n.penalty(allowed, q, n.float("mask_filter_value", -10000)))
	}
	if bias != nil {
		masks = append(masks, bias)
	}
	if n.flag("unidirectional") {
		past := n.Map(ir.Max, n.sub(n.dim(k, 2), n.dim(q, 2)), index(0))
		masks = append(masks, n.penalty(n.Map(ir.LessEqual, n.lead(q, k, past), index(0)), q, math.Inf(-1)))
	}
	return n.joinHeads(n.matMul(n.Add(ops.Softmax{Axis: 3}, n.plus(n.scores(q, k), n.total(masks))), v))
}

func packedAttention(n *node) {
	if n.flag("do_rotary") || n.flag("past_present_share_buffer") {
		n.refusef("do_rotary and past_present_share_buffer are not supported")
	}
	count, sizes := n.positive("num_heads", 0), n.operand(many, "qkv_hidden_sizes")
	if sizes == nil || sizes.Len() == 0 {
		sizes = n.div(n.dim(n.in(1), 1, 1, 1), index(3))
	}
	n.requireRank("the matrix of weights", n.in(1), 2)
	n.requireShape("the bias", n.optional(2), n.dim(n.in(1), 1))
	parts := lower.Split(&n.Builder, n.plus(n.matMul(n.in(0), n.in(1)), n.optional(2)), -1, sizes, 3)
	if n.Err != nil {
		return
	}
	q, k, v := n.heads(parts[0], count), n.heads(parts[1], count), n.heads(parts[2], count)
	if past := n.optional(4); past != nil {
		n.requireShape("the past", past, ints(2, ir.Unknown, count, ir.Unknown, ir.Unknown))
		k, v = n.after(n.at(past, 0, 0), k), n.after(n.at(past, 0, 1), v)
	}
	if n.out(n.attend(q, k, v, n.optional(3), n.optional(5))); n.wants(1) {
		n.out(n.concat(0, n.unsqueeze(k, 0), n.unsqueeze(v, 0)))
	}
}

func multiHeadAttention(n *node) {
	count, qkv := n.positive("num_heads", 0), [3]*ir.Value{n.in(0), n.optional(1), n.optional(2)}
	// Keys and values, and perhaps queries, may come together as [batch, length, heads, 2 or 3, size].
	for packed := range 2 {
		if together := qkv[packed]; qkv[packed+1] == nil {
			n.requireShape("the packed input", together, ints(ir.Unknown, ir.Unknown, count, 3-packed, ir.Unknown))
			for i := packed; i < 3; i++ {
				qkv[i] = n.regroup(n.at(n.ranked(together, 5), 3, i-packed), 0, 0, -1)
			}
		}
	}
	start := ints(0)
	for i, x := range qkv {
		qkv[i] = first(n.byRank(x, func(x *ir.Value) []value {
			if i > 0 && x.Rank() == 4 { // already split into heads, and biased
				n.requireShape("an input that is split into heads", x, ints(ir.Unknown, count, ir.Unknown, ir.Unknown))
				return values(x)
			}
			if bias := n.optional(3); bias != nil {
				x = n.add(x, n.slice(bias, 0, start, n.add(start, n.dim(x, -1))))
			}
			return values(n.heads(x, count))
		}))
		start = n.add(start, n.product(n.dim(qkv[i], 1, 3)))
	}
	n.requireShape("the bias", n.optional(3), start)
	k, v := n.after(n.optional(6), qkv[1]), n.after(n.optional(7), qkv[2])
	n.out(n.attend(qkv[0], k, v, n.optional(4), n.optional(5)), k, v)
}

func flexAttention(n *node) {
	q, k, v := n.ranked(n.in(0), 4), n.ranked(n.in(1), 4), n.ranked(n.in(2), 4)
	n.requireHeads(q, k, v)
	precision := n.elementType("softmax_precision", n.wide(like(q, 0)).Type)

	scores := n.modified("score_mod", n.Cast(n.scores(n.wide(q), n.wide(k)), precision))
	weights := n.modified("prob_mod", n.Add(ops.Softmax{Axis: 3}, scores))
	n.outLike(n.matMul(weights, n.Cast(n.shareHeads(v, q), precision)))
}

// modified applies the graph in an optional attribute, which must keep the shape of x.
func (n *node) modified(name string, x *ir.Value) *ir.Value {
	if !n.has(name) {
		return x
	}
	y := first(n.subgraph(name, 1, value{tensor: x}))
	n.requireShape("the result of "+name, y, n.shape(x))
	return n.ranked(y, 4)
}
