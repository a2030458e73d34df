package graph

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// Reshape gives x another shape. One dimension may be -1, for whatever is left; a 0 keeps the dimension that x has
// there.
func (g *Graph) Reshape(x Value, shape ...int) Value {
	return g.apply(ops.Reshape{}, x, g.ints(shape...))
}

// Squeeze removes the given axes, each of which is a dimension of 1.
func (g *Graph) Squeeze(x Value, axes ...int) Value {
	if len(axes) == 0 {
		return g.fail(errors.New("got no axis, expected those to remove"))
	}
	return g.apply(ops.Squeeze{}, x, g.ints(axes...))
}

// Unsqueeze adds dimensions of 1, at the given axes of the result.
func (g *Graph) Unsqueeze(x Value, axes ...int) Value {
	return g.apply(ops.Unsqueeze{}, x, g.ints(axes...))
}

// Transpose makes axis i of the result axis order[i] of x. With no order, it reverses the axes.
func (g *Graph) Transpose(x Value, order ...int) Value {
	return g.apply(ops.Transpose{Perm: append([]int(nil), order...)}, x)
}

// Expand broadcasts x with a shape, in which a 1 keeps the dimension of x.
func (g *Graph) Expand(x Value, shape ...int) Value {
	return g.apply(ops.Expand{}, x, g.ints(shape...))
}

// Tile repeats the whole of x, as often along each axis as the list says.
func (g *Graph) Tile(x Value, repeats ...int) Value {
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value { return lower.Tile(b, x, ir.Ints(repeats...)) })
}

// These patterns for lower.Rearrange describe an image whose blocks of i×j pixels lie in its channels, in its batch,
// and in its rows and columns.
const inDepth, inBatch, inSpace = "n h w ijc", "ijn h w c", "n hi wj c"

// DepthToSpace turns x [N, H, W, block·block·C] into [N, H·block, W·block, C]. The channels of a pixel stay together, as
// in TensorFlow.
func (g *Graph) DepthToSpace(x Value, block int) Value {
	return g.rearrange(x, inDepth, inSpace, block)
}

// SpaceToDepth undoes DepthToSpace.
func (g *Graph) SpaceToDepth(x Value, block int) Value {
	return g.rearrange(x, inSpace, inDepth, block)
}

// SpaceToBatch turns x [N, H·height, W·width, C] into [height·width·N, H, W, C]: an image for each place in a block, as in TensorFlow.
// For sides that do not divide, Pad first.
func (g *Graph) SpaceToBatch(x Value, height, width int) Value {
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return lower.Rearrange(b, x, inSpace, inBatch, map[rune]int{'i': height, 'j': width})
	})
}

// BatchToSpace undoes SpaceToBatch.
func (g *Graph) BatchToSpace(x Value, height, width int) Value {
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return lower.Rearrange(b, x, inBatch, inSpace, map[rune]int{'i': height, 'j': width})
	})
}

// ChannelShuffle takes the channels of x [N, H, W, C] as consecutive groups, and deals them out one from each in turn.
func (g *Graph) ChannelShuffle(x Value, groups int) Value {
	return g.rearrange(x, "n h w ic", "n h w ci", groups)
}

func (g *Graph) rearrange(x Value, from, to string, size int) Value {
	return g.unary(x, func(b *ir.Builder, x *ir.Value) *ir.Value {
		return lower.Rearrange(b, x, from, to, map[rune]int{'i': size, 'j': size})
	})
}

// Range returns the vector that counts from start up to, but not including, limit. The three are scalars of one type.
func (g *Graph) Range(start, limit, step Value) Value {
	return g.apply(ops.Range{}, start, limit, step)
}
