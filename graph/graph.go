package graph

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Graph is a model under construction. It is for one goroutine at a time. The zero Graph is empty and ready to use.
type Graph struct{ graphContents }

// A Value is an input of a graph, a constant, or the result of an operator. The zero Value leaves out an operand that is
// optional. Values may be compared with ==.
type Value struct{ valueContents }

// These let packages anylane and vision reach into a Graph and a Value, with no exported method for it.
type (
	graphContents = bridge.Graph
	valueContents = bridge.Value
)

// Only package bridge reads these fields, which the linter cannot see.
var _, _ = Graph{}.graphContents, Value{}.valueContents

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

func (g *Graph) builder() *ir.ModelBuilder { return bridge.BuilderOf(g) }

// Dim returns a dimension for Input that each run may choose. The name is only for messages. It is a mistake to
// give it to another method, or to a graph that has no Dim of that name.
func (g *Graph) Dim(name string) int {
	if g == nil {
		return ir.Unknown
	}
	return g.builder().Dim(name)
}

// Input declares an input. Each dimension is a fixed size or comes from Dim.
func (g *Graph) Input(name string, t tensor.Type, shape ...int) Value {
	return bridge.Build[Value](g.builder(), func(*ir.Builder, []*ir.Value) *ir.Value {
		return g.builder().Input(name, ir.Info{Type: t, Shape: shape})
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

// Scalar returns a constant of no dimensions, which broadcasts to any shape.
func (g *Graph) Scalar(t tensor.Type, value float64) Value {
	if _, err := tensor.Size(t); err != nil {
		return g.fail(err)
	}
	return g.wrap(ir.Scalar(t, value))
}

// Output makes v an output.
func (g *Graph) Output(name string, v Value) {
	bridge.Build(g.builder(), func(_ *ir.Builder, in []*ir.Value) *ir.Value {
		g.builder().Output(name, in[0])
		return in[0]
	}, v)
}

// wrap returns v as a Value of g. That of nil is an operand which is left out.
func (g *Graph) wrap(v *ir.Value) Value { return bridge.Wrap[Value](g.builder(), v) }

// fail records a mistake, and returns a placeholder.
func (g *Graph) fail(err error) Value { return bridge.Fail[Value](g.builder(), err) }

// apply adds one primitive.
func (g *Graph) apply(op ir.Op, operands ...Value) Value {
	return bridge.Apply(g.builder(), op, operands...)
}

// A formula adds primitives on operands that are known to be from the builder's graph.
type formula = func(b *ir.Builder, in []*ir.Value) *ir.Value

func (g *Graph) build(f formula, operands ...Value) Value {
	return bridge.Build(g.builder(), f, operands...)
}

// unary is build for a formula of one operand.
func (g *Graph) unary(x Value, f func(b *ir.Builder, x *ir.Value) *ir.Value) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value { return f(b, in[0]) }, x)
}

// unaryFloat is unary for a formula whose parameters an integer type would round.
func (g *Graph) unaryFloat(x Value, f func(b *ir.Builder, x *ir.Value) *ir.Value) Value {
	if !ir.IsFloat(x.Type()) && !x.info().Absent() {
		return g.fail(fmt.Errorf("the input is %v, expected a floating-point type", x.Type()))
	}
	return g.unary(x, f)
}

// optional lets the zero Value stand for an operand that is left out.
func (g *Graph) optional(v Value) Value {
	if v == (Value{}) {
		return g.wrap(nil)
	}
	return v
}

// ints returns a constant vector of int64.
func (g *Graph) ints(list ...int) Value {
	if slices.ContainsFunc(list, ir.IsNamedDim) {
		return g.fail(errors.New("got a Dim, which only Input takes, expected a fixed number"))
	}
	return g.wrap(ir.Ints(list...))
}

// scalar returns a constant of the type of like.
func (g *Graph) scalar(value float64, like Value) Value {
	if like.info().Absent() {
		return like
	}
	return g.wrap(ir.Scalar(like.Type(), value))
}
