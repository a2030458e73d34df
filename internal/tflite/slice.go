package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
)

func slicing() family {
	return family{"Slicing and indexing", lowerings{
		"SLICE": moving(slice), "STRIDED_SLICE": moving(stridedSlice), "GATHER": moving(gather),
		"GATHER_ND":  moving(func(n *node, x *ir.Value) *ir.Value { return n.Add(ir.GatherND{}, x, n.stored(1)) }),
		"REVERSE_V2": moving(func(n *node, x *ir.Value) *ir.Value { return n.reverse(x, n.known(1, ir.Unknown)...) }),
		"SPLIT":      split, "SPLIT_V": splitBySizes, "UNPACK": unpack, "EMBEDDING_LOOKUP": lookUp,
	}}
}

func (n *node) reverse(x *ir.Value, axes ...int) *ir.Value {
	each := func(v int) *ir.Value { return ints(slices.Repeat([]int{v}, len(axes))...) }
	return n.Add(ir.Slice{}, x, each(-1), each(-toEnd), ints(axes...), each(-1))
}

// slice takes starts and sizes, of which -1 is all the rest.
func slice(n *node, x *ir.Value) *ir.Value {
	starts, sizes := n.list(1), n.list(2)
	ends := n.Map(ir.Where, n.with(ir.Less, sizes, 0), ints(toEnd), n.Map(ir.Add, starts, sizes))
	return n.Add(ir.Slice{}, x, starts, ends)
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
	if n.options.flag(endsAreOffsets) {
		ends = n.Map(ir.Add, starts, ends)
	}
	marked := func(field, entry int) bool { return uint32(n.options.integer(field, 0))>>entry&1 != 0 }
	axis := 0
	for i, step := range steps {
		start, end := n.cut(starts, 0, i, i+1), n.cut(ends, 0, i, i+1)
		direction := min(max(step, -1), 1)
		if marked(fromStart, i) {
			start = ints(min(direction, 0))
		}
		if marked(untilEnd, i) {
			end = ints(direction * toEnd)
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
			end = n.Map(ir.Where, n.with(ir.Equal, start, -1), ints(toEnd), n.with(ir.Add, start, 1))
			x = n.Add(ir.Squeeze{}, n.Add(ir.Slice{}, x, start, end, ints(axis)), ints(axis))
		case marked(fromStart, i) && marked(untilEnd, i) && step == 1:
			axis++
		default:
			x, axis = n.Add(ir.Slice{}, x, start, end, ints(axis), ints(step)), axis+1
		}
	}
	return x
}

func gather(n *node, x *ir.Value) *ir.Value {
	indices, axis, batch := n.stored(1), n.axis(n.options.integer(0, 0), x.Rank()), n.options.integer(1, 0)
	if batch < 0 {
		batch += indices.Rank()
	}
	if batch == 0 {
		return n.Add(ir.Gather{Axis: axis}, x, indices)
	}
	if batch != axis {
		n.refusef("batch dimensions are supported only just before the axis")
	}
	return n.Add(ir.GatherND{Batch: batch}, x, n.unsqueeze(indices, -1))
}

// lookUp takes the rows before it dequantises them, each perhaps with a scale of its own.
func lookUp(n *node) {
	rows, table := n.stored(0), n.source(1)
	y := n.Add(ir.Gather{}, n.stored(1), rows)
	if table.quantised() && ir.IsFloat(n.target().typ()) {
		q, err := n.quantisation(table)
		if n.Fail(err); err == nil && len(table.scales) > 1 && q.Axis == 0 {
			q.scale, q.zero = n.Add(ir.Gather{}, q.scale, rows), n.Add(ir.Gather{}, q.zero, rows)
		}
		y = n.Add(ir.Dequantise{Grain: q.Grain}, y, q.scale, q.zero)
	}
	n.out(y)
}

// outPieces cuts x along an axis into the outputs.
func (n *node) outPieces(x *ir.Value, axis int, sizes *ir.Value) {
	for _, piece := range lower.Split(n.Builder, x, axis, sizes, len(n.writes)) {
		n.out(piece)
	}
}

func split(n *node) {
	x, axis, count := n.stored(1), n.known(0, 1)[0], ints(len(n.writes))
	n.outPieces(x, axis, n.Add(ir.Expand{}, n.Map(ir.Div, n.dim(x, axis), count), count))
}

// splitBySizes gives the output whose size is -1 what the others leave.
func splitBySizes(n *node) {
	x, sizes, axis := n.stored(0), n.list(1), n.known(2, 1)[0]
	if known, ok := sizes.KnownInts(); !ok || slices.Contains(known, -1) {
		rest := n.Map(ir.Sub, n.dim(x, axis), n.Add(ir.Reduce{Kind: ir.Sum}, n.with(ir.Max, sizes, 0)))
		sizes = n.Map(ir.Where, n.with(ir.Less, sizes, 0), rest, sizes)
	}
	n.outPieces(x, axis, sizes)
}

func unpack(n *node) {
	for i := range n.writes {
		n.out(n.at(n.stored(0), n.options.integer(1, 0), i))
	}
}
