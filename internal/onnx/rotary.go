package onnx

import "github.com/anylane/anylane/internal/ir"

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
		positions = n.unsqueeze(n.add(n.count(n.dim(n.in(0), -2)), n.list(positions)), 0)
	}
	n.rotary(n.in(2), n.in(3), positions)
}

// rotary turns the first input, which is [batch, heads, length, size] or [batch, length, heads·size]. Without positions
// [batch, length], the cosines and sines have a row for each token.
func (n *node) rotary(cos, sin, positions *ir.Value) {
	x, headAxis := n.in(0), 1
	if turned, angles := n.integer("rotary_embedding_dim", 0), cos.Dim(-1); turned != 0 && angles != ir.Unknown && turned != 2*angles {
		n.refusef("rotary_embedding_dim is %d, expected twice the %d angles in a row of the cosines", turned, angles)
	}
	if positions != nil {
		cos, sin = n.Add(ir.Gather{}, cos, positions), n.Add(ir.Gather{}, sin, positions)
	}
	if x.Rank() == 3 {
		size := n.mul(n.dim(cos, -1), index(2))
		if count := n.integer("num_heads", 0); count > 0 {
			size = n.div(n.dim(x, 2), index(count))
		}
		x, headAxis = n.reshape(x, n.dim(x, 0, 1), n.div(n.dim(x, 2), size), size), 2
	}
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
		across = b.Add(ir.Slice{}, x, ints(0), turned, ints(3), ints(2))
		up = b.Add(ir.Slice{}, x, ints(1), turned, ints(3), ints(2))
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
