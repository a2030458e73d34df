package graph

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
)

func (g *Graph) elementwise(f ir.Func, operands ...Value) Value {
	return g.apply(ir.Map{Func: f}, operands...)
}

// Add returns a + b.
func (g *Graph) Add(a, b Value) Value { return g.elementwise(ir.Add, a, b) }

// Sub returns a − b.
func (g *Graph) Sub(a, b Value) Value { return g.elementwise(ir.Sub, a, b) }

// Mul returns a · b.
func (g *Graph) Mul(a, b Value) Value { return g.elementwise(ir.Mul, a, b) }

// Div returns a / b. Integers round towards zero, and give zero when b is.
func (g *Graph) Div(a, b Value) Value { return g.elementwise(ir.Div, a, b) }

// Mod returns the remainder of a / b, with the sign of b.
func (g *Graph) Mod(a, b Value) Value { return g.elementwise(ir.Mod, a, b) }

// Pow returns a to the power of b.
func (g *Graph) Pow(a, b Value) Value { return g.elementwise(ir.Pow, a, b) }

// Max returns the larger of a and b, or NaN if either is.
func (g *Graph) Max(a, b Value) Value { return g.elementwise(ir.Max, a, b) }

// Min returns the smaller of a and b, or NaN if either is.
func (g *Graph) Min(a, b Value) Value { return g.elementwise(ir.Min, a, b) }

// Abs returns the magnitude of x.
func (g *Graph) Abs(x Value) Value { return g.elementwise(ir.Abs, x) }

// Neg returns −x.
func (g *Graph) Neg(x Value) Value { return g.elementwise(ir.Neg, x) }

// Sign returns −1, 0 or 1.
func (g *Graph) Sign(x Value) Value { return g.elementwise(ir.Sign, x) }

// Floor rounds x down.
func (g *Graph) Floor(x Value) Value { return g.elementwise(ir.Floor, x) }

// Ceil rounds x up.
func (g *Graph) Ceil(x Value) Value { return g.elementwise(ir.Ceil, x) }

// Round rounds x to the nearest integer, and a half to the even one.
func (g *Graph) Round(x Value) Value { return g.elementwise(ir.Round, x) }

// Sqrt returns the square root of x.
func (g *Graph) Sqrt(x Value) Value { return g.elementwise(ir.Sqrt, x) }

// Exp returns e to the power of x.
func (g *Graph) Exp(x Value) Value { return g.elementwise(ir.Exp, x) }

// Log returns the natural logarithm of x.
func (g *Graph) Log(x Value) Value { return g.elementwise(ir.Log, x) }

// Sin returns the sine of x radians.
func (g *Graph) Sin(x Value) Value { return g.elementwise(ir.Sin, x) }

// Cos returns the cosine of x radians.
func (g *Graph) Cos(x Value) Value { return g.elementwise(ir.Cos, x) }

// Erf returns the error function of x.
func (g *Graph) Erf(x Value) Value { return g.elementwise(ir.Erf, x) }

// Clamp holds x between low and high, which may lie beyond the range of its type. For integers, they are rounded
// inwards.
func (g *Graph) Clamp(x Value, low, high float64) Value {
	if math.IsNaN(low) || math.IsNaN(high) {
		return g.fail(fmt.Errorf("the bounds are %v and %v, expected numbers", low, high))
	}
	if ir.IsInteger(x.Type()) {
		lowest, highest := ir.IntegerRange(x.Type())
		low = min(max(math.Ceil(low), lowest), highest)
		high = min(max(math.Floor(high), lowest), highest)
	}
	return g.elementwise(ir.Clamp, x, g.scalar(low, x), g.scalar(high, x))
}
