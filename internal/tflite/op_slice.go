package tflite

import (
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

func slicing() family {
	return family{"Slicing and indexing", lowerings{
		"SLICE": dataMovement(slice), "STRIDED_SLICE": dataMovement(stridedSlice), "GATHER": dataMovement(gather),
		"GATHER_ND":  dataMovement(gatherND),
		"REVERSE_V2": dataMovement(reverseAxes), "REVERSE_SEQUENCE": dataMovement(reverseSequence),
		"UNIQUE": unique, "BUCKETIZE": bucketise,
		"SPLIT": split, "SPLIT_V": splitBySizes, "UNPACK": unpack, "EMBEDDING_LOOKUP": embeddingLookup,
	}}
}

func (n *node) reverse(x, axes *ir.Value) *ir.Value {
	each := func(v int) *ir.Value { return n.Add(ops.Expand{}, ints(v), n.shapeOf(axes)) }
	return n.Add(ops.Slice{}, x, each(-1), each(-toEnd), axes, each(-1))
}

func reverseAxes(n *node, x *ir.Value) *ir.Value { return n.reverse(x, n.intList(1)) }

// slice takes starts and sizes, of which -1 is all the rest.
func slice(n *node, x *ir.Value) *ir.Value {
	starts := n.intList(1)
	sizes := n.intList(2)
	shape := n.shapeOf(x)
	n.requireShape("the list of starts", starts, ints(x.Rank()))
	n.requireShape("the list of sizes", sizes, ints(x.Rank()))

	const message = "cannot take a slice of %v at %v from %v"
	remaining := n.Map(ir.Sub, n.Map(ir.Sub, shape, starts), n.mapScalars(ir.Max, sizes, 0))
	n.requireAtLeast(starts, 0, message, sizes, starts, shape)
	n.requireAtLeast(sizes, -1, message, sizes, starts, shape)
	n.requireAtLeast(remaining, 0, message, sizes, starts, shape)

	ends := n.Map(ir.Where, n.mapScalars(ir.Less, sizes, 0), ints(toEnd), n.Map(ir.Add, starts, sizes))
	if axis, from, to := n.headOrTail(starts, ends); from != nil {
		return lower.Slice(n.Builder, x, axis, from, to)
	}
	return n.Add(ops.Slice{}, x, starts, ends)
}

// headOrTail returns the axis and the bounds of a SLICE that is known to keep all of every other axis, and one end of that
// one, though only a run knows how much. Otherwise the bounds are nil.
func (n *node) headOrTail(starts, ends *ir.Value) (axis int, from, to *ir.Value) {
	knownStarts, _ := n.indices(1).Ints()
	knownSizes, _ := n.indices(2).Ints()
	if n.Err != nil || ends.Const != nil || len(knownStarts) != len(knownSizes) {
		return 0, nil, nil
	}

	for i, start := range knownStarts {
		switch isHead, isTail := start == 0, knownSizes[i] == -1; {
		case isHead && isTail:
		case from != nil || !isHead && !isTail:
			return 0, nil, nil
		case isHead:
			axis, from, to = i, ints(0), n.slice(ends, 0, i, i+1)
		default:
			axis, from, to = i, n.slice(starts, 0, i, i+1), ints(toEnd)
		}
	}
	return axis, from, to
}

// The fields of a strided slice's options. Each but the last has a bit for each entry of the slice.
const (
	beginMask = iota
	endMask
	ellipsisMask
	newAxisMask
	shrinkAxisMask
	endsAreOffsets
)

// stridedSlice is NumPy's indexing. It takes one entry at a time, since each is only a view.
func stridedSlice(n *node, x *ir.Value) *ir.Value {
	starts := n.intList(1)
	ends := n.intList(2)
	steps := n.intList(3)
	entries := steps.Len()
	if entries == ir.Unknown || entries > 2*ir.MaxRank {
		n.refusef("the list of steps is %v; it must have a fixed length of at most %d", steps.Info, 2*ir.MaxRank)
		return x
	}
	if bits.OnesCount32(uint32(n.options.integer(ellipsisMask, 0))) > 1 {
		n.failf("it has more than one ellipsis")
	}

	marked := func(field, entry int) bool { return uint32(n.options.integer(field, 0))>>entry&1 != 0 }
	axis := 0
	for i := range entries {
		start, end, step := n.slice(starts, 0, i, i+1), n.slice(ends, 0, i, i+1), n.slice(steps, 0, i, i+1)
		backwards := n.mapScalars(ir.Less, step, 0)
		if marked(beginMask, i) {
			start = n.choose(backwards, ints(-1), ints(0))
		}
		switch {
		case marked(ellipsisMask, i):
			axis = x.Rank()
			for later := i + 1; later < entries; later++ {
				if !marked(newAxisMask, later) {
					axis--
				}
			}
		case marked(newAxisMask, i):
			x = n.unsqueeze(x, axis)
			axis = axis + 1
		case marked(shrinkAxisMask, i):
			x = n.shrinkAxis(x, axis, start)
		case marked(beginMask, i) && marked(endMask, i) && isZero(n.mapScalars(ir.Sub, step, 1)):
			axis++
		default:
			if marked(endMask, i) {
				end = n.choose(backwards, ints(-toEnd), ints(toEnd))
			} else if n.options.flag(endsAreOffsets) {
				end = n.offsetEnd(n.dim(x, axis), start, end, backwards)
			}
			if !marked(beginMask, i) {
				// Going backwards from before the first element, ops.Slice starts at it. An end of 0 leaves it out.
				tooEarly := n.mapScalars(ir.Less, n.Map(ir.Add, start, n.dim(x, axis)), 0)
				end = n.choose(backwards, n.Map(ir.Where, tooEarly, ints(0), end), end)
			}
			x = n.Add(ops.Slice{}, x, start, end, ints(axis), step)
			axis = axis + 1
		}
	}
	return x
}

// fromZero turns an index that may count from the end of an axis into one that counts from its start, and is at least
// 0.
func (n *node) fromZero(index, length *ir.Value) *ir.Value {
	return n.mapScalars(ir.Max, n.Map(ir.Where, n.mapScalars(ir.Less, index, 0), n.Map(ir.Add, index, length), index),
		0)
}

// offsetEnd returns the end of a slice that is given relative to its first element.
func (n *node) offsetEnd(length, start, offset, backwards *ir.Value) *ir.Value {
	first := n.fromZero(start, length)
	first = n.choose(backwards, n.Map(ir.Min, first, n.mapScalars(ir.Sub, length, 1)), first)
	end := n.Map(ir.Add, first, offset)
	return n.Map(ir.Where, n.mapScalars(ir.Less, end, 0), ints(-toEnd), end)
}

// shrinkAxis picks one slice along an axis, and drops the axis. An index before the start picks the first.
func (n *node) shrinkAxis(x *ir.Value, axis int, index *ir.Value) *ir.Value {
	length := n.dim(x, axis)
	first := n.fromZero(index, length)
	if n.loopDepth > 0 && index.Const == nil { // a slice would need a plan for each turn
		return n.Add(ops.Gather{Axis: axis}, x, n.scalar(first))
	}
	n.requireAtLeast(n.Map(ir.Sub, length, first), 1, "index %d is outside a dimension of %d", index, length)
	return n.Add(ops.Squeeze{}, lower.Slice(n.Builder, x, axis, first, n.mapScalars(ir.Add, first, 1)), ints(axis))
}

// outPieces cuts input i into the outputs, along the axis in another. The function gives their sizes from its length.
func (n *node) outPieces(i, axisInput int, sizes func(length *ir.Value) *ir.Value) {
	axis, swap := n.fixedAxis(n.raw(i), axisInput)
	x := swap(n.raw(i))
	for _, piece := range lower.Split(n.Builder, x, axis, sizes(n.dim(x, axis)), len(n.outputIndices)) {
		n.out(swap(piece))
	}
}

func split(n *node) {
	count := ints(len(n.outputIndices))
	n.outPieces(1, 0, func(length *ir.Value) *ir.Value { return n.Add(ops.Expand{}, n.Map(ir.Div, length, count), count) })
}

// splitBySizes gives the output whose size is -1 what the others leave.
func splitBySizes(n *node) {
	n.outPieces(0, 2, func(length *ir.Value) *ir.Value {
		sizes := n.intList(1)
		if known, ok := sizes.KnownInts(); ok && !slices.Contains(known, -1) {
			return sizes
		}
		rest := n.Map(ir.Sub, length, n.Add(ops.Reduce{Kind: ops.ReduceSum}, n.mapScalars(ir.Max, sizes, 0)))
		return n.Map(ir.Where, n.mapScalars(ir.Equal, sizes, -1), rest, sizes)
	})
}

func unpack(n *node) {
	x := n.raw(0)
	axis := n.options.integer(1, 0)
	count := ints(len(n.outputIndices))
	length := n.dim(x, axis)
	lower.Require(n.Builder, length, ir.Matches, count, "cannot unpack an axis of %d into %d outputs", length, count)
	for i := range n.outputIndices {
		n.out(n.sliceAt(x, axis, i))
	}
}
