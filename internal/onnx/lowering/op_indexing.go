package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func indexing() family {
	return family{"Indexing and sorting", map[string]operator{
		"Gather":          op(func(n *node) { n.primitive(ops.Gather{Axis: n.integer("axis", 0)}) }, 2, "axis"),
		"GatherElements":  op(func(n *node) { n.primitive(ops.GatherElements{Axis: n.integer("axis", 0)}) }, 2, "axis"),
		"GatherND":        op(gatherND, 2, "batch_dims"),
		"Scatter":         op(scatter(false), 3, "axis"),
		"ScatterElements": op(scatter(false), 3, "axis reduction"),
		"ScatterND":       op(scatter(true), 3, "reduction"),
		"TensorScatter":   op(tensorScatter, 3, "axis mode"),
		"ReverseSequence": op(reverseSequence, 2, "batch_axis time_axis"),
		"Compress":        op(compress, 2, "axis"),
		"NonZero":         direct(ops.NonZero{}, 1),
		"Unique":          op(unique, 1, "axis sorted"),
		"TopK":            op(topK, 2, "axis k largest sorted"),
		"ArgMax":          op(argReduce(false), 1, "axis keepdims select_last_index"),
		"ArgMin":          op(argReduce(true), 1, "axis keepdims select_last_index"),
		"Hardmax":         op(hardmax, 1, "axis"),
	}}
}

func gatherND(n *node) { n.primitive(ops.GatherND{BatchDims: n.integer("batch_dims", 0)}) }

func scatter(nd bool) func(*node) {
	return func(n *node) {
		op := ops.Scatter{ND: nd, Axis: n.integer("axis", 0)}
		op.Reduction = choice(n, "reduction", "none", map[string]ir.Func{
			"none": ir.Cast, "add": ir.Add, "mean": ir.Add, "mul": ir.Mul, "max": ir.Max, "min": ir.Min,
		})
		if n.text("reduction", "") == "mean" {
			n.outLike(n.scatterMean(op))
			return
		}
		n.primitive(op)
	}
}

// scatterMean averages each element with its updates, in a wide type. An integer mean is rounded down.
func (n *node) scatterMean(sum ops.Scatter) *ir.Value {
	x := n.in(0)
	updates := n.in(2)
	wide := tensor.Int64
	switch {
	case x.Type == tensor.Bool || updates.Type != x.Type:
		n.failf("cannot average %v with updates of %v", x.Type, updates.Type)
	case ir.IsFloat(x.Type):
		wide = tensor.Float64
	case x.Type == tensor.Uint64:
		wide = tensor.Uint64
	}
	x, updates = n.Cast(x, wide), n.Cast(updates, wide)
	total := func(part func(*ir.Value) *ir.Value) *ir.Value { return n.Add(sum, part(x), n.in(1), part(updates)) }

	count := total(func(v *ir.Value) *ir.Value { return n.expand(scalarLike(v, 1), n.shape(v)) })
	if wide == tensor.Float64 {
		return n.div(n.Add(sum, x, n.in(1), updates), count)
	}

	// The high and low halves are summed apart, so that neither overflows, and then divided as in long division.
	half := scalarLike(x, 32)
	high := total(func(v *ir.Value) *ir.Value { return n.Map(ir.ShiftRight, v, half) })
	low := total(func(v *ir.Value) *ir.Value { return n.Map(ir.And, v, scalarLike(v, math.MaxUint32)) })
	carry := n.Map(ir.Mod, high, count)
	high = n.div(n.sub(high, carry), count)
	low = n.div(n.add(n.Map(ir.ShiftLeft, carry, half), low), count)
	return n.add(n.Map(ir.ShiftLeft, high, half), low)
}

func tensorScatter(n *node) {
	cache := n.in(0)
	update := n.in(1)
	axis := n.integer("axis", -2)
	capacity, length := n.dim(cache, axis), n.dim(update, axis)
	n.require(capacity, ir.AtLeast, length, "the update has a length of %d, but the cache of %d", length, capacity)
	n.requireShape("the update", update, n.Add(ops.Scatter{}, n.shape(cache), ints(axis), length))

	indices := n.alongAxisOf(n.arange(length), update, axis)
	if starts := n.optional(2); starts != nil {
		n.requireLength("the list of write indices", starts, n.dim(cache, 0))
		indices = n.add(indices, n.alongAxisOf(starts, update, 0))
	}
	if choice(n, "mode", "linear", map[string]bool{"linear": false, "circular": true}) {
		indices = n.Map(ir.Mod, indices, capacity)
	}
	n.out(n.Add(ops.Scatter{Axis: axis}, cache, n.expand(indices, n.shape(update)), update))
}

func reverseSequence(n *node) {
	x, batchAxis := n.in(0), n.integer("batch_axis", 1)
	n.requireLength("the list of lengths", n.in(1), n.dim(x, batchAxis))
	n.out(lower.ReverseSequence(&n.Builder, x, n.in(1), n.integer("time_axis", 0), batchAxis))
}

// axisOrFlat returns the first input, which is flattened unless the node names an axis.
func (n *node) axisOrFlat() (x *ir.Value, axis int) {
	if n.has("axis") {
		return n.in(0), n.integer("axis", 0)
	}
	return n.flatten(n.in(0)), 0
}

func compress(n *node) {
	x, axis := n.axisOrFlat()
	n.out(n.Add(ops.Gather{Axis: axis}, x, n.flatten(n.Add(ops.NonZero{}, n.withRank(n.in(1), 1)))))
}

func unique(n *node) {
	x, axis := n.axisOrFlat()
	n.out(n.AddAll(ops.Unique{Axis: axis, Sorted: n.integer("sorted", 1) != 0}, x)...)
}

func topK(n *node) {
	op := ops.TopK{Axis: n.integer("axis", -1), Smallest: n.integer("largest", 1) == 0}
	n.out(n.AddAll(op, n.in(0), n.attributeOrInput(1, "k"))...)
}

func argReduce(smallest bool) func(*node) {
	return func(n *node) {
		axis := n.integer("axis", 0)
		indices := n.Add(ops.ArgReduce{Axis: axis, Min: smallest, SelectLastIndex: n.flag("select_last_index")},
			n.in(0))
		if n.integer("keepdims", 1) == 0 {
			indices = n.squeeze(indices, axis)
		}
		n.out(indices)
	}
}

func hardmax(n *node) {
	n.alongAxis(func(x *ir.Value, axis int) *ir.Value {
		places := n.Add(ops.ArgReduce{Axis: axis}, x)
		zeros, ones := n.expand(scalarLike(x, 0), n.shape(x)), n.expand(scalarLike(x, 1), n.shape(places))
		return n.Add(ops.Scatter{Axis: axis}, zeros, places, ones)
	})
}
