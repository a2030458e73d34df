package graph

import (
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Sum adds up x along some axes, or with none given along all. The result lacks them; Unsqueeze puts them back.
func (g *Graph) Sum(x Value, axes ...int) Value { return g.reduce(ops.ReduceSum, x, axes) }

// Mean averages x along the axes, as for Sum.
func (g *Graph) Mean(x Value, axes ...int) Value { return g.reduce(ops.ReduceMean, x, axes) }

// Product multiplies x together along the axes, as for Sum.
func (g *Graph) Product(x Value, axes ...int) Value { return g.reduce(ops.ReduceProd, x, axes) }

// Largest finds the largest element along the axes, as for Sum. For bool it is whether any is true.
func (g *Graph) Largest(x Value, axes ...int) Value { return g.reduce(ops.ReduceMax, x, axes) }

// Smallest finds the smallest element along the axes, as for Sum. For bool it is whether all are true.
func (g *Graph) Smallest(x Value, axes ...int) Value { return g.reduce(ops.ReduceMin, x, axes) }

func (g *Graph) reduce(kind ops.Reduction, x Value, axes []int) Value {
	return g.apply(ops.Reduce{Kind: kind}, x, g.ints(axes...))
}

// ArgMax returns, as int64, the first index of the largest element along an axis, which the result lacks.
func (g *Graph) ArgMax(x Value, axis int) Value {
	return g.Squeeze(g.apply(ops.ArgReduce{Axis: axis}, x), axis)
}

// ArgMin is ArgMax for the smallest element.
func (g *Graph) ArgMin(x Value, axis int) Value {
	return g.Squeeze(g.apply(ops.ArgReduce{Axis: axis, Min: true}, x), axis)
}

// TopK returns the k largest elements along an axis, largest first, and their indices as int64.
func (g *Graph) TopK(x Value, axis, k int) (values, indices Value) {
	out := bridge.BuildAll(g.builder(), 2, func(b *ir.Builder, in []*ir.Value) []*ir.Value {
		return b.AddAll(ops.TopK{Axis: axis}, in[0], ir.Ints(k))
	}, x)
	return out[0], out[1]
}

// CumSum returns the running sum along an axis.
func (g *Graph) CumSum(x Value, axis int) Value { return g.apply(ops.Cumulative{}, x, g.ints(axis)) }
