package graph

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// Concat joins values along an axis.
func (g *Graph) Concat(axis int, values ...Value) Value {
	return g.apply(ops.Concat{Axis: axis}, values...)
}

// Stack joins values of one shape along a new axis.
func (g *Graph) Stack(axis int, values ...Value) Value {
	parts := make([]Value, len(values))
	for i, v := range values {
		parts[i] = g.Unsqueeze(v, axis)
	}
	return g.Concat(axis, parts...)
}

// Split cuts x along an axis into parts of the given lengths, which add up to the whole.
func (g *Graph) Split(x Value, axis int, lengths ...int) []Value {
	return bridge.BuildAll(g.builder(), len(lengths), func(b *ir.Builder, in []*ir.Value) []*ir.Value {
		return lower.Split(b, in[0], axis, ir.Ints(lengths...), len(lengths))
	}, x)
}

// Slice keeps the part of x from start up to end along an axis. As in Python, they count from the end when below zero,
// and are held inside the axis.
func (g *Graph) Slice(x Value, axis, start, end int) Value {
	return g.StridedSlice(x, axis, start, end, 1)
}

// StridedSlice is Slice with a step between the elements that it keeps. With a step below zero it goes backwards, and
// a start before the first element is the first.
func (g *Graph) StridedSlice(x Value, axis, start, end, step int) Value {
	return g.apply(ops.Slice{}, x, g.ints(start), g.ints(end), g.ints(axis), g.ints(step))
}

// Reverse turns x round along an axis.
func (g *Graph) Reverse(x Value, axis int) Value { return g.StridedSlice(x, axis, -1, math.MinInt, -1) }

// A Border says what Pad puts beyond the edge of a value.
type Border uint8

// The borders, shown for a row abcd.
const (
	Zeros     Border = iota // 00|abcd|00
	Replicate               // aa|abcd|dd
	Reflect                 // cb|abcd|cb
	Wrap                    // cd|abcd|ab
)

var borders = [...]ops.Border{
	Zeros: ops.BorderConstant, Replicate: ops.BorderReplicate, Reflect: ops.BorderReflect, Wrap: ops.BorderWrap,
}

// Pad surrounds x with a border. The lists have an amount for each axis; one below zero cuts.
func (g *Graph) Pad(x Value, before, after []int, border Border) Value {
	switch {
	case border > Wrap:
		return g.fail(errors.New("the border is not Zeros, Replicate, Reflect or Wrap"))
	case len(before) != len(after):
		return g.fail(fmt.Errorf("got %d amounts before and %d after", len(before), len(after)))
	}
	return g.apply(ops.Pad{Border: borders[border]}, x, g.ints(slices.Concat(before, after)...))
}

// Gather picks the slices of x along an axis that indices, of int32 or int64, lists; its shape takes the place of that
// axis. An index below zero counts from the end, and one that is out of range fails the run.
func (g *Graph) Gather(x Value, axis int, indices Value) Value {
	return g.apply(ops.Gather{Axis: axis}, x, indices)
}

// Scatter returns x with some slices replaced by updates. Each vector along the last axis of indices is the index of
// one slice, along the first axes of x, as in ONNX's ScatterND.
func (g *Graph) Scatter(x, indices, updates Value) Value {
	return g.apply(ops.Scatter{ND: true}, x, indices, updates)
}
