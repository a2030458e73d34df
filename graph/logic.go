package graph

import "github.com/anylane/anylane/internal/ir"

// Equal returns a == b, as bool.
func (g *Graph) Equal(a, b Value) Value { return g.elementwise(ir.Equal, a, b) }

// NotEqual returns a != b, as bool.
func (g *Graph) NotEqual(a, b Value) Value { return g.Not(g.Equal(a, b)) }

// Less returns a < b, as bool.
func (g *Graph) Less(a, b Value) Value { return g.elementwise(ir.Less, a, b) }

// LessEqual returns a <= b, as bool.
func (g *Graph) LessEqual(a, b Value) Value { return g.elementwise(ir.LessEqual, a, b) }

// Greater returns a > b, as bool.
func (g *Graph) Greater(a, b Value) Value { return g.Less(b, a) }

// GreaterEqual returns a >= b, as bool.
func (g *Graph) GreaterEqual(a, b Value) Value { return g.LessEqual(b, a) }

// IsNaN returns, as bool, whether x is not a number.
func (g *Graph) IsNaN(x Value) Value { return g.elementwise(ir.IsNaN, x) }

// Not inverts a bool, or each bit of an integer.
func (g *Graph) Not(x Value) Value { return g.elementwise(ir.Not, x) }

// And returns a && b, or for integers a & b.
func (g *Graph) And(a, b Value) Value { return g.elementwise(ir.And, a, b) }

// Or returns a || b, or for integers a | b.
func (g *Graph) Or(a, b Value) Value { return g.elementwise(ir.Or, a, b) }

// Xor returns a != b, or for integers a ^ b.
func (g *Graph) Xor(a, b Value) Value { return g.elementwise(ir.Xor, a, b) }

// ShiftLeft returns a << b, for integers.
func (g *Graph) ShiftLeft(a, b Value) Value { return g.elementwise(ir.ShiftLeft, a, b) }

// ShiftRight returns a >> b, for integers.
func (g *Graph) ShiftRight(a, b Value) Value { return g.elementwise(ir.ShiftRight, a, b) }

// Where returns yes where the bool condition holds, and no elsewhere.
func (g *Graph) Where(condition, yes, no Value) Value {
	return g.elementwise(ir.Where, condition, yes, no)
}
