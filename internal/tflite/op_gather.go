package tflite

import (
	"math"
	"math/bits"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// In TFLite no index of a gather counts from the end.

func gatherND(n *node, x *ir.Value) *ir.Value {
	return n.Add(ops.GatherND{NoWrap: true}, x, n.indices(1))
}

func gather(n *node, x *ir.Value) *ir.Value {
	indices := n.indices(1)
	axis := n.axis(n.options.integer(0, 0), x.Rank())
	batch := n.options.integer(1, 0)
	if batch < 0 {
		batch += indices.Rank()
	}

	if batch == 0 {
		return n.Add(ops.Gather{Axis: axis, NoWrap: true}, x, indices)
	}
	if batch < 0 || batch > min(axis, indices.Rank()) {
		n.failf("cannot gather along axis %d with %d batch axes and indices of shape %v", axis, batch, indices.Shape)
	}
	if n.Err != nil {
		return x
	}

	// ops.GatherND indexes the axis after the batch, so that the axes in between move behind it and then back.
	picked := indices.Rank() - batch
	x = n.swapAxes(x, batch, axis, axis+1)
	y := n.Add(ops.GatherND{BatchDims: batch, NoWrap: true}, x, n.unsqueeze(indices, -1))
	return n.swapAxes(y, batch, batch+picked, axis+picked)
}

// swapAxes exchanges the run of axes from first up to middle with that from middle up to end.
func (n *node) swapAxes(x *ir.Value, first, middle, end int) *ir.Value {
	if first == middle || middle == end || n.Err != nil {
		return x
	}
	axes := ir.Iota(x.Rank())
	return n.transpose(x, slices.Concat(axes[:first], axes[middle:end], axes[first:middle], axes[end:])...)
}

// lookUpPacked returns rows of a table that is block-quantised or has under 8 bits, and leaves the table so. It returns nil
// for any other, and for one that is not whole blocks of whole bytes.
func (n *node) lookUpPacked(rows *ir.Value) *ir.Value {
	t := n.inputTensor(1)
	if t.blocks == nil && subByteBits[t.element] == 0 || !ir.IsFloat(n.outputTensor().typ()) {
		return nil
	}
	table := n.packedMatrix(1)
	if table == nil || table.op.Depth%table.op.BlockSize != 0 || table.op.BlockSize%(8/table.op.Bits) != 0 {
		return nil
	}

	isOutside := n.Map(ir.Not, n.isIndexOf(rows, lower.ScalarLike(rows, float64(t.shape[0]))))
	rows = n.failIfAny(rows, isOutside, "an index is outside the table")
	return n.Add(ops.BlockQuantisedGather{Table: table.op}, append([]*ir.Value{rows}, table.operands...)...)
}

// embeddingLookup takes the rows before it dequantises them, each perhaps with a scale of its own.
func embeddingLookup(n *node) {
	rows := n.indices(0)
	if y := n.lookUpPacked(rows); y != nil {
		n.out(y)
		return
	}

	values := n.raw(1)
	table := *n.inputTensor(1)
	pick := func(x *ir.Value) *ir.Value { return n.Add(ops.Gather{NoWrap: true}, x, rows) }
	if table.blocks != nil {
		n.out(pick(n.in(1)))
		return
	}
	if !table.quantised() || !ir.IsFloat(n.outputTensor().typ()) {
		n.out(pick(values))
		return
	}

	// A table whose first zero point is not 0 cannot be dynamic-range weights, and so means what it says.
	if len(table.zeroPoints) > 0 && table.zeroPoints[0] == 0 {
		values, table = n.asSymmetric(values, table)
	}
	q, err := n.quantisation(&table)
	n.Fail(err)
	if err == nil && len(table.scales) > 1 && q.Axis == 0 {
		n.requireShape("the list of scales", q.scale, n.dim(values, 0))
		q.scale, q.zero = pick(q.scale), pick(q.zero)
	}
	n.outCast(n.Add(ir.Dequantise{Granularity: q.Granularity}, pick(values), q.scale, q.zero))
}

func reverseSequence(n *node, x *ir.Value) *ir.Value {
	lengths := n.indices(1)
	timeAxis, batchAxis := n.options.integer(0, 0), n.options.integer(1, 0)
	n.requireShape("the list of lengths", lengths, n.dim(x, batchAxis))
	return lower.ReverseSequence(n.Builder, x, lengths, timeAxis, batchAxis)
}

// unique returns the distinct elements in the order in which they first appear, and which of them each element is.
func unique(n *node) {
	if found := n.AddAll(ops.Unique{}, n.raw(0)); found != nil {
		n.out(found[0])
		n.outCast(found[2])
	}
}

// bucketise counts the boundaries that are not above each element, by binary search. NaN is above them all.
func bucketise(n *node) {
	x := n.in(0)
	if x.Type != tensor.Float64 {
		x = n.Cast(x, tensor.Float32)
	}
	boundaries := n.options.floats(0)
	if !slices.IsSorted(boundaries) {
		n.failf("its boundaries are not in ascending order")
	}

	count := len(boundaries)
	levels := bits.Len(uint(count))
	boundaries = append(boundaries, slices.Repeat([]float32{float32(math.Inf(1))}, 1<<levels-count)...)
	table := n.Cast(ir.Const(tensor.Of(boundaries, len(boundaries))), x.Type)
	passed := n.Add(ops.Expand{}, ir.Scalar(tensor.Int32, 0), n.shapeOf(x))
	for step := 1 << levels / 2; step > 0; step /= 2 {
		boundary := n.Add(ops.Gather{}, table, n.mapScalars(ir.Add, passed, float64(step-1)))
		passed = n.Map(ir.Where, n.Map(ir.Less, x, boundary), passed, n.mapScalars(ir.Add, passed, float64(step)))
	}
	n.outCast(n.mapScalars(ir.Min, passed, float64(count)))
}
