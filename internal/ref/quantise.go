package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// quantParamAt returns the element of a scale or a zero point that serves each element of the first input.
func quantParamAt(g ir.Granularity, c *call, t *tensor.Tensor) func(i int) float64 {
	if t.Len() <= 1 {
		only := scalarOr(t, 0)
		return func(int) float64 { return only }
	}
	values := ir.ToFloat64(t)
	_, length, inner := splitAtAxis(c.infos[0].Shape, g.Axis)
	if g.BlockSize == 0 {
		return func(i int) float64 { return values[i/inner%length] }
	}
	blocks := (length-1)/g.BlockSize + 1
	return func(i int) float64 { return values[(i/inner/length*blocks+i/inner%length/g.BlockSize)*inner+i%inner] }
}

func quantise(op ir.Quantise, c *call) {
	x := ir.ToFloat64(c.in[0])
	scale, zero := quantParamAt(op.Granularity, c, c.in[1]), quantParamAt(op.Granularity, c, c.input(2))
	for i := range x {
		x[i] /= scale(i)
	}

	// The quotient is rounded to the type of the input first.
	quotients := ir.Zeros(c.in[0].Type(), len(x))
	store(quotients, x)
	low, high := ir.IntegerRange(op.To)
	for i, v := range ir.ToFloat64(quotients) {
		x[i] = QuantiseValue(v, zero(i), low, high)
	}
	store(c.out[0], x)
}

// DynamicQuantisation returns the scale and the zero point of an ops.DynamicQuantise, from the extremes of its input and zero.
func DynamicQuantisation(low, high float32) (scale float32, zeroPoint uint8) {
	scale = 1
	if span := high - low; span != 0 {
		scale = span / math.MaxUint8
	}
	return scale, uint8(QuantiseValue(float64(-low/scale), 0, 0, math.MaxUint8))
}

func quantiseDynamically(c *call) {
	var low, high float32
	x := ir.Elements[float32](c.in[0])
	for _, v := range x {
		low, high = min(low, v), max(high, v)
	}

	scale, zeroPoint := DynamicQuantisation(low, high)
	for i, v := range x {
		c.out[0].Bytes()[i] = uint8(QuantiseValue(float64(v/scale), float64(zeroPoint), 0, math.MaxUint8))
	}
	ir.Elements[float32](c.out[1])[0], c.out[2].Bytes()[0] = scale, zeroPoint
}

// QuantiseValue returns the quantised value for a quotient.
func QuantiseValue(quotient, zero, low, high float64) float64 {
	if math.IsNaN(quotient) {
		return low
	}
	return min(max(math.RoundToEven(quotient)+zero, low), high)
}

func dequantise(op ir.Dequantise, c *call) {
	x := ir.ToFloat64(c.in[0])
	scale, zero := quantParamAt(op.Granularity, c, c.in[1]), quantParamAt(op.Granularity, c, c.input(2))
	for i, v := range x {
		x[i] = (v - zero(i)) * scale(i)
	}
	store(c.out[0], x)
}
