package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// This file lowers ONNX Runtime's GroupQueryAttention, in which a group of query heads shares one head of keys and values
// (Ainslie et al., "GQA", 2023). Each entry of a batch has its own length, and the KV cache may have spare rows.

const groupQueryAttributes = "num_heads kv_num_heads scale softcap causal local_window_size do_rotary rotary_interleaved " +
	"smooth_softmax qk_norm_epsilon q_norm_epsilon k_norm_epsilon " +
	"qk_output sliding_window_cache k_quant_type v_quant_type kv_cache_bit_width"

// The inputs of GroupQueryAttention.
const (
	groupQueries = iota
	groupKeys
	groupValues
	groupPastKeys
	groupPastValues
	groupLastPositions
	groupTotalLength
	groupCosines
	groupSines
	groupPositions
	groupBias
	groupSinks
	groupKeyScale
	groupValueScale
	groupQueryNorm
	groupKeyNorm
	groupQueryLengths
	groupInputCount
)

// cacheLengths says where the new tokens of each entry of a batch go. The first two are int64 [batch, 1].
type cacheLengths struct {
	before, after *ir.Value // the tokens in the cache
	rows          *ir.Value // of the cache that is the output, as a dimension
	isValid       *ir.Value // whether those fit the inputs' shapes
}

func groupQueryAttention(n *node) {
	n.refuseGroupQueryForms()
	heads, kvHeads := n.positive("num_heads", 0), n.positive("kv_num_heads", 0)
	if heads%kvHeads != 0 {
		n.failf("cannot share %d heads of keys among %d of queries", kvHeads, heads)
	}
	if n.Err != nil {
		return
	}

	q, k, v := n.groupQueryHeads(heads, kvHeads)
	lengths := n.cacheLengths(q)
	last := n.sub(lengths.after, intScalar(1))
	// Padding takes the position of the last token, so that it sees some key and stays within the tables of angles.
	positions := n.Map(ir.Min, n.add(lengths.before, n.arange(n.dim(q, 2))), last)

	q = n.rotateHeads(n.normaliseHeads(q, groupQueryNorm, "q_norm_epsilon"), positions)
	k = n.rotateHeads(n.normaliseHeads(k, groupKeyNorm, "k_norm_epsilon"), positions)
	k = n.writeToKVCache(n.optional(groupPastKeys), k, lengths)
	v = n.writeToKVCache(n.optional(groupPastValues), v, lengths)

	if n.integer("causal", 1) == 0 {
		positions = last
	}
	weights := n.groupQueryWeights(q, k, positions)
	y := n.reshape(n.matMul(weights, n.unsqueeze(v, 2)), n.shape(q))
	n.out(n.mergeHeads(y), k, v)
}

func (n *node) refuseGroupQueryForms() {
	switch {
	case n.text("k_quant_type", "NONE") != "NONE" || n.text("v_quant_type", "NONE") != "NONE":
		n.refusef("a quantised KV cache is not supported")
	case n.flag("sliding_window_cache"):
		n.refusef("sliding_window_cache is not supported")
	case n.flag("qk_output"):
		n.refusef("qk_output is not supported")
	}
}

// groupQueryHeads returns the queries, the keys and the values, each [batch, heads, length, size].
func (n *node) groupQueryHeads(heads, kvHeads int) (q, k, v *ir.Value) {
	if n.optional(groupKeys) == nil {
		packed := n.splitHeads(n.in(groupQueries), heads+2*kvHeads)
		part := func(first, count int) *ir.Value { return n.slice(packed, 1, ints(first), ints(first+count)) }
		return part(0, heads), part(heads, kvHeads), part(heads+kvHeads, kvHeads)
	}

	q = n.splitHeads(n.in(groupQueries), heads)
	k = n.splitHeads(n.in(groupKeys), kvHeads)
	v = n.splitHeads(n.in(groupValues), kvHeads)
	n.requireShape("the array of keys, split into heads,", k, n.dim(q, 0), ints(kvHeads), n.dim(q, 2, 3))
	n.requireShape("the array of values, split into heads,", v, n.shape(k))
	return q, k, v
}

func (n *node) cacheLengths(q *ir.Value) cacheLengths {
	column := func(name string, input int) *ir.Value {
		n.requireLength(name, n.in(input), n.dim(q, 0))
		return n.reshape(n.Cast(n.in(input), tensor.Int64), n.dim(q, 0), ints(1))
	}
	after := n.add(column("seqlens_k", groupLastPositions), intScalar(1))
	added := n.Map(ir.Min, after, n.dim(q, 2))
	if n.optional(groupQueryLengths) != nil {
		added = column("query_seqlens", groupQueryLengths)
	}
	before := n.sub(after, added)

	pastRows := ints(0)
	if past := n.optional(groupPastKeys); past != nil {
		pastRows = n.dim(n.withRank(past, 4), 2)
		n.requireShape("the array of past values", n.in(groupPastValues), n.shape(past))
	}
	n.requireLength("total_sequence_length", n.in(groupTotalLength), ints(1))
	rows := n.Map(ir.Max, pastRows, n.flatten(n.Cast(n.in(groupTotalLength), tensor.Int64)))

	isValid := n.Map(ir.And, n.isWithin(after, intScalar(1), rows), n.isWithin(before, intScalar(0), pastRows))
	isValid = n.Map(ir.And, isValid, n.isWithin(added, intScalar(0), n.dim(q, 2)))
	return cacheLengths{before: before, after: after, rows: rows, isValid: isValid}
}

// isWithin returns whether x is from least to most, both included.
func (b *builder) isWithin(x, least, most *ir.Value) *ir.Value {
	return b.Map(ir.And, b.Map(ir.LessEqual, least, x), b.Map(ir.LessEqual, x, most))
}

// normaliseHeads applies an RMS norm to each head, if the node has the input that holds its weights.
func (n *node) normaliseHeads(x *ir.Value, input int, epsilonName string) *ir.Value {
	weights := n.optional(input)
	if weights == nil {
		return x
	}
	n.requireShape("the weight of a head's norm", weights, n.dim(x, 3))
	epsilon := n.float(epsilonName, n.float("qk_norm_epsilon", 1e-6))
	wide := n.atLeastFloat32(x)
	meanSquare := n.reduce(ops.ReduceMean, n.mul(wide, wide), ints(3))
	return n.mul(n.Cast(n.div(wide, lower.StdDev(&n.Builder, meanSquare, epsilon)), x.Type), weights)
}

// rotateHeads applies the rotary embedding, if the node asks for it. The model's own positions take precedence.
func (n *node) rotateHeads(x, positions *ir.Value) *ir.Value {
	if !n.flag("do_rotary") {
		return x
	}
	if given := n.optional(groupPositions); given != nil {
		n.requireShape("position_ids", given, n.dim(x, 0, 2))
		positions = n.withRank(given, 2)
	}

	cos, sin := n.withRank(n.in(groupCosines), 2), n.in(groupSines)
	n.requireShape("the table of sines", sin, n.shape(cos))
	angles := n.dim(cos, 1)
	n.require(n.dim(x, 3), ir.AtLeast, n.add(angles, angles), "cannot turn a head of %d by %d angles", n.dim(x, 3), angles)

	gather := ops.Gather{NoWrap: true, Assertion: ops.Assertion{
		Operator: "GroupQueryAttention", Cause: "a position is outside the tables of cosines and sines",
	}}
	cos, sin = n.Add(gather, cos, positions), n.Add(gather, n.withRank(sin, 2), positions)
	return n.rotate(x, n.unsqueeze(cos, 1), n.unsqueeze(sin, 1), n.flag("rotary_interleaved"))
}

// writeToKVCache returns the tokens of past, which may be nil, then those of x, and then zeros.
func (n *node) writeToKVCache(past, x *ir.Value, lengths cacheLengths) *ir.Value {
	batchAndHeads, size := n.dim(x, 0, 1), n.dim(x, 3)
	parts := []*ir.Value{n.expand(scalarLike(x, 0), batchAndHeads, ints(1), size), x}
	if past != nil {
		n.requireShape("the KV cache", past, batchAndHeads, ints(ir.Unknown), size)
		parts = append(parts, n.withRank(past, 4))
	}
	sources := n.concat(2, parts...)

	// Each row of the result is a row of the sources, which are then taken as one matrix.
	row := n.arange(lengths.rows)
	source := n.where(n.less(row, lengths.after), n.add(n.sub(row, lengths.before), intScalar(1)), intScalar(0))
	source = n.where(n.less(row, lengths.before), n.add(row, n.add(n.dim(x, 2), intScalar(1))), source)
	headCount := n.product(batchAndHeads)
	firstOfHead := n.reshape(n.mul(n.arange(headCount), n.dim(sources, 2)), batchAndHeads, ints(1))
	source = n.where(n.unsqueeze(lengths.isValid, 1), n.add(firstOfHead, n.unsqueeze(source, 1)), intScalar(-1))

	gather := ops.Gather{NoWrap: true, Assertion: ops.Assertion{
		Operator: "GroupQueryAttention", Cause: "seqlens_k does not fit the KV cache, the new tokens and total_sequence_length",
	}}
	return n.Add(gather, n.reshape(sources, n.mul(headCount, n.dim(sources, 2)), size), source)
}

// byGroup turns x [batch, heads, rows, columns] into [batch, KV heads, group, rows, columns].
func (n *node) byGroup(x *ir.Value) *ir.Value {
	heads, kvHeads := n.positive("num_heads", 0), n.positive("kv_num_heads", 0)
	return n.reshape(x, n.dim(x, 0), ints(kvHeads, heads/kvHeads), n.dim(x, 2, 3))
}

// groupQueryWeights returns the result of the softmax, by group. A query sees no key beyond its position.
func (n *node) groupQueryWeights(q, k, positions *ir.Value) *ir.Value {
	scores := n.matMul(n.byGroup(q), n.unsqueeze(n.transpose(k, 0, 1, 3, 2), 2))
	scores = n.softcap(n.mul(scores, n.attentionScale(q, n.dim(q, 3))))

	if bias := n.optional(groupBias); bias != nil {
		bias = n.withRank(bias, 4)
		n.requireBroadcast("the attention bias", bias, n.dim(q, 0, 1, 2), n.Cast(n.flatten(n.in(groupTotalLength)), tensor.Int64))
		bias = n.Add(ops.Pad{}, bias, n.joinInts(ints(0), n.sub(n.dim(k, 2), n.dim(bias, 3))), scalarLike(bias, 0), ints(3))
		scores = n.add(scores, n.byGroup(n.expand(bias, n.dim(q, 1), ints(1, 1))))
	}

	ahead := n.sub(n.arange(n.dim(k, 2)), n.unsqueeze(positions, 1, 2, 4))
	isSeen := n.Map(ir.LessEqual, ahead, intScalar(0))
	if window := n.integer("local_window_size", -1); window > 0 {
		isSeen = n.Map(ir.And, isSeen, n.less(intScalar(-window), ahead))
	}
	scores = n.add(scores, n.additiveMask(isSeen, q, math.Inf(-1)))

	sinks := n.optional(groupSinks)
	if sinks == nil && n.integer("smooth_softmax", 0) != 1 {
		return n.Add(ops.Softmax{Axis: 4}, scores)
	}

	// A sink is the score of one more key, whose value is zero.
	if sinks == nil {
		sinks = n.expand(scalarLike(q, 0), n.dim(q, 1))
	}
	n.requireShape("head_sink", sinks, n.dim(q, 1))
	sinks = n.byGroup(n.expand(n.reshapeTo(sinks, -1, 1, 1), n.dim(q, 0, 1, 2), ints(1)))
	return n.slice(n.Add(ops.Softmax{Axis: 4}, n.concat(4, sinks, scores)), 4, ints(1), ir.Ints(toEnd))
}
