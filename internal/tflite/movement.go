package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
)

func movements() family {
	return family{"Data movement", lowerings{
		"RESHAPE": moving(reshape), "SQUEEZE": moving(squeeze), "EXPAND_DIMS": moving(expandDims),
		"TRANSPOSE": moving(transpose), "BROADCAST_TO": moving(broadcast), "TILE": moving(tile),
		"PAD": moving(pad), "PADV2": moving(pad), "MIRROR_PAD": moving(mirrorPad),
		"SPACE_TO_DEPTH": moving(spaceToDepth), "DEPTH_TO_SPACE": moving(depthToSpace),
		"SPACE_TO_BATCH_ND": moving(spaceToBatch), "BATCH_TO_SPACE_ND": moving(batchToSpace),
		"DENSIFY":       func(n *node) { n.out(n.stored(0)) },
		"CONCATENATION": func(n *node) { n.outActivated(n.join(n.options.integer(0, 0), n.all(n.rescaled)...), 1) },
		"PACK":          pack,
	}}
}

// moving lowers an operator that only moves the elements of its first input, which may be quantised or complex.
func moving(move func(n *node, x *ir.Value) *ir.Value) func(*node) {
	return func(n *node) {
		x := n.parts(0)
		if n.Err != nil {
			return
		}
		y := value{Value: move(n, x.Value)}
		if x.imaginary != nil {
			y.imaginary = move(n, x.imaginary)
		}
		n.outParts(y)
	}
}

// reshape takes the shape from the options unless the second input is a vector. There, [0] stands for a scalar.
func reshape(n *node, x *ir.Value) *ir.Value {
	if n.has(1) && n.stored(1).Rank() == 1 {
		return n.reshape(x, n.list(1))
	}
	shape := n.options.integers(0)
	if slices.Equal(shape, []int{0}) {
		shape = nil
	}
	return n.reshape(x, ints(shape...))
}

// squeeze goes by the declared shape when no axes are listed, so that the rank of its result is known.
func squeeze(n *node, x *ir.Value) *ir.Value {
	axes := n.options.integers(0)
	if declared := n.source(0).shape; len(axes) == 0 && !x.Shape.Known() {
		axes = slices.DeleteFunc(ir.Iota(len(declared)), func(axis int) bool { return declared[axis] != 1 })
		if len(axes) == 0 {
			return x
		}
	}
	return n.Add(ir.Squeeze{}, x, ints(axes...))
}

func expandDims(n *node, x *ir.Value) *ir.Value { return n.unsqueeze(x, n.known(1, 1)[0]) }

func transpose(n *node, x *ir.Value) *ir.Value {
	order := n.known(1, x.Rank())
	for i, axis := range order {
		order[i] = n.axis(axis, x.Rank())
	}
	return n.transpose(x, order...)
}

func broadcast(n *node, x *ir.Value) *ir.Value { return n.Add(ir.Expand{}, x, n.list(1)) }

func tile(n *node, x *ir.Value) *ir.Value { return lower.Tile(n.Builder, x, n.stored(1)) }

func pack(n *node) {
	parts, axis := n.all(n.rescaled), n.options.integer(1, 0)
	for i, part := range parts {
		parts[i] = n.unsqueeze(part, axis)
	}
	n.out(n.join(axis, parts...))
}

// amounts turns input i, which has a start and an end for each axis, into the starts followed by the ends.
func (n *node) amounts(i int) *ir.Value { return n.reshape(n.transpose(n.stored(i), 1, 0), ints(-1)) }

func pad(n *node, x *ir.Value) *ir.Value {
	if n.has(2) {
		return n.Add(ir.Pad{}, x, n.amounts(1), n.rescaled(2))
	}
	return n.Add(ir.Pad{}, x, n.amounts(1), n.zero(0))
}

// mirrorPad may be symmetric, which repeats the edge too.
func mirrorPad(n *node, x *ir.Value) *ir.Value {
	if !n.options.flag(0) {
		return n.Add(ir.Pad{Border: ir.Reflect}, x, n.amounts(1))
	}
	for axis, ends := range slices.Collect(slices.Chunk(n.known(1, 2*x.Rank()), 2)) {
		if length := x.Dim(axis); slices.Min(ends) < 0 || length != ir.Unknown && slices.Max(ends) > length {
			n.failf("cannot mirror axis %d of %v by %v", axis, x.Shape, ends)
		}
		parts := []*ir.Value{x}
		if ends[0] > 0 {
			parts = slices.Insert(parts, 0, n.reverse(n.cut(x, axis, 0, ends[0]), axis))
		}
		if ends[1] > 0 {
			parts = append(parts, n.reverse(n.cut(x, axis, -ends[1], toEnd), axis))
		}
		x = n.join(axis, parts...)
	}
	return x
}

func spaceToDepth(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	return lower.Rearrange(n.Builder, x, "n hi wj c", "n h w ijc", map[rune]int{'i': block, 'j': block})
}

func depthToSpace(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	return lower.Rearrange(n.Builder, x, "n h w ijc", "n hi wj c", map[rune]int{'i': block, 'j': block})
}

// phases says how x lies before and after the blocks of input 1 move from its one or two spatial axes to its batch.
func (n *node) phases(x *ir.Value) (space, batch string, blocks map[rune]int, axes *ir.Value) {
	if x.Rank() == 3 {
		return "n hi c", "in h c", map[rune]int{'i': n.known(1, 1)[0]}, ints(1)
	}
	sizes := n.known(1, 2)
	return "n hi wj c", "ijn h w c", map[rune]int{'i': sizes[0], 'j': sizes[1]}, ints(1, 2)
}

func spaceToBatch(n *node, x *ir.Value) *ir.Value {
	space, batch, blocks, axes := n.phases(x)
	return lower.Rearrange(n.Builder, n.Add(ir.Pad{}, x, n.amounts(2), n.zero(0), axes), space, batch, blocks)
}

func batchToSpace(n *node, x *ir.Value) *ir.Value {
	space, batch, blocks, axes := n.phases(x)
	y, crops := lower.Rearrange(n.Builder, x, batch, space, blocks), lower.List(n.Builder, n.amounts(2))
	ends := n.Map(ir.Sub, n.dims(y, 1, -1), n.cut(crops, 0, axes.Len(), toEnd))
	return n.Add(ir.Slice{}, y, n.cut(crops, 0, 0, axes.Len()), ends, axes)
}
