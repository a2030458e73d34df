package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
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
	return eachPart(func(n *node, part func(i int) *ir.Value) *ir.Value {
		x := part(0)
		if n.Err != nil {
			return x
		}
		return move(n, x)
	})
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

func expandDims(n *node, x *ir.Value) *ir.Value {
	return n.withRank(n.Add(ops.Unsqueeze{}, x, n.axisList(1)), x.Rank()+1)
}

func transpose(n *node, x *ir.Value) *ir.Value {
	if n.isComputed(1) {
		return n.permute(x, n.intList(1))
	}
	order := n.constantInts(1, x.Rank())
	for i, axis := range order {
		order[i] = n.axis(axis, x.Rank())
	}
	return n.transpose(x, order...)
}

// permute transposes x by an order that only a run knows, and so gathers its elements.
func (n *node) permute(x, order *ir.Value) *ir.Value {
	rank := x.Rank()
	n.requireShape("the order", order, ints(rank))
	order = n.Add(ops.Gather{}, ints(ir.Iota(max(rank, 0))...), order)
	// So many powers of two add up to all ones only if they differ.
	marks := n.Add(ops.Reduce{Kind: ops.ReduceSum, KeepDims: true}, n.Map(ir.ShiftLeft, ints(1), order))
	lower.Require(n.Builder, marks, ir.Matches, ir.Ints(int64(1)<<max(rank, 0)-1), "%v is not an order of the axes", order)

	strides := []*ir.Value{ints()}
	for axis := range rank {
		strides = append(strides, n.Add(ops.Reduce{Kind: ops.ReduceProd, KeepDims: true}, n.dimRange(x, axis+1, toEnd)))
	}
	sides, steps := n.Add(ops.Gather{}, n.shapeOf(x), order), n.Add(ops.Gather{}, n.concat(0, strides...), order)
	offsets := ir.Scalar(tensor.Int64, 0)
	for axis := range rank {
		along := n.arange(n.slice(sides, 0, axis, axis+1))
		offsets = n.Map(ir.MulAdd, along, n.slice(steps, 0, axis, axis+1), n.unsqueeze(offsets, -1))
	}
	return n.Add(ops.Gather{}, n.reshape(x, ints(-1)), offsets)
}

// axisList returns input i, which must be one axis, as a list.
func (n *node) axisList(i int) *ir.Value {
	axis := n.intList(i)
	n.requireShape("the axis", axis, ints(1))
	return axis
}

// fixedAxis returns the axis of x in input i. If only a run knows it, the axis is 0 and the function swaps the two, both
// for x and for the results. Otherwise the function does nothing.
func (n *node) fixedAxis(x *ir.Value, i int) (axis int, swap func(*ir.Value) *ir.Value) {
	if !n.isComputed(i) {
		return n.constantInts(i, 1)[0], func(x *ir.Value) *ir.Value { return x }
	}
	axes := ints(ir.Iota(max(x.Rank(), 0))...)
	given := n.Add(ops.Gather{}, axes, n.axisList(i))
	order := n.Map(ir.Where, n.mapScalars(ir.Equal, axes, 0), given, n.Map(ir.Where, n.Map(ir.Equal, axes, given), ints(0), axes))
	return 0, func(x *ir.Value) *ir.Value { return n.permute(x, order) }
}

func broadcast(n *node, x *ir.Value) *ir.Value {
	shape := n.intList(1)
	lower.RequireBroadcast(n.Builder, "the input", x, shape)
	return n.Add(ops.Expand{}, x, shape)
}

func tile(n *node, x *ir.Value) *ir.Value { return lower.Tile(n.Builder, x, n.indices(1)) }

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
			parts = slices.Insert(parts, 0, n.reverse(lower.Slice(n.Builder, x, axis, ints(0), before), ints(axis)))
		}
		if !isZero(after) {
			parts = append(parts, lower.Slice(n.Builder, n.reverse(x, ints(axis)), axis, ints(0), after))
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
	if x.Rank() != 4 {
		n.refusef("an input of %d dimensions is not supported; it must have 3 or 4", x.Rank())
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
