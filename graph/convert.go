package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Cast converts x to another type. To an integer type it drops the fraction, and wraps round what is out of range.
func (g *Graph) Cast(x Value, to tensor.Type) Value { return g.apply(ir.Map{Func: ir.Cast, To: to}, x) }

// Quantise returns x / scale, rounded half to even, plus zero, and held within the integer type of zero. Zero is the
// zero point. It and the scale are scalars, or for per-channel quantisation vectors along an axis of x.
func (g *Graph) Quantise(x, scale, zero Value, axis int) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		return b.Add(ir.Quantise{Granularity: ir.Granularity{Axis: axis}, To: in[2].Type}, in...)
	}, x, scale, zero)
}

// Dequantise undoes Quantise: it returns (x − zero)·scale, in the type of the scale. Here zero is optional. To quantise
// an operator, dequantise its operands and quantise its result, as model files do.
func (g *Graph) Dequantise(x, scale, zero Value, axis int) Value {
	return g.apply(ir.Dequantise{Granularity: ir.Granularity{Axis: axis}}, x, scale, g.optional(zero))
}
