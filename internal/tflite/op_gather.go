package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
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

// embeddingLookup takes the rows before it dequantises them, each perhaps with a scale of its own.
func embeddingLookup(n *node) {
	rows := n.raw(0)
	values := n.raw(1)
	table := *n.inputTensor(1)
	pick := func(x *ir.Value) *ir.Value { return n.Add(ops.Gather{NoWrap: true}, x, rows) }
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
