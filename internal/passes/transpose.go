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
		if perm, transposed := transposeOperands(r, in); perm != nil {
			return r.add(ops.Transpose{Perm: perm}, r.addAround(op, transposed))
		}
		return nil
	case ops.Concat:
		if perm, transposed := transposeOperands(r, in); perm != nil {
			return r.add(ops.Transpose{Perm: perm}, r.addAround(ops.Concat{Axis: sourceAxis(perm, op.Axis)},
				transposed))
		}
		return nil
	}

	t, source, ok := producer[ops.Transpose](input(in, 0))
	if !ok || t.Perm == nil || source[0].Unranked {
		return nil
	}
	perm, x := t.Perm, source[0]
	var inner *ir.Value
	switch op := op.(type) {
	case ops.Softmax:
		inner = r.add(ops.Softmax{Axis: sourceAxis(perm, op.Axis), Log: op.Log}, x)
	case ops.Gather:
		if in[1].Rank() == 1 {
			inner = r.add(ops.Gather{Axis: sourceAxis(perm, op.Axis), NoWrap: op.NoWrap}, x, in[1])
		}
	case ops.Slice:
		if axes, ok := axesOrDefault(input(in, 3), in[1].Len()); ok {
			inner = r.add(op, x, in[1], in[2], ir.Ints(sourceAxes(perm, axes)...), input(in, 4))
		}
	case ops.Pad:
		if axes, ok := axesOrDefault(input(in, 3), len(perm)); ok && in[1].Const != nil {
			inner = r.add(op, x, in[1], input(in, 2), ir.Ints(sourceAxes(perm, axes)...))
		}
	case ops.Resize:
		if r.makesOutput && enlargesMuch(op, in) { // as a segmenter's last layer does, which is cheaper to transpose before
			return nil
		}
		if op.Axes == nil {
			op.Axes = ir.Iota(len(perm))
		}
		op.Axes = sourceAxes(perm, op.Axes)
		inner = r.add(op, append([]*ir.Value{x}, in[1:]...)...)
	case ops.Reduce:
		if axes, ok, _ := op.Axes(infos(in)); ok && len(axes) > 0 {
			axes = sourceAxes(perm, axes)
			inner = r.add(op, x, ir.Ints(axes...))
			if !op.KeepDims {
				perm = removeAxes(perm, axes)
			}
		}
	}
	if inner == nil {
		return nil
	}
	return r.add(ops.Transpose{Perm: perm}, inner)
}

// enlargesMuch reports whether a resize is known to make at least 16 times the elements.
func enlargesMuch(op ops.Resize, in []*ir.Value) bool {
	out, _ := op.Infer(infos(in))
	return out[0].Len() != ir.Unknown && in[0].Len() != ir.Unknown && out[0].Len()/16 >= in[0].Len()
}

// addAround adds a node whose operands have just been transposed. A transpose that this left among them stays there, or
// it would be sunk the other way for ever.
func (r *rewriter) addAround(op ir.Op, transposed []*ir.Value) *ir.Value {
	isTransposed := func(v *ir.Value) bool {
		_, _, ok := producer[ops.Transpose](v)
		return ok
	}
	if slices.ContainsFunc(transposed, isTransposed) {
		return r.emit(op, transposed...)
	}
	return r.add(op, transposed...)
}

// transposeOperands finds a transpose among the operands of a node, and returns its permutation and every operand in
// the layout from before it. Another operand may need a real transpose for that, which only pays on the way to the next
// convolution.
func transposeOperands(r *rewriter, in []*ir.Value) (perm []int, transposed []*ir.Value) {
	for _, v := range in {
		if t, _, ok := producer[ops.Transpose](v); ok && len(t.Perm) > len(perm) {
			perm = t.Perm
		}
	}
	spatial := len(perm) > 3 && slices.Equal(perm, ops.ChannelsFirst(len(perm)).Perm)
	blocksSinking := func(v *ir.Value) bool {
		t, _, _ := producer[ops.Transpose](v)
		free := v.Const != nil || slices.Equal(t.Perm, perm) || isVector(v.Shape)
		return v.Unranked || v.Rank() > len(perm) || !free && !spatial
	}
	if perm == nil || slices.ContainsFunc(in, blocksSinking) {
		return nil, nil
	}

	for _, v := range in {
		if v.Len() != 1 || v.Rank() == len(perm) {
			if missing := len(perm) - v.Rank(); missing > 0 {
				v = r.add(ops.Unsqueeze{}, v, ir.Ints(ir.Iota(missing)...))
			}
			v = r.add(ops.Transpose{Perm: ir.InversePermutation(perm)}, v)
		}
		transposed = append(transposed, v)
	}
	return perm, transposed
}

// isVector reports whether at most one dimension can be more than 1, so that transposing moves nothing.
func isVector(shape ir.Shape) bool {
	return len(slices.DeleteFunc(slices.Clone(shape), func(d int) bool { return d == 1 })) <= 1
}

// sourceAxis returns the axis before a transpose that becomes the given one, which a rule has accepted.
func sourceAxis(perm []int, axis int) int { return perm[(axis+len(perm))%len(perm)] }

func sourceAxes(perm, axes []int) []int {
	out := make([]int, len(axes))
	for i, axis := range axes {
		out[i] = sourceAxis(perm, axis)
	}
	return out
}

// axesOrDefault returns the axes in an optional input, or the first n when it is left out.
func axesOrDefault(v *ir.Value, n int) ([]int, bool) {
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

// removeAxes returns the transpose that is left when some axes of its input are removed.
func removeAxes(perm, removed []int) []int {
	kept := slices.DeleteFunc(slices.Clone(perm), func(axis int) bool { return slices.Contains(removed, axis) })
	sorted := slices.Sorted(slices.Values(kept))
	for i, axis := range kept {
		kept[i] = slices.Index(sorted, axis)
	}
	return kept
}
