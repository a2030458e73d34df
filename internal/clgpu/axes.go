package clgpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// kernelRank is the number of axes that kernels index.
const kernelRank = 4

// inQuads reports whether every fourth element along the last axis starts four that are aligned and contiguous.
func inQuads(v ir.View) bool { return inRuns(v, 4) }

// inRuns is inQuads for any number of elements.
func inRuns(v ir.View, n int) bool {
	last := len(v.Shape) - 1
	for axis, stride := range v.Strides[:last] {
		if stride%n != 0 && v.Shape[axis] > 1 {
			return false
		}
	}
	return v.Shape[last]%n == 0 && v.Strides[last] == 1 && v.Offset%n == 0
}

// each returns the operands seen through a change of view.
func each(operands []backend.Operand, change func(ir.View) ir.View) []backend.Operand {
	changed := make([]backend.Operand, len(operands))
	for i, o := range operands {
		changed[i] = o.With(change(o.View))
	}
	return changed
}

// coalesce merges as many of the operands' first axes as it can. All but the last kept axes have one shape.
func coalesce(operands []backend.Operand, kept int) []backend.Operand {
	n, views := len(operands[0].Shape)-kept, make([]ir.View, len(operands))
	for i, o := range operands {
		views[i] = ir.View{Shape: o.Shape[:n], Strides: o.Strides[:n]}
	}
	merged := make([]backend.Operand, len(operands))
	for i, v := range ir.Coalesce(views...) {
		o := operands[i]
		merged[i] = o.With(ir.View{
			Shape: slices.Concat(v.Shape, o.Shape[n:]), Strides: slices.Concat(v.Strides, o.Strides[n:]),
			Offset: o.Offset,
		})
	}
	return merged
}

// flatten merges the axes from first up to end into one, if a single stride walks them.
func flatten(v ir.View, first, end int) (ir.View, bool) {
	stride, ok := v.MergedStride(first, end)
	return ir.View{
		Shape:   slices.Concat(v.Shape[:first], ir.Shape{v.Shape[first:end].Len()}, v.Shape[end:]),
		Strides: slices.Concat(v.Strides[:first], []int{stride}, v.Strides[end:]),
		Offset:  v.Offset,
	}, ok
}

// flattenAll is flatten for several operands, and fails if it does for any.
func flattenAll(operands []backend.Operand, first, end int) (flat []backend.Operand, all bool) {
	all = true
	return each(operands, func(v ir.View) ir.View {
		v, ok := flatten(v, first, end)
		all = all && ok
		return v
	}), all
}

// withRank adds leading dimensions of 1.
func withRank(v ir.View, rank int) ir.View {
	return v.Broadcast(slices.Concat(slices.Repeat(ir.Shape{1}, rank-len(v.Shape)), v.Shape))
}

// slabs visits operands of one rank in parts of kernelRank axes. Where they have more, that is once for each index of
// the first ones.
func slabs(operands []backend.Operand, visit func([]backend.Operand)) {
	outer := max(0, len(operands[0].Shape)-kernelRank)
	for i := range operands[0].Shape[:outer].Len() {
		visit(each(operands, func(v ir.View) ir.View {
			slab := ir.View{Shape: v.Shape[outer:], Strides: v.Strides[outer:], Offset: v.OffsetOf(i, outer)}
			return withRank(slab, kernelRank)
		}))
	}
}

// around returns the number of elements before, along and after an axis.
func around(shape ir.Shape, axis int) (outer, length, inner int) {
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	return shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
}

// transposed swaps the last two axes.
func transposed(o backend.Operand) backend.Operand {
	rank := len(o.Shape)
	return o.With(o.Permute(append(ir.Iota(rank-2), rank-1, rank-2)))
}
