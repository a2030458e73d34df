package tflite

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// weights returns the numbers in input i with their axes in another order, or as they are without one. Quantised
// weights are transposed first, so that they reach their operator as a constant that is dequantised.
func (n *node) weights(i int, order ...int) *ir.Value {
	w := n.raw(i)
	t := *n.inputTensor(i)
	if t.quantised() && !n.inputTensor(0).quantised() {
		w, t = n.asSymmetric(w, t)
	}
	if order == nil {
		return n.dequantise(w, &t, 0)
	}
	if t.blocks != nil {
		return n.transpose(n.dequantise(w, &t, 0), order...)
	}
	return n.dequantise(n.transpose(w, order...), &t, max(0, slices.Index(order, t.axis))-t.axis)
}

// inOneType widens the operands of a product, of which some may be left out, if their floating-point types differ.
func (n *node) inOneType(operands ...*ir.Value) []*ir.Value {
	differs := func(v *ir.Value) bool { return v != nil && v.Type != operands[0].Type }
	if slices.ContainsFunc(operands, differs) {
		for i, v := range operands {
			if v != nil && ir.Is16BitFloat(v.Type) {
				operands[i] = n.Cast(v, tensor.Float32)
			}
		}
	}
	return operands
}

// asSymmetric reinterprets dynamic-range weights. They are signed and have no zero point, though the first converters
// called them uint8.
func (n *node) asSymmetric(w *ir.Value, t fileTensor) (*ir.Value, fileTensor) {
	if t.element == uint4Element {
		return w, t
	}
	t.zeroPoints = []int64{0}
	if w.Type != tensor.Uint8 {
		return w, t
	}

	t.element = int8Element
	if w.Const != nil {
		return ir.Const(tensor.OfBytes(tensor.Int8, w.Const.Bytes(), w.Shape...)), t
	}
	return n.Cast(w, tensor.Int8), t
}

// bias returns the optional input i, which is added to the products of inputs x and w. An integer bias is in units of
// their scales' product, whatever scale the file gives it.
func (n *node) bias(i, x, w int) *ir.Value {
	if !n.has(i) {
		return nil
	}
	b := n.raw(i)
	if b.Rank() != 1 {
		b = n.reshape(b, ints(-1))
	}
	if !ir.IsInteger(b.Type) || !n.inputTensor(x).quantised() || !n.inputTensor(w).quantised() {
		return b
	}
	scales := slices.Clone(n.inputTensor(w).scales)
	for j := range scales {
		scales[j] *= n.inputTensor(x).scales[0]
	}
	return n.Add(ir.Dequantise{}, b, ir.Const(tensor.Of(scales, len(scales))))
}
