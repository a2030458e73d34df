package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Linear attention keeps a state S for each head in place of a KV cache. For each token, S becomes decay·S + kᵀ·u, and
// the output is q·S. The update u is the value v, or under the delta rule beta·(v − k·S).

// linearOperands are those of LinearAttention in float32, each [batch, length, state heads, rows, columns], so that the
// step for one token is matrix products with a state [batch, state heads, key size, value size].
type linearOperands struct {
	query *ir.Value // [queries that share the head, key size]
	key   *ir.Value // [1, key size]
	value *ir.Value // [1, value size]
	decay *ir.Value // [key size or 1, 1], as a factor; may be nil
	beta  *ir.Value // [1, 1], perhaps for all heads at once; may be nil
}

// linearAttention runs the recurrence as a loop over the tokens.
func linearAttention(n *node) {
	in := n.linearOperands()
	batch, length := n.dim(in.query, 0), n.dim(in.query, 1)
	stateShape := n.joinInts(n.dim(in.key, 0, 2, 4), n.dim(in.value, 4))

	state := n.expand(scalarLike(in.key, 0), stateShape)
	stateType := n.in(0).Type
	if past := n.optional(3); past != nil {
		n.requireShape("the past state", past, stateShape)
		state = n.Cast(n.withRank(past, 4), tensor.Float32)
		stateType = past.Type
	}

	out := n.loop(length, nil, values(state), func(t *iteration) {
		output, next := n.linearStep(in, t.number, t.carried[0].tensor)
		t.carried[0].tensor = next
		t.scanOutputs = []*ir.Value{output}
		if n.hasOutput(2) {
			t.scanOutputs = append(t.scanOutputs, next)
		}
	})
	if n.Err != nil {
		return
	}

	// The shapes are spelt out because a loop of no iterations does not know those of what it would have collected.
	width := n.product(n.joinInts(n.dim(in.query, 2, 3), n.dim(in.value, 4)))
	y := n.transpose(n.reshape(out[1].tensor, length, batch, width), 1, 0, 2)
	n.outLike(n.mul(y, n.attentionScale(y, n.dim(in.key, 4))))
	n.out(n.Cast(out[0].tensor, stateType))
	if n.hasOutput(2) {
		n.out(n.Cast(n.moveAxis(n.reshape(out[2].tensor, length, stateShape), 0, 1), stateType))
	}
}

func (n *node) linearStep(in linearOperands, token, state *ir.Value) (output, next *ir.Value) {
	current := func(x *ir.Value) *ir.Value { return n.Add(ops.Gather{Axis: 1}, x, token) }
	key, update := current(in.key), current(in.value)
	if in.decay != nil {
		state = n.mul(state, current(in.decay))
	}
	if in.beta != nil {
		update = n.mul(current(in.beta), n.sub(update, n.matMul(key, state)))
	}
	next = n.add(state, n.mul(n.transpose(key, 0, 1, 3, 2), update))
	return n.matMul(current(in.query), next), next
}

func (n *node) linearOperands() (in linearOperands) {
	queryHeads, keyHeads := n.positive("q_num_heads", 0), n.positive("kv_num_heads", 0)
	stateHeads := keyHeads
	if n.flag("v_num_heads") {
		stateHeads = n.positive("v_num_heads", 0)
	}

	if queryHeads%keyHeads != 0 || stateHeads%keyHeads != 0 || n.flag("v_num_heads") && queryHeads != keyHeads {
		n.failf("cannot share %d heads of keys among %d of queries and %d of values", keyHeads, queryHeads, stateHeads)
	}

	tokens := n.dim(n.in(0), 0, 1)
	// split makes input i [batch, length, heads, size].
	split := func(i int, name string, heads *ir.Value) *ir.Value {
		x := n.in(i)
		n.requireShape(name, x, tokens, ints(ir.Unknown))
		width := n.dim(x, 2)
		n.require(width, ir.MultipleOf, heads, "cannot divide a width of %d into %d heads", width, heads)
		return n.reshape(n.Cast(x, tensor.Float32), tokens, heads, n.div(width, heads))
	}

	// grouped makes x [batch, length, state heads, rows, size], and repeats heads if there are fewer than those.
	grouped := func(x *ir.Value, heads int) *ir.Value {
		repeated := n.expand(n.unsqueeze(x, 3), ints(max(1, stateHeads/heads), 1))
		return n.reshape(repeated, tokens, ints(stateHeads, max(1, heads/stateHeads)), n.dim(x, 3))
	}

	in.query = grouped(split(0, "the query", ints(queryHeads)), queryHeads)
	in.key = grouped(split(1, "the key", ints(keyHeads)), keyHeads)
	in.value = grouped(split(2, "the value", ints(stateHeads)), stateHeads)
	keySize := n.dim(in.key, 4)
	n.require(keySize, ir.Matches, n.dim(in.query, 4), "a head of the keys has %d elements, but one of the queries %d",
		keySize, n.dim(in.query, 4))

	type needs struct{ decay, beta bool }
	rule := choice(n, "update_rule", "gated_delta", map[string]needs{
		"linear": {}, "gated": {decay: true}, "delta": {beta: true}, "gated_delta": {decay: true, beta: true},
	})
	if rule != (needs{n.optional(4) != nil, n.optional(5) != nil}) {
		n.failf("decay must be given only and always with a gated update rule, and beta with a delta one")
	}

	if rule.decay {
		decay := split(4, "the decay", ints(stateHeads))
		n.require(n.dim(decay, 3), ir.BroadcastsTo, keySize, "a head has %d decays, expected 1 or %d", n.dim(decay, 3), keySize)
		in.decay = n.unsqueeze(n.Map(ir.Exp, decay), 4)
	}

	if rule.beta {
		n.requireShape("beta", n.in(5), tokens, ints(ir.Unknown))
		n.requireBroadcast("beta", n.in(5), tokens, ints(stateHeads))
		in.beta = n.unsqueeze(n.Cast(n.withRank(n.in(5), 3), tensor.Float32), 3, 4)
	}
	return in
}
