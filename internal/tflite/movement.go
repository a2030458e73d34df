package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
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

// tile gives each axis another before it, along which it is repeated.
func tile(n *node, x *ir.Value) *ir.Value {
	times, y := n.list(1), x
	for axis := range x.Rank() {
		count := n.cut(times, 0, axis, axis+1)
		if known, ok := count.KnownInts(); ok && slices.Equal(known, []int64{1}) {
			continue
		}
		repeated := n.Add(ir.Expand{}, n.unsqueeze(y, axis), n.join(0, count, ints(slices.Repeat([]int{1}, x.Rank()-axis)...)))
		y = n.reshape(repeated, n.dims(y, 0, axis), n.Map(ir.Mul, count, n.dim(y, axis)), n.dims(y, axis+1, toEnd))
	}
	return y
}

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

// scaledDim multiplies or divides a dimension by a number.
func (n *node) scaledDim(x *ir.Value, axis int, f ir.Func, by int) *ir.Value {
	if by < 1 {
		n.failf("its block size is %d, expected at least 1", by)
	}
	return n.Map(f, n.dim(x, axis), ints(by))
}

func spaceToDepth(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	rows, columns := n.scaledDim(x, 1, ir.Div, block), n.scaledDim(x, 2, ir.Div, block)
	run := n.scaledDim(x, 3, ir.Mul, block)
	y := n.transpose(n.reshape(x, n.dim(x, 0), rows, ints(block), columns, run), 0, 1, 3, 2, 4)
	return n.reshape(y, n.dim(x, 0), rows, columns, n.Map(ir.Mul, run, ints(block)))
}

func depthToSpace(n *node, x *ir.Value) *ir.Value {
	block := n.options.integer(0, 0)
	run := n.scaledDim(x, 3, ir.Div, block)
	y := n.transpose(n.reshape(x, n.dims(x, 0, 3), ints(block), run), 0, 1, 3, 2, 4)
	return n.reshape(y, n.dim(x, 0), n.scaledDim(x, 1, ir.Mul, block), n.scaledDim(x, 2, ir.Mul, block),
		n.Map(ir.Div, run, ints(block)))
}

// blockOrder takes [N, place, phase, place, phase..., C] to [phases..., N, places..., C].
func blockOrder(axes int) []int {
	var phases, places []int
	for i := range axes {
		phases, places = append(phases, 2+2*i), append(places, 1+2*i)
	}
	return slices.Concat(phases, []int{0}, places, []int{1 + 2*axes})
}

func spaceToBatch(n *node, x *ir.Value) *ir.Value {
	axes := max(1, x.Rank()-2)
	x = n.Add(ir.Pad{}, x, n.amounts(2), n.zero(0), ints(ir.Iota(1 + axes)[1:]...))
	batch, split, places := n.dim(x, 0), n.dim(x, 0), ints()
	for i, block := range n.known(1, axes) {
		side := n.scaledDim(x, 1+i, ir.Div, block)
		batch, split, places = n.Map(ir.Mul, batch, ints(block)), n.join(0, split, side, ints(block)), n.join(0, places, side)
	}
	channels := n.dim(x, 1+axes)
	return n.reshape(n.transpose(n.reshape(x, split, channels), blockOrder(axes)...), batch, places, channels)
}

func batchToSpace(n *node, x *ir.Value) *ir.Value {
	axes := max(1, x.Rank()-2)
	blocks, batch, sides := n.known(1, axes), n.dim(x, 0), ints()
	for i, block := range blocks {
		batch, sides = n.Map(ir.Div, batch, ints(block)), n.join(0, sides, n.scaledDim(x, 1+i, ir.Mul, block))
	}
	y := n.transpose(n.reshape(x, ints(blocks...), batch, n.dims(x, 1, toEnd)), ir.Inverse(blockOrder(axes))...)
	y = n.reshape(y, batch, sides, n.dim(x, 1+axes))
	crops := n.Cast(n.amounts(2), sides.Type)
	return n.Add(ir.Slice{}, y, n.cut(crops, 0, 0, axes), n.Map(ir.Sub, sides, n.cut(crops, 0, axes, toEnd)),
		ints(ir.Iota(1 + axes)[1:]...))
}
