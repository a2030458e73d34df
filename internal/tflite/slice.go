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
		"SLICE": moving(slice), "STRIDED_SLICE": moving(stridedSlice), "GATHER": moving(gather),
		"GATHER_ND":  moving(gatherND),
		"REVERSE_V2": moving(func(n *node, x *ir.Value) *ir.Value { return n.reverse(x, n.known(1, ir.Unknown)...) }),
		"SPLIT":      split, "SPLIT_V": splitBySizes, "UNPACK": unpack, "EMBEDDING_LOOKUP": lookUp,
	}}
}

func (n *node) reverse(x *ir.Value, axes ...int) *ir.Value {
	each := func(v int) *ir.Value { return ints(slices.Repeat([]int{v}, len(axes))...) }
	return n.Add(ops.Slice{}, x, each(-1), each(-toEnd), ints(axes...), each(-1))
}

// slice takes starts and sizes, of which -1 is all the rest.
func slice(n *node, x *ir.Value) *ir.Value {
	starts, sizes, shape := n.list(1), n.list(2), n.shapeOf(x)
	n.requireShape("the list of starts", starts, ints(x.Rank()))
	n.requireShape("the list of sizes", sizes, ints(x.Rank()))

	const message = "cannot take a slice of %v at %v from %v"
	spare := n.Map(ir.Sub, n.Map(ir.Sub, shape, starts), n.with(ir.Max, sizes, 0))
	n.requireAtLeast(starts, 0, message, sizes, starts, shape)
	n.requireAtLeast(sizes, -1, message, sizes, starts, shape)
	n.requireAtLeast(spare, 0, message, sizes, starts, shape)

	ends := n.Map(ir.Where, n.with(ir.Less, sizes, 0), ints(toEnd), n.Map(ir.Add, starts, sizes))
	return n.Add(ops.Slice{}, x, starts, ends)
}

// The fields of a strided slice's options. Each but the last has a bit for each entry of the slice.
const (
	fromStart = iota
	untilEnd
	ellipsis
	newAxis
	shrink
	endsAreOffsets
)

// stridedSlice is NumPy's indexing. It takes one entry at a time, since each is only a view.
func stridedSlice(n *node, x *ir.Value) *ir.Value {
	starts, ends, steps := n.list(1), n.list(2), n.known(3, ir.Unknown)
	if bits.OnesCount32(uint32(n.options.integer(ellipsis, 0))) > 1 {
		n.failf("it has more than one ellipsis")
	}
	marked := func(field, entry int) bool { return uint32(n.options.integer(field, 0))>>entry&1 != 0 }
	axis := 0
	for i, step := range steps {
		start, end := n.cut(starts, 0, i, i+1), n.cut(ends, 0, i, i+1)
		direction := min(max(step, -1), 1)
		if marked(fromStart, i) {
			start = ints(min(direction, 0))
		}
		switch {
		case marked(ellipsis, i):
			axis = x.Rank()
			for later := i + 1; later < len(steps); later++ {
				if !marked(newAxis, later) {
					axis--
				}
			}
		case marked(newAxis, i):
			x, axis = n.unsqueeze(x, axis), axis+1
		case marked(shrink, i):
			x = n.shrink(x, axis, start)
		case marked(fromStart, i) && marked(untilEnd, i) && step == 1:
			axis++
		default:
			if marked(untilEnd, i) {
				end = ints(direction * toEnd)
			} else if n.options.flag(endsAreOffsets) {
				end = n.offsetEnd(n.dim(x, axis), start, end, step)
			}
			if step < 0 && !marked(fromStart, i) {
				// Going backwards from before the first element, ops.Slice starts at it. An end of 0 leaves it out.
				tooEarly := n.with(ir.Less, n.Map(ir.Add, start, n.dim(x, axis)), 0)
				end = n.Map(ir.Where, tooEarly, ints(0), end)
			}
			x, axis = n.Add(ops.Slice{}, x, start, end, ints(axis), ints(step)), axis+1
		}
	}
	return x
}

// fromZero turns a place that may count from the end of an axis into one that counts from its start, and is at least 0.
func (n *node) fromZero(place, length *ir.Value) *ir.Value {
	return n.with(ir.Max, n.Map(ir.Where, n.with(ir.Less, place, 0), n.Map(ir.Add, place, length), place), 0)
}

// offsetEnd returns the end of a slice that is given relative to its first element.
func (n *node) offsetEnd(length, start, offset *ir.Value, step int) *ir.Value {
	first := n.fromZero(start, length)
	if step < 0 {
		first = n.Map(ir.Min, first, n.with(ir.Sub, length, 1))
	}
	end := n.Map(ir.Add, first, offset)
	return n.Map(ir.Where, n.with(ir.Less, end, 0), ints(-toEnd), end)
}

// shrink picks one slice along an axis, and drops the axis. A place before the start picks the first.
func (n *node) shrink(x *ir.Value, axis int, place *ir.Value) *ir.Value {
	length := n.dim(x, axis)
	first := n.fromZero(place, length)
	n.requireAtLeast(n.Map(ir.Sub, length, first), 1, "index %d is outside a dimension of %d", place, length)
	return n.Add(ops.Squeeze{}, lower.Slice(n.Builder, x, axis, first, n.with(ir.Add, first, 1)), ints(axis))
}

// outPieces cuts x along an axis into the outputs.
func (n *node) outPieces(x *ir.Value, axis int, sizes *ir.Value) {
	for _, piece := range lower.Split(n.Builder, x, axis, sizes, len(n.writes)) {
		n.out(piece)
	}
}

func split(n *node) {
	x, axis, count := n.stored(1), n.known(0, 1)[0], ints(len(n.writes))
	n.outPieces(x, axis, n.Add(ops.Expand{}, n.Map(ir.Div, n.dim(x, axis), count), count))
}

// splitBySizes gives the output whose size is -1 what the others leave.
func splitBySizes(n *node) {
	x, sizes, axis := n.stored(0), n.list(1), n.known(2, 1)[0]
	if known, ok := sizes.KnownInts(); !ok || slices.Contains(known, -1) {
		rest := n.Map(ir.Sub, n.dim(x, axis), n.Add(ops.Reduce{Kind: ops.ReduceSum}, n.with(ir.Max, sizes, 0)))
		sizes = n.Map(ir.Where, n.with(ir.Equal, sizes, -1), rest, sizes)
	}
	n.outPieces(x, axis, sizes)
}

func unpack(n *node) {
	x, axis, count := n.stored(0), n.options.integer(1, 0), ints(len(n.writes))
	length := n.dim(x, axis)
	lower.Require(n.Builder, length, ir.Matches, count, "cannot unpack an axis of %d into %d outputs", length, count)
	for i := range n.writes {
		n.out(n.at(x, axis, i))
	}
}
