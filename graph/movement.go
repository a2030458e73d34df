package graph

import "github.com/anylane/anylane/internal/ir"

// Reshape gives x another shape. One dimension may be -1, for whatever is left; a 0 keeps the dimension that x has
// there.
func (g *Graph) Reshape(x Value, shape ...int) Value {
	return g.apply(ir.Reshape{}, x, g.ints(shape...))
}

// Transpose makes axis i of the result axis order[i] of x. With no order, it reverses the axes.
func (g *Graph) Transpose(x Value, order ...int) Value {
	return g.apply(ir.Transpose{Order: append([]int(nil), order...)}, x)
}

// Concat joins values along an axis.
func (g *Graph) Concat(axis int, values ...Value) Value {
	return g.apply(ir.Concat{Axis: axis}, values...)
}

// Slice keeps the part of x from start up to end along an axis. As in Python, they count from the end when below zero,
// and are held inside the axis.
func (g *Graph) Slice(x Value, axis, start, end int) Value {
	return g.apply(ir.Slice{}, x, g.ints(start), g.ints(end), g.ints(axis))
}
