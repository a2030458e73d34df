package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// overlapAddByScatter is for a device without ops.OverlapAdd. It computes the place of every tap of every window as a tensor,
// and scatters to those.
func overlapAddByScatter(r *rewriter, op ops.OverlapAdd, x *ir.Value) *ir.Value {
	integer := func(n int) *ir.Value { return ir.Scalar(tensor.Int64, float64(n)) }
	join := func(parts ...*ir.Value) *ir.Value { return r.Add(ops.Concat{}, parts...) }
	axes, shape := len(op.Strides), r.Add(ir.ShapeOf{}, x)

	places, pixels, sides := integer(0), ir.Ints(1), make([]*ir.Value, axes)
	for i := range axes {
		sides[i] = ir.Ints(1)
		offsets := integer(0)
		for j, step := range []int{op.Dilations[i], op.Strides[i]} {
			axis := 1 + j*axes + i
			length := r.Add(ops.Gather{}, shape, integer(axis))
			sides[i] = r.Map(ir.Add, sides[i], r.Map(ir.Mul, r.Map(ir.Sub, length, integer(1)), integer(step)))

			along := r.Map(ir.Mul, r.Add(ops.Range{}, integer(0), length, integer(1)), integer(step))
			unitAxes := slices.Repeat([]int{1}, 2*axes-axis)
			offsets = r.Map(ir.Add, offsets, r.Add(ops.Reshape{}, along, ir.Ints(append([]int{-1}, unitAxes...)...)))
		}
		places, pixels = r.Map(ir.Add, r.Map(ir.Mul, places, sides[i]), offsets), r.Map(ir.Mul, pixels, sides[i])
	}

	planes := r.Add(ops.Gather{}, shape, ir.Ints(0))
	places = r.Add(ops.Expand{}, r.Add(ops.Reshape{}, places, ir.Ints(1, -1)), join(planes, ir.Ints(1)))
	zeros := r.Add(ops.Expand{}, ir.Scalar(x.Type, 0), join(planes, pixels))
	terms := r.Add(ops.Reshape{AllowZero: true}, x, r.Add(ir.ShapeOf{}, places))
	sums := r.Add(ops.Scatter{Axis: 1, Reduction: ir.Add}, zeros, places, terms)
	return r.Add(ops.Reshape{AllowZero: true}, sums, join(planes, join(sides...)))
}
