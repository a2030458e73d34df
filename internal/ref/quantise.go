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
