package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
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
	headAxis := 1
	angles := n.dim(cos, -1)
	rotaryDim := n.mul(angles, intScalar(2))
	n.requireShape("the table of sines", sin, n.shape(cos))
	if declared := n.integer("rotary_embedding_dim", 0); declared != 0 {
		n.require(rotaryDim, ir.Matches, ints(declared),
			"rotary_embedding_dim is %d, expected twice the %d angles in a row of the cosines", ints(declared), angles)
	}

	if positions != nil {
		n.requireRank("the table of cosines", cos, 2)
		cos, sin = n.Add(ops.Gather{}, cos, positions), n.Add(ops.Gather{}, sin, positions)
	}
	n.requireShape("the array of cosines for the tokens", cos, ints(ir.Unknown), n.dim(x, -2), ints(ir.Unknown))
	n.requireBroadcast("the array of cosines for the tokens", cos, n.dim(x, 0, -2), angles)

	if x.Rank() == 3 {
		size := rotaryDim
		if count := n.integer("num_heads", 0); count > 0 {
			n.require(n.dim(x, 2), ir.MultipleOf, ints(count), "cannot divide a width of %d into %d heads",
				n.dim(x, 2), ints(count))
			size = n.div(n.dim(x, 2), intScalar(count))
		}
		x = n.reshape(x, n.dim(x, 0, 1), n.div(n.dim(x, 2), size), size)
		headAxis = 2
	}

	relation := ir.Matches
	if n.flag("rotary_embedding_dim") { // only then may the end of a head be left as it is
		relation = ir.AtLeast
	}
	n.require(n.dim(x, -1), relation, rotaryDim, "cannot turn a head of %d by %d angles", n.dim(x, -1), angles)

	y := n.rotate(n.withRank(x, 4), n.unsqueeze(cos, headAxis), n.unsqueeze(sin, headAxis), n.flag("interleaved"))
	if headAxis == 2 {
		y = n.reshapeTo(y, 0, 0, -1)
	}
	n.out(y)
}

// rotate rotates pairs along the last of four axes, as many as there are angles, and leaves the rest.
func (b *builder) rotate(x, cos, sin *ir.Value, interleaved bool) *ir.Value {
	half := b.dim(cos, -1)
	rotaryDim := b.mul(half, intScalar(2))
	x1, x2 := b.slice(x, 3, ints(0), half), b.slice(x, 3, half, rotaryDim)
	if interleaved {
		x1 = b.Add(ops.Slice{}, x, ints(0), rotaryDim, ints(3), ints(2))
		x2 = b.Add(ops.Slice{}, x, ints(1), rotaryDim, ints(3), ints(2))
	}
	x1, x2 = b.sub(b.mul(x1, cos), b.mul(x2, sin)), b.add(b.mul(x1, sin), b.mul(x2, cos))
	parts := []*ir.Value{x1, x2}
	if interleaved {
		parts = []*ir.Value{b.reshapeTo(b.concat(4, b.unsqueeze(x1, 4), b.unsqueeze(x2, 4)), 0, 0, 0, -1)}
	}
	if rest := b.slice(x, 3, rotaryDim, ir.Ints(toEnd)); rest.Dim(3) != 0 {
		parts = append(parts, rest)
	}
	return b.concat(3, parts...)
}
