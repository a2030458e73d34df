package onnx

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

const rotaryAttributes = "interleaved num_heads rotary_embedding_dim"

func rotations() family {
	return family{"Position embeddings", map[string]operator{
		"RotaryEmbedding": op(rotary, 4, rotaryAttributes).needsRanks(1),
		microsoft + "RotaryEmbedding": op(offsetRotary, 4, rotaryAttributes+" scale is_packed_batching").needsRanks(2).
			noting("Without packed batches."),
	}}
}

func rotary(n *node) { n.rotary(n.in(1), n.in(2), n.optional(3)) }

// offsetRotary may be given only the first position.
func offsetRotary(n *node) {
	if n.flag("is_packed_batching") {
		n.refusef("is_packed_batching is not supported")
	}
	positions := n.in(1)
	if positions.Rank() < 2 {
		n.requireLength("the first position", positions, ints(1))
		positions = n.unsqueeze(n.add(n.count(n.dim(n.in(0), -2)), n.list(positions)), 0)
	}
	n.rotary(n.in(2), n.in(3), positions)
}

// rotary turns the first input, which is [batch, heads, length, size] or [batch, length, heads·size]. Without positions
// [batch, length], the cosines and sines have a row for each token.
func (n *node) rotary(cos, sin, positions *ir.Value) {
	x, headAxis := n.in(0), 1
	angles := n.dim(cos, -1)
	turned := n.mul(angles, index(2))
	n.requireShape("the table of sines", sin, n.shape(cos))
	if declared := n.integer("rotary_embedding_dim", 0); declared != 0 {
		n.require(turned, ir.Matches, ints(declared),
			"rotary_embedding_dim is %d, expected twice the %d angles in a row of the cosines", ints(declared), angles)
	}

	if positions != nil {
		n.requireRank("the table of cosines", cos, 2)
		cos, sin = n.Add(ops.Gather{}, cos, positions), n.Add(ops.Gather{}, sin, positions)
	}
	n.requireShape("the array of cosines for the tokens", cos, ints(ir.Unknown), n.dim(x, -2), ints(ir.Unknown))
	n.requireBroadcast("the array of cosines for the tokens", cos, n.dim(x, 0, -2), angles)

	if x.Rank() == 3 {
		size := turned
		if count := n.integer("num_heads", 0); count > 0 {
			n.require(n.dim(x, 2), ir.MultipleOf, ints(count), "cannot divide a width of %d into %d heads",
				n.dim(x, 2), ints(count))
			size = n.div(n.dim(x, 2), index(count))
		}
		x, headAxis = n.reshape(x, n.dim(x, 0, 1), n.div(n.dim(x, 2), size), size), 2
	}
	fit := ir.Matches
	if n.flag("rotary_embedding_dim") { // only then may the end of a head be left as it is
		fit = ir.AtLeast
	}
	n.require(n.dim(x, -1), fit, turned, "cannot turn a head of %d by %d angles", n.dim(x, -1), angles)

	y := n.rotate(n.ranked(x, 4), n.unsqueeze(cos, headAxis), n.unsqueeze(sin, headAxis), n.flag("interleaved"))
	if headAxis == 2 {
		y = n.regroup(y, 0, 0, -1)
	}
	n.out(y)
}

// rotate turns pairs along the last of four axes, as many as there are angles, and leaves the rest.
func (b *builder) rotate(x, cos, sin *ir.Value, interleaved bool) *ir.Value {
	half := b.dim(cos, -1)
	turned := b.mul(half, index(2))
	across, up := b.slice(x, 3, ints(0), half), b.slice(x, 3, half, turned)
	if interleaved {
		across = b.Add(ops.Slice{}, x, ints(0), turned, ints(3), ints(2))
		up = b.Add(ops.Slice{}, x, ints(1), turned, ints(3), ints(2))
	}
	across, up = b.sub(b.mul(across, cos), b.mul(up, sin)), b.add(b.mul(across, sin), b.mul(up, cos))
	parts := []*ir.Value{across, up}
	if interleaved {
		parts = []*ir.Value{b.regroup(b.concat(4, b.unsqueeze(across, 4), b.unsqueeze(up, 4)), 0, 0, 0, -1)}
	}
	if rest := b.slice(x, 3, turned, ir.Ints(toEnd)); rest.Dim(3) != 0 {
		parts = append(parts, rest)
	}
	return b.concat(3, parts...)
}
