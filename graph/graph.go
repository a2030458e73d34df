// Package graph builds a model in code, from the operators that model files use.
//
// Make a [Graph], declare its inputs, apply operators to the [Value] that each call returns, and name the outputs. Then
// pass the graph to anylane.Compile, or to anylane.Validate to learn whether a device could run it. No call here
// returns an error: the graph keeps the first mistake, with the file and line of the call, and those two report it.
//
// Images are channels-last, [batch, height, width, channels]. An axis below zero counts from the end. Element-wise
// operators broadcast as NumPy does, and need operands of one type.
package graph

import (
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Graph is a model under construction. It is for one goroutine at a time.
type Graph ir.Draft

// A Value is an input of a graph, a constant, or the result of an operator.
type Value bridge.Value

// Type returns the type of the elements. After a mistake in the graph it means nothing.
func (v Value) Type() tensor.Type { return v.info().Type }

// Shape returns the dimensions, with -1 for each that only a run decides. It is nil if not even their number is known,
// as after a mistake in the graph.
func (v Value) Shape() []int {
	if v.info().Unranked {
		return nil
	}
	return append([]int{}, v.info().Shape...)
}

func (v Value) info() ir.Info {
	if inner := bridge.Unwrap(v); inner != nil {
		return inner.Info
	}
	return ir.Info{Unranked: true}
}

// New returns an empty graph.
func New() *Graph { return new(Graph) }

func (g *Graph) draft() *ir.Draft { return (*ir.Draft)(g) }

// Dim returns a dimension for Input that each run may choose. The name is only for messages.
func (g *Graph) Dim(name string) int {
	if g == nil {
		return ir.Unknown
	}
	return g.draft().Dim(name)
}

// Input declares an input. Each dimension is a fixed size or comes from Dim.
func (g *Graph) Input(name string, t tensor.Type, shape ...int) Value {
	return bridge.Build[Value](g.draft(), func(*ir.Builder, []*ir.Value) *ir.Value {
		return g.draft().Input(name, ir.Info{Type: t, Shape: shape})
	})
}

// Const returns a constant, such as weights. The tensor must not change until the graph has been compiled.
func (g *Graph) Const(t *tensor.Tensor) Value {
	if t.Err() == nil {
		t = tensor.OfBytes(t.Type(), t.Bytes(), t.Shape()...) // a shape of its own, which the model may keep
	}
	if err := t.Err(); err != nil {
		return g.fail(err)
	}
	return g.wrap(ir.Const(t))
}

// Output makes v an output.
func (g *Graph) Output(name string, v Value) {
	bridge.Build(g.draft(), func(_ *ir.Builder, in []*ir.Value) *ir.Value {
		g.draft().Output(name, in[0])
		return in[0]
	}, v)
}

func (g *Graph) wrap(v *ir.Value) Value { return bridge.Wrap[Value](g.draft(), v) }

func (g *Graph) fail(err error) Value { return bridge.Fail[Value](g.draft(), err) }

func (g *Graph) apply(op ir.Op, operands ...Value) Value {
	return bridge.Apply(g.draft(), op, operands...)
}

func (g *Graph) ints(list ...int) Value { return g.wrap(ir.Ints(list...)) }

// scalar returns a constant of the type of like.
func (g *Graph) scalar(value float64, like Value) Value {
	if like.info().Absent() {
		return like
	}
	return g.wrap(ir.Scalar(like.Type(), value))
}
