package ir

import (
	"iter"
	"slices"
)

// A View places the elements of a value in flat memory: element (i, j, ...) is at Offset + i·Strides[0] +
// j·Strides[1] + .... A stride may be zero or negative, and means nothing along a dimension of 1. Views are immutable.
type View struct {
	Shape   Shape
	Strides []int
	Offset  int
}

// A Viewer is an op whose output is its first input seen another way, so that it need move nothing.
type Viewer interface {
	Op
	// View turns the view of the first input into that of the output, if strides can express it. They always can for
	// a dense input.
	View(of View, in []Info, out Shape) (View, bool)
}

// Dense returns the row-major view of a shape.
func Dense(shape Shape) View {
	strides := make([]int, len(shape))
	step := 1
	for i, d := range slices.Backward(shape) {
		strides[i] = step
		step *= d
	}
	return View{Shape: shape, Strides: strides}
}

// Same reports whether two views of one shape place every element alike.
func (v View) Same(w View) bool {
	for i, d := range v.Shape {
		if d != 1 && v.Strides[i] != w.Strides[i] {
			return false
		}
	}
	return v.Offset == w.Offset
}

// MergedStride returns the single stride with which the axes from first up to end can be walked as one, if there is
// one. Where they hold one element, that is 0.
func (v View) MergedStride(first, end int) (stride int, ok bool) {
	count := 1
	for i := end - 1; i >= first; i-- {
		switch d := v.Shape[i]; {
		case d == 1:
		case count == 1:
			stride, count = v.Strides[i], d
		case v.Strides[i] != stride*count:
			return 0, false
		default:
			count *= d
		}
	}
	return stride, true
}

// Contiguous reports whether the axes from first onwards form one run of memory.
func (v View) Contiguous(first int) bool {
	stride, ok := v.MergedStride(first, len(v.Shape))
	return ok && stride == 1 || v.Shape[first:].Len() <= 1
}

// Permute returns the view whose axis i is axis order[i] of v.
func (v View) Permute(order []int) View {
	return View{Permute(v.Shape, order), Permute(v.Strides, order), v.Offset}
}

// Slice keeps count elements along an axis, from start onwards, step apart.
func (v View) Slice(axis, start, count, step int) View {
	w := View{slices.Clone(v.Shape), v.Strides, v.Offset + start*v.Strides[axis]}
	w.Shape[axis] = count
	if step != 1 {
		w.Strides = slices.Clone(v.Strides)
		w.Strides[axis] *= step
	}
	return w
}

// Unsqueeze adds a dimension of 1.
func (v View) Unsqueeze(axis int) View {
	return View{slices.Insert(slices.Clip(v.Shape), axis, 1), slices.Insert(slices.Clip(v.Strides), axis, 0), v.Offset}
}

// Broadcast stretches v to a shape by strides of zero.
func (v View) Broadcast(shape Shape) View {
	strides := make([]int, len(shape))
	for i, d := range v.Shape {
		if d != 1 {
			strides[len(shape)-len(v.Shape)+i] = v.Strides[i]
		}
	}
	return View{shape, strides, v.Offset}
}

// Reshape gives the same elements, in the same order, another shape, if strides can express that.
func (v View) Reshape(shape Shape) (View, bool) {
	w := Dense(shape)
	w.Offset = v.Offset
	if v.Contiguous(0) {
		return w, true
	}

	// Both shapes are cut, from the end, into the shortest groups of axes with equal products.
	for i, j := len(v.Shape), len(shape); j > 0; {
		endI, endJ := i, j
		j--
		for have, want := 1, shape[j]; have != want; {
			if have < want {
				i--
				have *= v.Shape[i]
			} else {
				j--
				want *= shape[j]
			}
		}
		stride, ok := v.MergedStride(i, endI)
		if !ok {
			return View{}, false
		}
		for k := endJ - 1; k >= j; k-- {
			w.Strides[k] = stride
			stride *= shape[k]
		}
	}
	return w, true
}

// Coalesce rewrites views of one shape with as few axes as will do for them all, and at least one.
func Coalesce(views ...View) []View {
	out := make([]View, len(views))
	var shape Shape
	for axis, d := range views[0].Shape {
		if d == 1 {
			continue
		}
		last := len(shape) - 1
		merge := last >= 0
		for i, v := range views {
			merge = merge && out[i].Strides[last] == v.Strides[axis]*d
		}
		if merge {
			shape[last] *= d
		} else {
			shape = append(shape, d)
		}
		for i, v := range views {
			out[i].Strides = append(out[i].Strides[:len(shape)-1], v.Strides[axis])
		}
	}

	for i, v := range views {
		out[i].Shape, out[i].Offset = shape, v.Offset
		if shape == nil {
			out[i].Shape, out[i].Strides = Shape{1}, []int{1}
		}
	}
	return out
}

// OffsetOf returns the offset of the element that is number index in row-major order among the first n axes.
func (v View) OffsetOf(index, n int) int {
	at := v.Offset
	for i := n - 1; i > 0; i-- {
		at += index % v.Shape[i] * v.Strides[i]
		index /= v.Shape[i]
	}
	if n > 0 {
		at += index * v.Strides[0]
	}
	return at
}

// All yields the index and the offset of each element, in row-major order.
func (v View) All() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		index, at := make([]int, len(v.Shape)), v.Offset
		for i := range v.Shape.Len() {
			if !yield(i, at) {
				return
			}
			for axis := len(index) - 1; axis >= 0; axis-- {
				at += v.Strides[axis]
				index[axis]++
				if index[axis] < v.Shape[axis] {
					break
				}
				at -= v.Strides[axis] * v.Shape[axis]
				index[axis] = 0
			}
		}
	}
}

// Permute returns the list whose element i is list[order[i]].
func Permute[S ~[]E, E any](list S, order []int) S {
	out := make(S, len(order))
	for i, from := range order {
		out[i] = list[from]
	}
	return out
}

// InversePermutation returns the permutation that undoes order.
func InversePermutation(order []int) []int {
	inverse := make([]int, len(order))
	for i, from := range order {
		inverse[from] = i
	}
	return inverse
}
