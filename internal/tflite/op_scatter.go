package tflite

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func scatters() family {
	return family{"Scatters and segments", lowerings{
		"SCATTER_ND": scatterND, "SPARSE_TO_DENSE": sparseToDense, "DYNAMIC_UPDATE_SLICE": eachPart(updateSlice),
		"MATRIX_DIAG": eachPart(matrixDiagonal), "MATRIX_SET_DIAG": eachPart(setDiagonal), "SEGMENT_SUM": segmentSum,
		"UNSORTED_SEGMENT_SUM": unsortedSegments(ir.Add), "UNSORTED_SEGMENT_PROD": unsortedSegments(ir.Mul),
		"UNSORTED_SEGMENT_MAX": unsortedSegments(ir.Max), "UNSORTED_SEGMENT_MIN": unsortedSegments(ir.Min),
	}}
}

// nonNegativeIndices returns input i for ops.Scatter, which would count a negative index from the end.
func (n *node) nonNegativeIndices(i int) *ir.Value {
	indices := n.indices(i)
	return n.failIfAny(indices, n.mapScalars(ir.Less, indices, 0), "a negative index")
}

// scatterND adds the updates to zeros. Like LiteRT's kernel, it works on the stored integers of a quantised tensor.
func scatterND(n *node) {
	updates := n.raw(1)
	zeros := n.Add(ops.Expand{}, lower.ScalarLike(updates, 0), n.intList(2))
	n.out(n.Add(ops.Scatter{ND: true, Reduction: ir.Add}, zeros, n.nonNegativeIndices(0), updates))
}

// sparseToDense takes a list of positions, the shape, one value or one for each position, and the value of the rest.
func sparseToDense(n *node) {
	positions := n.nonNegativeIndices(0)
	if positions.Rank() < 2 {
		positions = n.reshape(positions, ints(-1, 1))
	}
	lower.RequireBroadcast(n.Builder, "the list of values", n.raw(2), n.dim(positions, 0))
	values := n.Add(ops.Expand{}, n.raw(2), n.dim(positions, 0))
	n.out(n.Add(ops.Scatter{ND: true}, n.Add(ops.Expand{}, n.scalar(n.raw(3)), n.intList(1)), positions, values))
}

// updateSlice writes the update into the operand, after moving its start so that it fits. It selects between the two, so
// that the start decides no shape and a new one needs no new plan.
func updateSlice(n *node, part func(i int) *ir.Value) *ir.Value {
	x, update, starts := part(0), part(1), n.intList(2)
	n.requireShape("the list of starts", starts, ints(x.Rank()))
	lower.RequireRank(n.Builder, "the update", update, x.Rank())
	room := n.Map(ir.Sub, n.shapeOf(x), n.shapeOf(update))
	n.requireAtLeast(room, 0, "an update of %v does not fit into %v", n.shapeOf(update), n.shapeOf(x))
	if n.Err != nil || update.Len() == 0 {
		return x
	}

	starts = n.Map(ir.Clamp, starts, ints(0), room)
	if n.loopDepth > 0 && x.Node == nil && x.Const == nil { // the loop can then update what it carries in place
		if rows := n.updatedRows(x, update, starts); rows != nil {
			return n.Add(ops.Scatter{ND: true}, x, rows, update)
		}
	}

	inside := ir.Scalar(tensor.Bool, 1)
	for axis, length := range update.Shape {
		if length != ir.Unknown && length == x.Dim(axis) {
			continue
		}
		size := n.dim(update, axis)
		from := n.Map(ir.Sub, n.arange(n.dim(x, axis)), n.slice(starts, 0, axis, axis+1))
		isCovered := n.isIndexOf(from, size)
		inside = n.Map(ir.And, inside, lower.AlongAxis(n.Builder, isCovered, x, axis))
		if length == ir.Unknown { // and so perhaps 0, which would leave nothing to gather
			update = n.Add(ops.Pad{}, update, ints(0, 1), nil, ints(axis))
		}
		if length != 1 {
			update = n.Add(ops.Gather{Axis: axis}, update, n.Map(ir.Where, isCovered, from, ints(0)))
		}
	}
	return n.Map(ir.Where, inside, update, x)
}

// updatedRows returns the indices with which a scatter writes an update at some starts, or nil unless they are few. They
// leave out the last axes that the update covers, along which it is contiguous.
func (n *node) updatedRows(x, update, starts *ir.Value) *ir.Value {
	const mostRows = 256 // each is a row of a constant
	indexed := update.Rank()
	for indexed > 0 && update.Shape[indexed-1] != ir.Unknown && update.Shape[indexed-1] == x.Dim(indexed-1) {
		indexed--
	}
	grid := update.Shape[:max(indexed, 0)]
	if indexed <= 0 || !grid.Known() || grid.Len() > mostRows {
		return nil
	}

	strides := ir.Dense(grid).Strides
	var offsets []int64
	for row := range grid.Len() {
		for axis, length := range grid {
			offsets = append(offsets, int64(row/max(strides[axis], 1)%length))
		}
	}
	within := ir.Const(tensor.Of(offsets, append(slices.Clone(grid), indexed)...))
	return n.Map(ir.Add, within, n.slice(starts, 0, 0, indexed))
}

// onDiagonal returns a matrix that is true on its diagonal.
func (n *node) onDiagonal(rows, columns *ir.Value) *ir.Value {
	return n.Map(ir.Equal, n.unsqueeze(n.arange(rows), 1), n.arange(columns))
}

func matrixDiagonal(n *node, part func(i int) *ir.Value) *ir.Value {
	x := part(0)
	side := n.dim(x, -1)
	return n.Map(ir.Where, n.onDiagonal(side, side), n.unsqueeze(x, -1), lower.ScalarLike(x, 0))
}

func setDiagonal(n *node, part func(i int) *ir.Value) *ir.Value {
	x, diagonal := part(0), part(1)
	rows, columns := n.dim(x, -2), n.dim(x, -1)
	length := n.Map(ir.Min, rows, columns)
	n.requireShape("the diagonal", diagonal, n.dimRange(x, 0, -2), length)

	byRow := n.Add(ops.Pad{}, diagonal, n.concat(0, ints(0), n.Map(ir.Sub, rows, length)), nil, ints(-1))
	return n.Map(ir.Where, n.onDiagonal(rows, columns), n.unsqueeze(byRow, -1), x)
}

func segmentSum(n *node) {
	ids := n.nonNegativeIndices(1)
	last := n.Add(ops.Reduce{Kind: ops.ReduceMax}, ids)
	n.out(n.reduceSegments(ir.Add, ids, n.mapScalars(ir.Add, n.mapScalars(ir.Max, last, -1), 1)))
}

func unsortedSegments(f ir.Func) func(*node) {
	return func(n *node) {
		ids, count := n.Cast(n.indices(1), tensor.Int64), n.scalar(n.intList(2))
		n.requireAtLeast(count, 0, "there are %d segments, expected at least 0", count)
		ids = n.failIfAny(ids, n.Map(ir.LessEqual, count, ids), "an id is not below the number of segments")
		n.out(n.reduceSegments(f, ids, count))
	}
}

// reduceSegments combines the slices of input 0 that have the same id. Those with a negative one go to a spare segment.
func (n *node) reduceSegments(f ir.Func, ids, count *ir.Value) *ir.Value {
	x := n.in(0)
	n.requireShape("the array of ids", ids, n.dimRange(x, 0, ids.Rank()))
	shape := lower.JoinInts(n.Builder, n.mapScalars(ir.Add, count, 1), n.dimRange(x, ids.Rank(), toEnd))
	start := n.Add(ops.Expand{}, emptySegment(f, x.Type), shape)
	rows := n.unsqueeze(n.mapScalars(ir.Max, ids, -1), -1)
	return n.slice(n.Add(ops.Scatter{ND: true, Reduction: f}, start, rows, x), 0, 0, -1)
}

var greatestFinite = map[tensor.Type]float64{
	tensor.Float16: 0x1.ffcp15, tensor.BFloat16: 0x1.fep127, tensor.Float32: math.MaxFloat32, tensor.Float64: math.MaxFloat64,
}

// emptySegment returns the result for a segment with no elements. The extremes are finite.
func emptySegment(f ir.Func, typ tensor.Type) *ir.Value {
	low, high := ir.IntegerRange(typ)
	if ir.IsFloat(typ) {
		low, high = -greatestFinite[typ], greatestFinite[typ]
	}
	identities := map[ir.Func]float64{ir.Add: 0, ir.Mul: 1, ir.Max: low, ir.Min: high}
	return ir.Scalar(typ, identities[f])
}
