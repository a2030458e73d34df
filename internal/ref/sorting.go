package ref

import (
	"cmp"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// comparator compares the elements of t at two indices.
func comparator(t *tensor.Tensor) func(i, j int) int {
	if ir.IsFloat(t.Type()) {
		x := ir.ToFloat64(t)
		return func(i, j int) int { return cmp.Compare(-x[j], -x[i]) } // negated, so that NaN is the largest
	}
	x := ir.ToInt64(t)
	var flip int64 // flipping the sign bit makes a signed comparison unsigned
	if t.Type() == tensor.Uint64 {
		flip = math.MinInt64
	}
	return func(i, j int) int { return cmp.Compare(x[i]^flip, x[j]^flip) }
}

func argReduce(op ops.ArgReduce, c *call) {
	compare, sign := comparator(c.in[0]), pick(op.Min, -1, 1)
	if op.Min && ir.IsFloat(c.in[0].Type()) {
		x := ir.ToFloat64(c.in[0])
		compare = func(i, j int) int { return cmp.Compare(x[i], x[j]) } // for which NaN is the smallest
	}
	_, length, inner := splitAtAxis(c.infos[0].Shape, op.Axis)
	out := ir.Elements[int64](c.out[0])
	for i := range out {
		start, best := i/inner*length*inner+i%inner, 0
		for j := 1; j < length; j++ {
			if order := sign * compare(start+j*inner, start+best*inner); order > 0 || order == 0 && op.SelectLastIndex {
				best = j
			}
		}
		out[i] = int64(best)
	}
}

func topK(op ops.TopK, c *call) {
	compare, sign := comparator(c.in[0]), pick(op.Smallest, 1, -1)
	outer, length, inner := splitAtAxis(c.infos[0].Shape, op.Axis)
	indices := ir.Elements[int64](c.out[1])
	k := len(indices) / outer / inner
	picked := selection{pages.Make[int](len(indices)), 1}
	better := func(a, b int) int { return cmp.Or(sign*compare(a, b), a-b) }

	for line := 0; line < outer*inner && c.ctx.Err() == nil; line++ {
		// Candidates pile up to 2k and are then cut to the best k, whose worst is a cutoff for the rest.
		start := line/inner*length*inner + line%inner
		var best []int
		cutoff := -1
		for j := range length {
			if at := start + j*inner; cutoff < 0 || better(at, cutoff) < 0 {
				best = pages.Append(best, at)
			}
			if len(best) == 2*k || j == length-1 {
				slices.SortFunc(best, better)
				best, cutoff = best[:k], best[k-1]
			}
		}
		for j, at := range best {
			to := (line/inner*k+j)*inner + line%inner
			picked.starts[to], indices[to] = at, int64((at-start)/inner)
		}
	}
	picked.take(c.out[0], c.in[0])
}

func unique(op ops.Unique, c *call) {
	shape, elements := slices.Clone(c.infos[0].Shape), comparator(c.in[0])
	outer, length, inner := splitAtAxis(shape, op.Axis)
	compare := func(a, b int) (order int) {
		for i := 0; i < outer*inner && order == 0 && c.ctx.Err() == nil; i++ { // a sort of equal things soon ends
			start := i/inner*length*inner + i%inner
			order = elements(start+a*inner, start+b*inner)
		}
		return order
	}
	sorted := ir.Iota(length)
	slices.SortStableFunc(sorted, compare)
	if c.ctx.Err() != nil {
		return
	}

	var groups [][]int // the runs of equal slices in sorted
	for i, at := range sorted {
		if i == 0 || compare(sorted[i-1], at) != 0 {
			groups = pages.Append(groups, sorted[i:i])
		}
		last := len(groups) - 1
		groups[last] = groups[last][:len(groups[last])+1]
	}
	if !op.Sorted {
		slices.SortFunc(groups, func(a, b []int) int { return a[0] - b[0] })
	}

	firsts, inverse, counts := pages.Make[int64](len(groups)), pages.Make[int64](length), pages.Make[int64](len(groups))
	for i, group := range groups {
		firsts[i], counts[i] = int64(group[0]), int64(len(group))
		for _, at := range group {
			inverse[at] = int64(i)
		}
	}

	picked := selection{pages.Make[int](outer * len(groups)), inner}
	for i := range picked.starts {
		picked.starts[i] = (i/len(groups)*length + groups[i%len(groups)][0]) * inner
	}
	axis, _ := ir.NormaliseAxis(op.Axis, len(shape))
	shape[axis] = len(groups)
	c.out = []*tensor.Tensor{
		ir.Zeros(c.in[0].Type(), shape...),
		tensor.Of(firsts, len(groups)), tensor.Of(inverse, length), tensor.Of(counts, len(groups)),
	}
	picked.take(c.out[0], c.in[0])
}

func nonZero(c *call) {
	var found []int
	for i, v := range ir.ToFloat64(c.in[0]) {
		if v != 0 {
			found = pages.Append(found, i)
		}
	}
	whole := dense(c.in[0])
	out := pages.Make[int64](len(whole.Shape) * len(found))[:0]
	for axis, length := range whole.Shape {
		for _, at := range found {
			out = append(out, int64(at/whole.Strides[axis]%length))
		}
	}
	c.out[0] = tensor.Of(out, len(whole.Shape), len(found))
}

func find(c *call) {
	out := ir.Elements[int64](c.out[0])
	if c.in[0].Type() == tensor.Int64 {
		Find(out, load[int64](c.in[0]), load[int64](c.in[1]))
	} else {
		Find(out, load[float64](c.in[0]), load[float64](c.in[1]))
	}
}

// Find is ops.Find on slices.
func Find[T int64 | float32 | float64](out []int64, x, keys []T) {
	for i, v := range x {
		position, found := slices.BinarySearch(keys, v)
		if !found {
			position = len(keys)
		}
		out[i] = int64(position)
	}
}
