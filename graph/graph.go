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
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Graph is a model under construction. It is for one goroutine at a time.
type Graph ir.Draft

// A Value is an input of a graph, a constant, or the result of an operator.
type Value struct {
	graph *Graph
	value *ir.Value
}

// New returns an empty graph.
func New() *Graph { return new(Graph) }

func (g *Graph) draft() *ir.Draft { return (*ir.Draft)(g) }

// Dim returns a dimension for Input that each run may choose. The name is only for messages.
func (g *Graph) Dim(name string) int { return g.draft().Dim(name) }

// Input declares an input. Each dimension is a fixed size or comes from Dim.
func (g *Graph) Input(name string, t tensor.Type, shape ...int) Value {
	return Value{g, g.draft().Input(name, ir.Info{Type: t, Shape: shape})}
}

// Const returns a constant, such as weights. The tensor must not change until the graph has been compiled.
func (g *Graph) Const(t *tensor.Tensor) Value {
	if t.Err() == nil {
		t = tensor.OfBytes(t.Type(), t.Bytes(), t.Shape()...) // a shape of its own, which the model may keep
	}
	if err := t.Err(); err != nil {
		return g.fail("Const", err)
	}
	return Value{g, ir.Const(t)}
}

// Output makes v an output.
func (g *Graph) Output(name string, v Value) {
	if v.graph != g {
		g.fail("Output", errForeign)
		return
	}
	g.draft().Output(name, v.value)
}

var errForeign = errors.New("a value is not from this graph")

// caller returns the place in the user's program that called into this package.
func caller() string {
	counters := make([]uintptr, 8)
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters)])
	own, _ := frames.Next()
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, strings.TrimSuffix(own.Function, "caller")) {
			return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
		}
	}
}

func (g *Graph) fail(call string, err error) Value {
	g.draft().Builder().Fail(fmt.Errorf("%s at %s: %w", call, caller(), err))
	return Value{g, ir.Scalar(tensor.Float32, 0)}
}

// apply adds the node for a call.
func (g *Graph) apply(call string, op ir.Op, operands ...Value) Value {
	in := make([]*ir.Value, len(operands))
	for i, v := range operands {
		if in[i] = v.value; v.graph != g {
			return g.fail(call, errForeign)
		}
	}
	if _, err := ir.Infer(op, (&ir.Node{Inputs: in}).Infos()); err != nil {
		return g.fail(call, err)
	}
	b := g.draft().Builder()
	b.Label = caller()
	return Value{g, b.Add(op, in...)}
}

func (g *Graph) ints(list ...int) Value { return Value{g, ir.Ints(list...)} }

// scalar returns a constant of the type of like.
func (g *Graph) scalar(value float64, like Value) Value {
	if like.value == nil {
		return like
	}
	return Value{g, ir.Scalar(like.value.Type, value)}
}
