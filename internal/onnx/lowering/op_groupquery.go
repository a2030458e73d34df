package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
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

// cacheLengths says where the new tokens of each entry of a batch go.
type cacheLengths struct {
	before, after *ir.Value // the tokens in the cache, as int64 [batch]
	rows          *ir.Value // of the cache that is the output, as a dimension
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
	q = n.normaliseHeads(q, groupQueryNorm, "q_norm_epsilon")
	k = n.normaliseHeads(k, groupKeyNorm, "k_norm_epsilon")
	if n.flag("do_rotary") {
		positions := n.groupQueryPositions(q, lengths)
		q = n.rotateHeads(q, n.in(groupCosines), n.in(groupSines), positions, n.flag("rotary_interleaved"))
		k = n.rotateHeads(k, n.in(groupCosines), n.in(groupSines), positions, n.flag("rotary_interleaved"))
	}
	k = n.writeToKVCache(n.optional(groupPastKeys), k, lengths)
	v = n.writeToKVCache(n.optional(groupPastValues), v, lengths)

	y := n.scaledDotProduct(attentionCall{
		q: q, k: k, v: v, offsets: lengths.before, lengths: lengths.after,
		mask: n.groupQueryBias(q, k), sinks: n.groupQuerySinks(q),
		isCausal: n.integer("causal", 1) != 0, window: n.integer("local_window_size", -1),
	})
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
	forEachEntry := func(name string, input int) *ir.Value {
		n.requireLength(name, n.in(input), n.dim(q, 0))
		return n.flatten(n.Cast(n.in(input), tensor.Int64))
	}
	after := n.add(forEachEntry("seqlens_k", groupLastPositions), intScalar(1))
	before := n.Map(ir.Max, n.sub(after, n.dim(q, 2)), intScalar(0))
	if n.optional(groupQueryLengths) != nil {
		before = n.sub(after, forEachEntry("query_seqlens", groupQueryLengths))
	}

	pastRows := ints(0)
	if past := n.optional(groupPastKeys); past != nil {
		pastRows = n.dim(n.withRank(past, 4), 2)
		n.requireShape("the array of past values", n.in(groupPastValues), n.shape(past))
	}
	n.requireLength("total_sequence_length", n.in(groupTotalLength), ints(1))
	rows := n.Map(ir.Max, pastRows, n.flatten(n.Cast(n.in(groupTotalLength), tensor.Int64)))
	return cacheLengths{before: before, after: after, rows: rows}
}

// normaliseHeads applies an RMS norm to each head, if the node has the input that holds its weights.
func (n *node) normaliseHeads(x *ir.Value, input int, epsilonName string) *ir.Value {
	weights := n.optional(input)
	if weights == nil {
		return x
	}
	n.requireShape("the weight of a head's norm", weights, n.dim(x, 3))
	epsilon := n.float(epsilonName, n.float("qk_norm_epsilon", 1e-6))
	return n.Add(ops.Norm{Epsilon: epsilon, RMS: true}, x, weights)
}

// groupQueryPositions returns the position of each new token. The model's own take precedence.
func (n *node) groupQueryPositions(q *ir.Value, lengths cacheLengths) *ir.Value {
	if given := n.optional(groupPositions); given != nil {
		n.requireShape("position_ids", given, n.dim(q, 0, 2))
		return n.withRank(given, 2)
	}
	// Padding takes the position of the last token, so that it stays within the tables of angles.
	last := n.unsqueeze(n.sub(lengths.after, intScalar(1)), 1)
	return n.Map(ir.Min, n.add(n.unsqueeze(lengths.before, 1), n.arange(n.dim(q, 2))), last)
}

// writeToKVCache returns the tokens of past, which may be nil, then those of x, and then zeros.
func (n *node) writeToKVCache(past, x *ir.Value, lengths cacheLengths) *ir.Value {
	if past == nil {
		past = n.slice(x, ops.CacheAxis, ints(0), ints(0))
	}
	n.requireShape("the KV cache", past, n.dim(x, 0, 1), ints(ir.Unknown), n.dim(x, 3))
	return n.Add(ops.CacheWrite{}, past, x, lengths.before, lengths.after, lengths.rows)
}

// groupQueryBias returns the bias of the scores, with a column for each row of the cache, or nil.
func (n *node) groupQueryBias(q, k *ir.Value) *ir.Value {
	bias := n.optional(groupBias)
	if bias == nil {
		return nil
	}
	bias = n.withRank(bias, 4)
	n.requireBroadcast("the attention bias", bias, n.dim(q, 0, 1, 2), n.Cast(n.flatten(n.in(groupTotalLength)), tensor.Int64))
	return n.Add(ops.Pad{}, bias, n.joinInts(ints(0), n.sub(n.dim(k, 2), n.dim(bias, 3))), scalarLike(bias, 0), ints(3))
}

// groupQuerySinks returns the sink of each head, or nil. The smooth softmax is one with sinks of 0.
func (n *node) groupQuerySinks(q *ir.Value) *ir.Value {
	sinks := n.optional(groupSinks)
	if sinks == nil && n.integer("smooth_softmax", 0) == 1 {
		return n.expand(scalarLike(q, 0), n.dim(q, 1))
	}
	n.requireShape("head_sink", sinks, n.dim(q, 1))
	return sinks
}

// completeCachePorts fills in the heads and the head size of each input that is a KV cache. ONNX Runtime's builder leaves the
// size open although the weights decide it, and a caller needs it to make an empty past.
func completeCachePorts(model *ir.Model) {
	ports := map[*ir.Value]*ir.Port{}
	for i, v := range model.Graph.Inputs {
		ports[v] = &model.Inputs[i]
	}
	for _, n := range model.Graph.Nodes {
		if _, ok := n.Op.(ops.CacheWrite); !ok {
			continue
		}
		if port := ports[n.Inputs[ops.CachePast]]; port != nil && !port.Unranked {
			whole := n.Outputs[0].Shape
			port.Shape = ir.Shape{port.Shape[0], whole[1], port.Shape[2], whole[3]}
		}
	}
}
