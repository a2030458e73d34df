package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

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
