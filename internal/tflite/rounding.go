package tflite

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// roundAway rounds to the nearest integer, and a tie away from zero, as LiteRT's integer kernels do.
func (n *node) roundAway(x *ir.Value) *ir.Value {
	down := n.Map(ir.Ceil, n.mapScalars(ir.Sub, x, 0.5))
	up := n.Map(ir.Floor, n.mapScalars(ir.Add, x, 0.5))
	return n.Map(ir.Where, n.mapScalars(ir.Less, x, 0), down, up)
}

// roundedMean applies a weighted mean to x. For integers that are not quantised, it computes in floating point and
// rounds.
func (n *node) roundedMean(x *ir.Value, mean func(x *ir.Value) *ir.Value) *ir.Value {
	if !ir.IsInteger(x.Type) || x.Type.Bits() > 16 {
		return mean(x)
	}
	return n.Cast(n.roundAway(mean(n.Cast(x, tensor.Float32))), x.Type)
}

// comparands returns what LiteRT compares in place of two inputs. For quantised ones, that is their real values in units
// of 1/256, so that a number equals itself under another scale.
func (n *node) comparands(f ir.Func) (x, y *ir.Value) {
	// LiteRT defines no result for a scale of 1 or more, and orders int16 without rounding.
	rounded := func(t *fileTensor) bool {
		return t.quantised() && len(t.scales) == 1 && t.scales[0] < 1 && (f == ir.Equal || ir.Is8Bit(t.typ()))
	}
	if !rounded(n.inputTensor(0)) || !rounded(n.inputTensor(1)) {
		return n.in(0), n.in(1)
	}
	return n.fixedPoint(0), n.fixedPoint(1)
}

// fixedPoint returns 256 times the real value of a quantised input. As in gemmlowp, the product with the mantissa of the
// scale is rounded, and then again after the shift by its exponent.
func (n *node) fixedPoint(i int) *ir.Value {
	t := *n.inputTensor(i)
	mantissa, exponent := math.Frexp(float64(t.scales[0]))
	t.scales = []float32{float32(256 * mantissa)}
	product := n.Map(ir.Floor, n.mapScalars(ir.Add, n.dequantise(n.raw(i), &t, 0), 0.5))
	return n.roundAway(n.mapScalars(ir.Mul, product, math.Ldexp(1, exponent)))
}
