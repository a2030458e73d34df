package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// sinkTranspose moves a transpose from before a node to after it. The one that follows a convolution thus travels down
// the graph until it meets, and cancels, the one before the next.
func sinkTranspose(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value {
	switch op := op.(type) {
	case ir.Map:
		if order, turned := turnAll(r, in); order != nil {
			return r.add(ops.Transpose{Perm: order}, r.addAround(op, turned))
		}
		return nil
	case ops.Concat:
		if order, turned := turnAll(r, in); order != nil {
			return r.add(ops.Transpose{Perm: order}, r.addAround(ops.Concat{Axis: moved(order, op.Axis)}, turned))
		}
		return nil
	}

	t, source, ok := producer[ops.Transpose](input(in, 0))
	if !ok || t.Perm == nil || source[0].Unranked {
		return nil
	}
	order, x := t.Perm, source[0]
	var inner *ir.Value
	switch op := op.(type) {
	case ops.Softmax:
		inner = r.add(ops.Softmax{Axis: moved(order, op.Axis), Log: op.Log}, x)
	case ops.Gather:
		if in[1].Rank() == 1 {
			inner = r.add(ops.Gather{Axis: moved(order, op.Axis), NoWrap: op.NoWrap}, x, in[1])
		}
	case ops.Slice:
		if axes, ok := listed(input(in, 3), in[1].Len()); ok {
			inner = r.add(op, x, in[1], in[2], ir.Ints(movedAll(order, axes)...), input(in, 4))
		}
	case ops.Pad:
		if axes, ok := listed(input(in, 3), len(order)); ok && in[1].Const != nil {
			inner = r.add(op, x, in[1], input(in, 2), ir.Ints(movedAll(order, axes)...))
		}
	case ops.Resize:
		if op.Axes == nil {
			op.Axes = ir.Iota(len(order))
		}
		op.Axes = movedAll(order, op.Axes)
		inner = r.add(op, append([]*ir.Value{x}, in[1:]...)...)
	case ops.Reduce:
		if axes, ok, _ := op.Axes(infos(in)); ok && len(axes) > 0 {
			axes = movedAll(order, axes)
			inner = r.add(op, x, ir.Ints(axes...))
			if !op.KeepDims {
				order = without(order, axes)
			}
		}
	}
	if inner == nil {
		return nil
	}
	return r.add(ops.Transpose{Perm: order}, inner)
}

// addAround adds a node whose operands have just been transposed. A transpose that this left among them stays there, or
// it would be sunk the other way for ever.
func (r *rewriter) addAround(op ir.Op, turned []*ir.Value) *ir.Value {
	isTransposed := func(v *ir.Value) bool {
		_, _, ok := producer[ops.Transpose](v)
		return ok
	}
	if slices.ContainsFunc(turned, isTransposed) {
		return r.emit(op, turned...)
	}
	return r.add(op, turned...)
}

// turnAll finds a transpose among the operands of a node, and returns its permutation and every operand in the layout
// from before it. Another operand may need a real transpose for that, which only pays on the way to the next
// convolution.
func turnAll(r *rewriter, in []*ir.Value) (order []int, turned []*ir.Value) {
	for _, v := range in {
		if t, _, ok := producer[ops.Transpose](v); ok && len(t.Perm) > len(order) {
			order = t.Perm
		}
	}
	spatial := len(order) > 3 && slices.Equal(order, ops.ChannelsFirst(len(order)).Perm)
	blocksSinking := func(v *ir.Value) bool {
		t, _, _ := producer[ops.Transpose](v)
		free := v.Const != nil || slices.Equal(t.Perm, order) || isLine(v.Shape)
		return v.Unranked || v.Rank() > len(order) || !free && !spatial
	}
	if order == nil || slices.ContainsFunc(in, blocksSinking) {
		return nil, nil
	}

	for _, v := range in {
		if v.Len() != 1 || v.Rank() == len(order) {
			if missing := len(order) - v.Rank(); missing > 0 {
				v = r.add(ops.Unsqueeze{}, v, ir.Ints(ir.Iota(missing)...))
			}
			v = r.add(ops.Transpose{Perm: ir.InversePermutation(order)}, v)
		}
		turned = append(turned, v)
	}
	return order, turned
}

// isLine reports whether at most one dimension can be more than 1, so that transposing moves nothing.
func isLine(shape ir.Shape) bool {
	return len(slices.DeleteFunc(slices.Clone(shape), func(d int) bool { return d == 1 })) <= 1
}

// moved returns the axis before a transpose that becomes the given one, which a rule has accepted.
func moved(order []int, axis int) int { return order[(axis+len(order))%len(order)] }

func movedAll(order, axes []int) []int {
	out := make([]int, len(axes))
	for i, axis := range axes {
		out[i] = moved(order, axis)
	}
	return out
}

// listed returns the axes in an optional input, or the first n when it is left out.
func listed(v *ir.Value, n int) ([]int, bool) {
	if v == nil {
		return ir.Iota(max(n, 0)), n != ir.Unknown
	}
	ints, ok := v.KnownInts()
	axes := make([]int, len(ints))
	for i, axis := range ints {
		axes[i] = int(axis)
	}
	return axes, ok
}

// without returns the transpose that is left when some axes of its input are removed.
func without(order, removed []int) []int {
	kept := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return slices.Contains(removed, axis) })
	sorted := slices.Sorted(slices.Values(kept))
	for i, axis := range kept {
		kept[i] = slices.Index(sorted, axis)
	}
	return kept
}
