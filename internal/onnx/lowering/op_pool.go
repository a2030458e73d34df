package lowering

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

const (
	poolAttributes    = windowAttributes + " ceil_mode"
	averageAttributes = poolAttributes + " count_include_pad"
)

func pools() family {
	return family{"Pooling", map[string]operator{
		"MaxPool":           op(maxPool, 1, poolAttributes+" storage_order"),
		"AveragePool":       op(func(n *node) { n.out(n.averagePool(n.in(0))) }, 1, averageAttributes),
		"MaxUnpool":         op(maxUnpool, 3, "kernel_shape pads strides"),
		"LpPool":            op(lpPool, 1, poolAttributes+" p"),
		"GlobalAveragePool": op(func(n *node) { n.out(n.globalPool(ops.ReduceMean, n.in(0))) }, 1, ""),
		"GlobalMaxPool":     op(func(n *node) { n.out(n.globalPool(ops.ReduceMax, n.in(0))) }, 1, ""),
		"GlobalLpPool":      op(globalLpPool, 1, "p"),
	}}
}

// pool applies a primitive on channels-last values to x [N, C, spatial...].
func (n *node) pool(x *ir.Value, op ir.Op) *ir.Value {
	if n.integers("kernel_shape") == nil {
		n.failf("the attribute %q is missing", "kernel_shape")
		return x
	}
	return n.withSpatialRank(x, x, func(rank int) *ir.Value {
		return n.Add(ops.ChannelsFirst(rank), n.Add(op, n.Add(ops.ChannelsLast(rank), x)))
	})
}

func maxPool(n *node) {
	x := n.in(0)
	window := n.window()
	n.out(n.pool(x, ops.Pool{Window: window}))
	if !n.hasOutput(1) || n.Err != nil {
		return
	}

	compared := x
	if ir.Is8Bit(x.Type) { // float32 holds those exactly, and has the kernels
		compared = n.Cast(x, tensor.Float32)
	}
	indices := n.pool(compared, ops.MaxPoolIndices{Window: window})
	image := n.dimRange(x, 2, toEnd)
	if n.flag("storage_order") { // column-major
		rest := indices
		indices = intScalar(0)
		for axis := range slices.Backward(window.Size) {
			length := n.gatherInts(image, axis)
			indices = n.add(n.mul(indices, length), n.Map(ir.Mod, rest, length))
			rest = n.div(rest, length)
		}
	}
	planes := n.mul(n.arange(n.product(n.dim(x, 0, 1))), n.product(image))
	n.out(n.add(indices, n.reshape(planes, n.dim(x, 0, 1), ints(slices.Repeat([]int{1}, len(window.Size))...))))
}

func maxUnpool(n *node) {
	x, shape := n.in(0), n.optional(2)
	n.requireShape("the array of indices", n.in(1), n.shape(x))
	n.requireLength("the output shape", shape, n.shape(n.shape(x)))
	if shape == nil {
		size := n.integers("kernel_shape")
		dims := []*ir.Value{n.dim(n.withRank(x, len(size)+2), 0, 1)}
		for axis, c := range n.windowAxes(len(size)) {
			reach := n.add(n.mul(n.sub(n.dim(x, 2+axis), intScalar(1)), intScalar(c.stride)), intScalar(size[axis]))
			dims = append(dims, n.sub(n.sub(reach, intScalar(c.before)), intScalar(c.after)))
		}
		shape = n.joinInts(dims...)
	}
	zeros := n.expand(scalarLike(x, 0), n.product(shape))
	y := n.Add(ops.Scatter{}, zeros, n.flatten(n.in(1)), n.flatten(x))
	n.out(n.reshape(y, shape))
}

func (n *node) averagePool(x *ir.Value) *ir.Value {
	return n.pool(x, ops.Pool{Window: n.window(), Average: true, CountIncludePad: n.flag("count_include_pad")})
}

func (n *node) globalPool(kind ops.Reduction, x *ir.Value) *ir.Value {
	return n.reduce(kind, x, n.axesFrom(x, 2))
}

// lpPooled gives the output of a pool that is the p-th root of a sum of p-th powers.
func (n *node) lpPooled(sum func(*ir.Value) *ir.Value) {
	n.outLike(lower.LpNorm(&n.Builder, n.atLeastFloat32(n.in(0)), n.positive("p", 2), sum))
}

func globalLpPool(n *node) {
	n.lpPooled(func(x *ir.Value) *ir.Value { return n.globalPool(ops.ReduceSum, x) })
}

// lpPool sums each window by convolving every plane with ones.
func lpPool(n *node) {
	n.required("kernel_shape")
	n.lpPooled(func(x *ir.Value) *ir.Value {
		ones := n.expand(scalarLike(x, 1), ints(slices.Concat([]int{1, 1}, n.integers("kernel_shape"))...))
		sums := n.convolve(n.reshape(x, n.product(n.dim(x, 0, 1)), ints(1), n.dimRange(x, 2, toEnd)), ones, nil)
		return n.reshape(sums, n.dim(x, 0, 1), n.dimRange(sums, 2, toEnd))
	})
}
