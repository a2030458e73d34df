// Package strided rearranges the views of operands into the four strided axes that kernels index, and tells when they
// can be read in quads: four aligned, contiguous elements.
package strided

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// Rank is the number of axes that kernels index.
const Rank = 4

// InQuads reports whether every fourth element along the last axis starts four that are aligned and contiguous.
func InQuads(v ir.View) bool { return InRuns(v, 4) }

// InRuns is InQuads for any number of elements.
func InRuns(v ir.View, n int) bool {
	last := len(v.Shape) - 1
	for axis, stride := range v.Strides[:last] {
		if stride%n != 0 && v.Shape[axis] > 1 {
			return false
		}
	}
	return v.Shape[last]%n == 0 && v.Strides[last] == 1 && v.Offset%n == 0
}

// MapViews returns the operands seen through a change of view.
func MapViews(operands []backend.Operand, change func(ir.View) ir.View) []backend.Operand {
	changed := make([]backend.Operand, len(operands))
	for i, o := range operands {
		changed[i] = o.With(change(o.View))
	}
	return changed
}

// Coalesce merges as many of the operands' first axes as it can. All but the last kept axes have one shape.
func Coalesce(operands []backend.Operand, kept int) []backend.Operand {
	n := len(operands[0].Shape) - kept
	views := make([]ir.View, len(operands))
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

// Flatten merges the axes from first up to end into one, if a single stride walks them.
func Flatten(v ir.View, first, end int) (ir.View, bool) {
	stride, ok := v.MergedStride(first, end)
	return ir.View{
		Shape:   slices.Concat(v.Shape[:first], ir.Shape{v.Shape[first:end].Len()}, v.Shape[end:]),
		Strides: slices.Concat(v.Strides[:first], []int{stride}, v.Strides[end:]),
		Offset:  v.Offset,
	}, ok
}

// FlattenAll is flatten for several operands, and fails if it does for any.
func FlattenAll(operands []backend.Operand, first, end int) (flat []backend.Operand, all bool) {
	all = true
	return MapViews(operands, func(v ir.View) ir.View {
		v, ok := Flatten(v, first, end)
		all = all && ok
		return v
	}), all
}

// WithRank adds leading dimensions of 1.
func WithRank(v ir.View, rank int) ir.View {
	return v.Broadcast(slices.Concat(slices.Repeat(ir.Shape{1}, rank-len(v.Shape)), v.Shape))
}

// ForEachLaunch visits operands of one rank in parts of Rank axes. Where they have more, that is once for each index of
// the first ones.
func ForEachLaunch(operands []backend.Operand, visit func([]backend.Operand)) {
	outer := max(0, len(operands[0].Shape)-Rank)
	for i := range operands[0].Shape[:outer].Len() {
		visit(MapViews(operands, func(v ir.View) ir.View {
			part := ir.View{Shape: v.Shape[outer:], Strides: v.Strides[outer:], Offset: v.OffsetOf(i, outer)}
			return WithRank(part, Rank)
		}))
	}
}

// SplitAtAxis returns the number of elements before, along and after an axis.
func SplitAtAxis(shape ir.Shape, axis int) (outer, length, inner int) {
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	return shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
}

// Transposed swaps the last two axes.
func Transposed(o backend.Operand) backend.Operand {
	rank := len(o.Shape)
	return o.With(o.Permute(append(ir.Iota(rank-2), rank-1, rank-2)))
}
