package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

func movements() family {
	return family{"Data movement", lowerings{
		"RESHAPE": dataMovement(reshape), "SQUEEZE": dataMovement(squeeze), "EXPAND_DIMS": dataMovement(expandDims),
		"TRANSPOSE": dataMovement(transpose), "BROADCAST_TO": dataMovement(broadcast), "TILE": dataMovement(tile),
		"PAD": dataMovement(pad), "PADV2": dataMovement(pad), "MIRROR_PAD": dataMovement(mirrorPad),
		"SPACE_TO_DEPTH": dataMovement(spaceToDepth), "DEPTH_TO_SPACE": dataMovement(depthToSpace),
		"SPACE_TO_BATCH_ND": dataMovement(spaceToBatch), "BATCH_TO_SPACE_ND": dataMovement(batchToSpace),
		"CONCATENATION": concatenate, "PACK": pack, "DENSIFY": func(n *node) { n.out(n.raw(0)) },
	}}
}

// dataMovement lowers an operator that only moves the elements of its first input, which may be quantised or complex.
func dataMovement(move func(n *node, x *ir.Value) *ir.Value) func(*node) {
	return func(n *node) {
		x := n.inputParts(0)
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
	op := ops.Reshape{AllowZero: true, SkipZeros: true}
	if n.has(1) && n.raw(1).Rank() == 1 {
		return n.Add(op, x, n.intList(1))
	}
	shape := n.options.integers(0)
	if slices.Equal(shape, []int{0}) {
		shape = nil
	}
	return n.Add(op, x, ints(shape...))
}

// squeeze goes by the declared shape when no axes are listed, so that the rank of its result is known.
func squeeze(n *node, x *ir.Value) *ir.Value {
	axes := n.options.integers(0)
	if len(axes) == 0 && !x.Shape.Known() {
		declared := n.inputTensor(0).shape
		axes = slices.DeleteFunc(ir.Iota(len(declared)), func(axis int) bool { return declared[axis] != 1 })
		if len(axes) == 0 {
			return x
		}
	}
	return n.Add(ops.Squeeze{}, x, n.axisSet(axes, x.Rank()))
}

func expandDims(n *node, x *ir.Value) *ir.Value { return n.unsqueeze(x, n.constantInts(1, 1)[0]) }

func transpose(n *node, x *ir.Value) *ir.Value {
	order := n.constantInts(1, x.Rank())
	for i, axis := range order {
		order[i] = n.axis(axis, x.Rank())
	}
	return n.transpose(x, order...)
}

func broadcast(n *node, x *ir.Value) *ir.Value {
	shape := n.intList(1)
	lower.RequireBroadcast(n.Builder, "the input", x, shape)
	return n.Add(ops.Expand{}, x, shape)
}

func tile(n *node, x *ir.Value) *ir.Value { return lower.Tile(n.Builder, x, n.raw(1)) }

// concatenate makes a vector of scalars.
func concatenate(n *node) {
	parts := n.all(n.requantised)
	if !slices.ContainsFunc(parts, func(part *ir.Value) bool { return part.Rank() != 0 }) {
		for i, part := range parts {
			parts[i] = n.unsqueeze(part, 0)
		}
	}
	n.outActivated(n.concat(n.options.integer(0, 0), parts...), 1)
}

func pack(n *node) {
	parts := n.all(n.requantised)
	axis := n.options.integer(1, 0)
	for i, part := range parts {
		parts[i] = n.unsqueeze(part, axis)
	}
	n.out(n.concat(axis, parts...))
}

// paddings turns input i, which has a start and an end for each axis, into the starts followed by the ends.
func (n *node) paddings(i int) *ir.Value {
	return lower.JoinInts(n.Builder, n.transpose(n.indices(i), 1, 0))
}

// nonNegativePaddings returns the paddings in input i, and asserts that none is below zero.
func (n *node) nonNegativePaddings(i int) *ir.Value {
	amounts := n.paddings(i)
	n.requireAtLeast(amounts, 0, "the amounts at the starts and then at the ends are %v, expected none below 0", amounts)
	return amounts
}

func pad(n *node, x *ir.Value) *ir.Value {
	if n.has(2) {
		return n.Add(ops.Pad{}, x, n.nonNegativePaddings(1), n.requantised(2))
	}
	return n.Add(ops.Pad{}, x, n.nonNegativePaddings(1), zeroPoint(n.outputTensor()))
}

// mirrorPad may be symmetric, which repeats the edge too. It mirrors each element at most once.
func mirrorPad(n *node, x *ir.Value) *ir.Value {
	n.requireShape("the list of amounts", n.raw(1), ints(x.Rank(), 2))
	amounts := n.nonNegativePaddings(1)
	shape := n.shapeOf(x)
	symmetric := n.options.flag(0)
	limit := shape
	if !symmetric {
		limit = n.mapScalars(ir.Max, n.mapScalars(ir.Sub, shape, 1), 0)
	}

	n.requireAtLeast(n.Map(ir.Sub, n.concat(0, limit, limit), amounts), 0, "cannot mirror %v by %v", shape, amounts)
	if !symmetric {
		return n.Add(ops.Pad{Border: ops.BorderReflect}, x, amounts)
	}

	rank := x.Rank()
	for axis := range rank {
		before := n.slice(amounts, 0, axis, axis+1)
		after := n.slice(amounts, 0, rank+axis, rank+axis+1)
		parts := []*ir.Value{x}
		if !isZero(before) {
			parts = slices.Insert(parts, 0, n.reverse(lower.Slice(n.Builder, x, axis, ints(0), before), axis))
		}
		if !isZero(after) {
			parts = append(parts, lower.Slice(n.Builder, n.reverse(x, axis), axis, ints(0), after))
		}
		x = n.concat(axis, parts...)
	}
	return x
}

// isZero reports whether a size is known at load to be 0.
func isZero(size *ir.Value) bool {
	list, known := size.KnownInts()
	return known && slices.Equal(list, []int64{0})
}

func spaceToDepth(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	return lower.Rearrange(n.Builder, x, "n hi wj c", "n h w ijc", map[rune]int{'i': block, 'j': block})
}

func depthToSpace(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	return lower.Rearrange(n.Builder, x, "n h w ijc", "n hi wj c", map[rune]int{'i': block, 'j': block})
}

// batchPatterns says how x lies before and after the blocks of input 1 move from its one or two spatial axes to its
// batch.
func (n *node) batchPatterns(x *ir.Value) (space, batch string, blocks map[rune]int, axes *ir.Value) {
	if x.Rank() == 3 {
		return "n hi c", "in h c", map[rune]int{'i': n.constantInts(1, 1)[0]}, ints(1)
	}
	sizes := n.constantInts(1, 2)
	return "n hi wj c", "ijn h w c", map[rune]int{'i': sizes[0], 'j': sizes[1]}, ints(1, 2)
}

func spaceToBatch(n *node, x *ir.Value) *ir.Value {
	space, batch, blocks, axes := n.batchPatterns(x)
	return lower.Rearrange(n.Builder, n.Add(ops.Pad{}, x, n.paddings(2), zeroPoint(n.inputTensor(0)), axes), space,
		batch, blocks)
}

func batchToSpace(n *node, x *ir.Value) *ir.Value {
	space, batch, blocks, axes := n.batchPatterns(x)
	y := lower.Rearrange(n.Builder, x, batch, space, blocks)
	crops := n.nonNegativePaddings(2)
	sides := n.dimRange(y, 1, -1)
	starts := n.slice(crops, 0, 0, axes.Len())
	ends := n.Map(ir.Sub, sides, n.slice(crops, 0, axes.Len(), toEnd))
	n.requireAtLeast(n.Map(ir.Sub, ends, starts), 0, "cannot crop sides of %v by %v", sides, crops)
	return n.Add(ops.Slice{}, y, starts, ends, axes)
}
