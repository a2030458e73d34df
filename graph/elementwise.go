package graph

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func (g *Graph) each(f ir.Func, operands ...Value) Value {
	return g.apply(ir.Map{Func: f}, operands...)
}

// Add returns a + b.
func (g *Graph) Add(a, b Value) Value { return g.each(ir.Add, a, b) }

// Sub returns a − b.
func (g *Graph) Sub(a, b Value) Value { return g.each(ir.Sub, a, b) }

// Mul returns a · b.
func (g *Graph) Mul(a, b Value) Value { return g.each(ir.Mul, a, b) }

// Div returns a / b. Integers round towards zero, and give zero when b is.
func (g *Graph) Div(a, b Value) Value { return g.each(ir.Div, a, b) }

// Relu returns the larger of x and 0.
func (g *Graph) Relu(x Value) Value { return g.apply(ir.Map{Func: ir.Max}, x, g.scalar(0, x)) }

// Clamp holds x between low and high, which may lie beyond the range of its type. For integers, they are rounded
// inwards.
func (g *Graph) Clamp(x Value, low, high float64) Value {
	if math.IsNaN(low) || math.IsNaN(high) {
		return g.fail(fmt.Errorf("the bounds are %v and %v, expected numbers", low, high))
	}
	if ir.IsInteger(x.Type()) {
		low, high = saturated(math.Ceil(low), x.Type()), saturated(math.Floor(high), x.Type())
	}
	return g.each(ir.Clamp, x, g.scalar(low, x), g.scalar(high, x))
}

// saturated holds v within the range of an integer type.
func saturated(v float64, t tensor.Type) float64 {
	count := math.Ldexp(1, t.Bits())
	if ir.IsSigned(t) {
		return min(max(v, -count/2), count/2-1)
	}
	return min(max(v, 0), count-1)
}

// Sigmoid returns 1 / (1 + e⁻ˣ).
func (g *Graph) Sigmoid(x Value) Value { return g.each(ir.Sigmoid, x) }

// Tanh returns the hyperbolic tangent of x.
func (g *Graph) Tanh(x Value) Value { return g.each(ir.Tanh, x) }

// Silu returns x · Sigmoid(x).
func (g *Graph) Silu(x Value) Value { return g.each(ir.Silu, x) }

// Gelu returns x · Φ(x), where Φ is the normal distribution function.
func (g *Graph) Gelu(x Value) Value { return g.each(ir.Gelu, x) }

// Cast converts x to another type. To an integer type it drops the fraction, and wraps round what is out of range.
func (g *Graph) Cast(x Value, to tensor.Type) Value {
	return g.apply(ir.Map{Func: ir.Cast, To: to}, x)
}
