package ref

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// grained returns the element of a scale or a zero point that serves each element of the first input.
func grained(g ir.Grain, c *call, t *tensor.Tensor) func(i int) float64 {
	if t.Len() <= 1 {
		only := setting(t, 0)
		return func(int) float64 { return only }
	}
	values := ir.Floats(t)
	_, length, inner := around(c.infos[0].Shape, g.Axis)
	if g.Block == 0 {
		return func(i int) float64 { return values[i/inner%length] }
	}
	blocks := (length-1)/g.Block + 1
	return func(i int) float64 { return values[(i/inner/length*blocks+i/inner%length/g.Block)*inner+i%inner] }
}

func quantise(op ir.Quantise, c *call) {
	x, scale, zero := ir.Floats(c.in[0]), grained(op.Grain, c, c.in[1]), grained(op.Grain, c, c.input(2))
	for i := range x {
		x[i] /= scale(i)
	}
	quotients := ir.Zeros(c.in[0].Type(), len(x))
	store(quotients, x)
	low, high := ir.Bounds(op.To)
	for i, v := range ir.Floats(quotients) {
		x[i] = Level(v, zero(i), low, high)
	}
	store(c.out[0], x)
}

// Level returns the quantised value for a quotient.
func Level(quotient, zero, low, high float64) float64 {
	return pick(math.IsNaN(quotient), low, min(max(math.RoundToEven(quotient)+zero, low), high))
}

func dequantise(op ir.Dequantise, c *call) {
	x, scale, zero := ir.Floats(c.in[0]), grained(op.Grain, c, c.in[1]), grained(op.Grain, c, c.input(2))
	for i, v := range x {
		x[i] = (v - zero(i)) * scale(i)
	}
	store(c.out[0], x)
}
