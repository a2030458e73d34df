package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// These are the operators of StableHLO (https://openxla.org/stablehlo/spec) for which LiteRT has kernels, and two
// built-ins into which converters split its reduce_window. They all work on the stored integers of a quantised tensor.
func stableHLO() family {
	table := lowerings{
		"STABLEHLO_GATHER": gatherWindows, "STABLEHLO_SCATTER": scatterWindows, "STABLEHLO_PAD": padBetween,
		"STABLEHLO_REDUCE_WINDOW": reducePaddedWindows, "REDUCE_WINDOW": reduceWindows, "DILATE": dilate,
		"STABLEHLO_SHIFT_LEFT": elementwise(ir.ShiftLeft),
	}
	for _, name := range []string{
		"STABLEHLO_ADD", "STABLEHLO_AND", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", "STABLEHLO_MULTIPLY",
	} {
		table[name] = func(n *node) { n.out(n.combine(combiners[name], n.raw(0), n.raw(1))) }
	}
	return family{"StableHLO", table}
}

// combiners has the function of each operator that may be the body of a scatter or of a reduction.
var combiners = map[string]ir.Func{
	"STABLEHLO_ADD": ir.Add, "ADD": ir.Add, "STABLEHLO_MULTIPLY": ir.Mul, "MUL": ir.Mul,
	"STABLEHLO_MAXIMUM": ir.Max, "MAXIMUM": ir.Max, "STABLEHLO_MINIMUM": ir.Min, "MINIMUM": ir.Min,
	"STABLEHLO_AND": ir.And, "LOGICAL_AND": ir.And, "STABLEHLO_OR": ir.Or, "LOGICAL_OR": ir.Or,
}

// logical has what stands for a function where the elements are bool.
var logical = map[ir.Func]ir.Func{ir.Add: ir.Or, ir.Max: ir.Or, ir.Or: ir.Or, ir.Mul: ir.And, ir.Min: ir.And, ir.And: ir.And}

func (n *node) combine(f ir.Func, x, y *ir.Value) *ir.Value {
	if x.Type == tensor.Bool {
		f = logical[f]
	}
	return n.Map(f, x, y)
}

const errBody = refusal("its body must be one sum, product, maximum or minimum")

// body returns what the graph that a field names does to two elements of a type: Add, Mul, Max or Min, or Cast if it
// returns the second.
func (n *node) body(field int, typ tensor.Type) ir.Func {
	index := n.options.integer(field, 0)
	if index < 0 || index >= len(n.graphs) {
		n.failf("it uses graph %d of %d", index, len(n.graphs))
		return ir.Add
	}

	g := n.graphs[index]
	if len(g.inputs) == 2 && len(g.operators) == 0 && slices.Equal(g.outputs, g.inputs[1:]) {
		return ir.Cast
	}
	if len(g.inputs) == 2 && len(g.operators) == 1 {
		only := &g.operators[0]
		takesBoth := len(only.inputIndices) == 2 && slices.Contains(only.inputIndices, g.inputs[0]) &&
			slices.Contains(only.inputIndices, g.inputs[1])
		f, isKnown := combiners[only.kind]
		switch {
		case typ == tensor.Bool && logical[f] == ir.Or:
			f = ir.Max
		case typ == tensor.Bool:
			f = ir.Min
		}
		hasActivation := only.options.enum(0) != 0
		if isKnown && takesBoth && !hasActivation && f != ir.And && f != ir.Or {
			return f
		}
	}
	n.Fail(errBody)
	return ir.Add
}

// axesIn returns a list of different axes from the options.
func (n *node) axesIn(field, rank int) []int {
	axes, err := ir.NormaliseAxes(n.options.longIntegers(field), rank)
	n.Fail(err)
	return axes
}

// perAxis returns a list from the options that has a number of entries. One that is left out repeats a default.
func (n *node) perAxis(name string, field, count, otherwise int) *ir.Value {
	given := n.options.longIntegers(field)
	if len(given) == 0 {
		return ints(slices.Repeat([]int{otherwise}, max(count, 0))...)
	}
	if len(given) != count {
		n.failf("it has %d %s, expected %d", len(given), name, count)
	}
	return ir.Ints(given...)
}

// axesWithout returns the axes up to a rank that are not listed.
func axesWithout(rank int, listed []int) []int {
	return slices.DeleteFunc(ir.Iota(max(rank, 0)), func(axis int) bool { return slices.Contains(listed, axis) })
}

// windows says where the windows of a gather or a scatter lie. The operand counts as a table: a row is a position along
// the axes of which a window covers only a part, and holds the other axes whole.
type windows struct {
	order    []int     // of the operand's axes in the table
	table    *ir.Value // [rows, whole axes...]
	rows     *ir.Value // [batch axes..., a window's sides along the other axes...]
	isInside *ir.Value // of each of those
}

// startVectors returns the indices in input 1 with the axis of their vectors, which a field names, last.
func (n *node) startVectors(field int) *ir.Value {
	starts := n.Cast(n.indices(1), tensor.Int64)
	rank, axis := starts.Rank(), n.options.scalar(field, 8, 0)
	if axis == int64(rank) {
		return n.unsqueeze(starts, -1)
	}
	vector, err := ir.NormaliseAxis(axis, rank)
	n.Fail(err)
	return n.swapAxes(starts, vector, vector+1, rank)
}

// locateWindows places windows with the given sides. Each vector of starts has a number for each of the listed axes.
func (n *node) locateWindows(x, starts, sides *ir.Value, axes []int) windows {
	n.requireShape("the array of indices", starts, n.dimRange(starts, 0, -1), ints(len(axes)))
	n.requireAtLeast(sides, 0, "a window has sides of %v, expected none below 0", sides)
	n.requireAtLeast(n.Map(ir.Sub, n.shapeOf(x), sides), 0, "a window of %v does not fit into %v", sides, n.shapeOf(x))
	known, _ := sides.Ints()
	if n.Err != nil {
		return windows{table: x, rows: x, isInside: x}
	}

	partial := slices.Clone(axes)
	for _, axis := range axesWithout(x.Rank(), axes) {
		if known[axis] != int64(x.Dim(axis)) {
			partial = append(partial, axis)
		}
	}
	w := windows{order: slices.Concat(partial, axesWithout(x.Rank(), partial)), isInside: ir.Scalar(tensor.Bool, 1)}
	w.rows = n.Add(ops.Expand{}, ir.Scalar(tensor.Int64, 0), n.dimRange(starts, 0, -1))
	count := ints(1)
	for i, axis := range partial {
		length := n.dim(x, axis)
		at := n.arange(n.slice(sides, 0, axis, axis+1))
		starts = n.unsqueeze(starts, -2)
		if i < len(axes) {
			at = n.Map(ir.Add, n.sliceAt(starts, -1, i), at)
		}
		w.rows = n.Map(ir.MulAdd, n.unsqueeze(w.rows, -1), length, at)
		w.isInside = n.Map(ir.And, n.unsqueeze(w.isInside, -1), n.isIndexOf(at, length))
		count = n.Map(ir.Mul, count, length)
	}

	ordered := n.transpose(x, w.order...)
	w.table = n.reshape(ordered, count, n.dimRange(ordered, len(partial), toEnd))
	return w
}

// reorderLast permutes the last axes of x.
func (n *node) reorderLast(x *ir.Value, order []int) *ir.Value {
	whole := ir.Iota(max(x.Rank()-len(order), 0))
	first := len(whole)
	for _, axis := range order {
		whole = append(whole, first+axis)
	}
	return n.transpose(x, whole...)
}

// gatherWindows moves each start so that its window fits.
func gatherWindows(n *node) {
	const offsetAxesField, collapsedField, startAxesField, vectorAxisField, sidesField = 0, 1, 2, 3, 4
	x, starts := n.raw(0), n.startVectors(vectorAxisField)
	sides := n.perAxis("sizes", sidesField, x.Rank(), 1)
	axes := n.axesIn(startAxesField, x.Rank())
	room := n.Add(ops.Gather{}, n.Map(ir.Sub, n.shapeOf(x), sides), ints(axes...))
	n.requireShape("the array of indices", starts, n.dimRange(starts, 0, -1), ints(len(axes)))
	w := n.locateWindows(x, n.Map(ir.Clamp, starts, ints(0), room), sides, axes)
	y := n.reorderLast(n.Add(ops.Gather{}, w.table, w.rows), ir.InversePermutation(w.order))

	collapsed := n.axesIn(collapsedField, x.Rank())
	for i := range collapsed {
		collapsed[i] -= x.Rank()
	}
	if len(collapsed) > 0 {
		y = n.Add(ops.Squeeze{}, y, ints(collapsed...))
	}
	offsetAxes := n.axesIn(offsetAxesField, y.Rank())
	if want := x.Rank() - len(collapsed); len(offsetAxes) != want {
		n.failf("it has %d offset axes, expected %d", len(offsetAxes), want)
	}
	n.out(n.transpose(y, ir.InversePermutation(append(axesWithout(y.Rank(), offsetAxes), offsetAxes...))...))
}

// scatterWindows drops each element of the updates that would lie outside the operand, by way of a spare row.
func scatterWindows(n *node) {
	const windowAxesField, insertedField, startAxesField, vectorAxisField, bodyField = 1, 2, 3, 4, 6
	if len(n.inputIndices) > 3 {
		n.refusef("several operands are not supported")
	}
	x, starts, updates := n.raw(0), n.startVectors(vectorAxisField), n.raw(2)
	windowAxes := n.axesIn(windowAxesField, updates.Rank())
	updates = n.transpose(updates, append(axesWithout(updates.Rank(), windowAxes), windowAxes...)...)
	inserted := n.axesIn(insertedField, x.Rank())
	for i := range inserted {
		inserted[i] -= x.Rank()
	}
	updates = n.Add(ops.Unsqueeze{}, updates, ints(inserted...))
	lower.RequireRank(n.Builder, "the array of updates", updates, starts.Rank()-1+x.Rank())

	w := n.locateWindows(x, starts, n.dimRange(updates, starts.Rank()-1, toEnd), n.axesIn(startAxesField, x.Rank()))
	rows := n.unsqueeze(n.Map(ir.Where, w.isInside, w.rows, ir.Scalar(tensor.Int64, -1)), -1)
	table := n.Add(ops.Pad{}, w.table, ints(0, 1), nil, ints(0))
	table = n.Add(ops.Scatter{ND: true, Reduction: n.body(bodyField, x.Type)}, table, rows, n.reorderLast(updates, w.order))
	y := n.reshape(n.slice(table, 0, 0, -1), n.shapeOf(n.transpose(x, w.order...)))
	n.out(n.transpose(y, ir.InversePermutation(w.order)...))
}

// dilated spaces the elements of x out by a factor for each axis, and fills the gaps.
func (n *node) dilated(x, factors, fill *ir.Value) *ir.Value {
	n.requireShape("the list of dilations", factors, ints(x.Rank()))
	n.requireAtLeast(factors, 1, "the dilations are %v, expected none below 1", factors)
	for axis := range x.Rank() {
		factor := n.slice(factors, 0, axis, axis+1)
		gap := n.mapScalars(ir.Sub, factor, 1)
		if isZero(gap) {
			continue
		}
		length := n.Map(ir.Mul, n.dim(x, axis), factor)
		spaced := n.Add(ops.Pad{}, n.unsqueeze(x, axis+1), n.concat(0, ints(0), gap), fill, ints(axis+1))
		spaced = n.reshape(spaced, n.dimRange(x, 0, axis), length, n.dimRange(x, axis+1, toEnd))
		x = lower.Slice(n.Builder, spaced, axis, ints(0), n.Map(ir.Sub, length, gap))
	}
	return x
}

func dilate(n *node) { n.out(n.dilated(n.raw(0), n.intList(1), n.raw(2))) }

// padBetween pads between the elements too. A negative amount at an edge crops.
func padBetween(n *node) {
	x, fill := n.raw(0), n.raw(1)
	before, after := n.perAxis("amounts", 0, x.Rank(), 0), n.perAxis("amounts", 1, x.Rank(), 0)
	x = n.dilated(x, n.mapScalars(ir.Add, n.perAxis("amounts", 2, x.Rank(), 0), 1), fill)
	n.out(n.Add(ops.Pad{}, x, n.concat(0, before, after), fill))
}

// windowReductions has the reduction that repeats each function.
var windowReductions = map[ir.Func]ops.Reduction{
	ir.Add: ops.ReduceSum, ir.Mul: ops.ReduceProd, ir.Max: ops.ReduceMax, ir.Min: ops.ReduceMin,
}

// reducedWindows combines input 1 with the elements of each window of x. A box is separable, so it takes one axis at a time.
func (n *node) reducedWindows(f ir.Func, x, sides, strides, dilations *ir.Value) *ir.Value {
	for _, list := range []*ir.Value{sides, strides, dilations} {
		n.requireShape("a list of sides, strides or dilations", list, ints(x.Rank()))
		n.requireAtLeast(list, 1, "the sides, strides or dilations are %v, expected none below 1", list)
	}
	if f == ir.Cast {
		n.Fail(errBody)
	}

	for axis := range x.Rank() {
		at := func(list *ir.Value) *ir.Value { return n.slice(list, 0, axis, axis+1) }
		side, stride, dilation := at(sides), at(strides), at(dilations)
		reach := n.Map(ir.Mul, n.mapScalars(ir.Sub, side, 1), dilation)
		if isZero(reach) && isZero(n.mapScalars(ir.Sub, stride, 1)) {
			continue
		}
		firsts := n.Add(ops.Range{}, ints(0), n.Map(ir.Sub, n.dim(x, axis), reach), stride)
		taps := n.Map(ir.Add, n.unsqueeze(firsts, 1), n.Map(ir.Mul, n.arange(side), dilation))
		x = n.Add(ops.Reduce{Kind: windowReductions[f]}, n.Add(ops.Gather{Axis: axis}, x, taps), ints(axis+1))
	}
	return n.combine(f, x, n.scalar(n.raw(1)))
}

func reduceWindows(n *node) {
	// These are the schema's ADD, MUL, MINIMUM, MAXIMUM, ALL and ANY.
	functions := map[int]ir.Func{1: ir.Add, 2: ir.Mul, 3: ir.Min, 4: ir.Max, 5: ir.Min, 6: ir.Max}
	code := n.options.integer(0, 0)
	f, isKnown := functions[code]
	if !isKnown {
		n.refusef("the function %d is not supported", code)
	}
	n.out(n.reducedWindows(f, n.raw(0), n.intList(2), n.intList(3), n.intList(4)))
}

// reducePaddedWindows first dilates and pads its input with the initial value.
func reducePaddedWindows(n *node) {
	const sidesField, stridesField, inputDilationsField, dilationsField, padsField, bodyField = 0, 1, 2, 3, 4, 5
	if len(n.inputIndices) > 2 {
		n.refusef("several operands are not supported")
	}
	x, initial := n.raw(0), n.raw(1)
	rank := x.Rank()
	pads := n.transpose(n.reshape(n.perAxis("pads", padsField, 2*rank, 0), ints(rank, 2)), 1, 0)
	x = n.dilated(x, n.perAxis("dilations", inputDilationsField, rank, 1), initial)
	x = n.Add(ops.Pad{}, x, lower.JoinInts(n.Builder, pads), initial)

	n.out(n.reducedWindows(n.body(bodyField, x.Type), x, n.perAxis("sides", sidesField, rank, 1),
		n.perAxis("strides", stridesField, rank, 1), n.perAxis("dilations", dilationsField, rank, 1)))
}
