package lowering

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// legacy has the operators that ONNX called experimental and dropped in opset 10, which old converters from Caffe and Core ML
// wrote, and the copies that ONNX Runtime leaves in a model that it has optimised for a GPU.
func legacy() family {
	return family{"Old exports", map[string]operator{
		"Affine":             op(withAlphaAndBeta(affine, 1, 0), 1, "alpha beta"),
		"ScaledTanh":         op(withAlphaAndBeta(scaledTanh, 1, 1), 1, "alpha beta"),
		"ParametricSoftplus": op(withAlphaAndBeta(parametricSoftplus, 1, 1), 1, "alpha beta"),
		"Scale":              op(func(n *node) { n.out(n.mulScalar(n.floatInput(), n.float("scale", 1))) }, 1, "scale"),
		"ImageScaler":        op(imageScaler, 1, "bias scale"),
		"Crop":               op(crop, 1, "border scale"),
		"DynamicSlice":       op(slice, 4, ""),
		"MemcpyFromHost":     op(identity, 1, "").movingNarrow(),
		"MemcpyToHost":       op(identity, 1, "").movingNarrow(),
	}}
}

// floatInput returns the first input of an operator whose attributes an integer type would round.
func (n *node) floatInput() *ir.Value {
	x := n.in(0)
	if !ir.IsFloat(x.Type) {
		n.failf("the input is %v, expected a floating-point type", x.Type)
	}
	return x
}

func withAlphaAndBeta(formula func(b *builder, x *ir.Value, alpha, beta float64) *ir.Value, alpha, beta float64) func(*node) {
	return func(n *node) {
		n.out(formula(&n.builder, n.floatInput(), n.float("alpha", alpha), n.float("beta", beta)))
	}
}

func affine(b *builder, x *ir.Value, alpha, beta float64) *ir.Value {
	return b.add(b.mulScalar(x, alpha), scalarLike(x, beta))
}

func scaledTanh(b *builder, x *ir.Value, alpha, beta float64) *ir.Value {
	return b.mulScalar(b.Map(ir.Tanh, b.mulScalar(x, beta)), alpha)
}

func parametricSoftplus(b *builder, x *ir.Value, alpha, beta float64) *ir.Value {
	return b.mulScalar(b.Map(ir.Softplus, b.mulScalar(x, beta)), alpha)
}

func imageScaler(n *node) {
	x := n.withRank(n.floatInput(), 4)
	y := n.mulScalar(x, n.float("scale", 1))
	if list := n.floats("bias"); len(list) > 0 {
		bias := n.Cast(floats(list), x.Type)
		n.requireLength("the bias", bias, n.dim(x, 1))
		y = n.add(y, n.appendUnitAxes(bias, 2))
	}
	n.out(y)
}

// crop cuts a border from images. With a size, which the operator calls its scale, only the top and the left count.
func crop(n *node) {
	x, border, size := n.withRank(n.in(0), 4), n.integers("border"), n.integers("scale")
	if len(border) != 4 || size != nil && len(size) != 2 || slices.Min(slices.Concat(border, size)) < 0 {
		n.failf("border is %v and scale %v, expected four sizes (left, top, right, bottom) and perhaps two (height, width)",
			border, size)
		return
	}

	sides, starts := n.dim(x, 2, 3), ints(border[1], border[0])
	ends := n.sub(sides, ints(border[3], border[2]))
	n.require(n.sub(ends, starts), ir.AtLeast, ints(0), "the border %v does not fit images of %v", ints(border...), sides)
	if size != nil {
		ends = n.add(starts, ints(size...))
		n.require(n.sub(sides, ends), ir.AtLeast, ints(0), "a crop that ends at %v does not fit images of %v", ends, sides)
	}
	n.out(n.Add(ops.Slice{}, x, starts, ends, ints(2, 3)))
}
