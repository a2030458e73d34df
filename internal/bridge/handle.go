package bridge

import "github.com/anylane/anylane/internal/ir"

// The public types graph.Graph and graph.Value each embed a type of this file under an unexported name. All that they
// inherit is one unexported method, through which the functions here reach their contents and users cannot.

// A Graph is the contents of a graph.Graph.
type Graph struct{ builder ir.ModelBuilder }

func (g *Graph) contents() *Graph { return g }

// publicGraph is *graph.Graph, which this package cannot import.
type publicGraph[G any] interface {
	*G
	contents() *Graph
}

// NewGraph returns a public graph that starts as a model, as in NewGraph[graph.Graph](model).
func NewGraph[G any, P publicGraph[G]](model *ir.Model) P {
	g := P(new(G))
	g.contents().builder = *ir.ModelBuilderOf(model)
	return g
}

// BuilderOf returns the builder in a public graph, or nil for a nil one.
func BuilderOf[G any, P publicGraph[G]](g P) *ir.ModelBuilder {
	if g == nil {
		return nil
	}
	return &g.contents().builder
}

// A Value is the contents of a graph.Value.
type Value struct {
	owner *ir.ModelBuilder
	value *ir.Value
}

func (v *Value) contents() *Value { return v }

// publicValue is *graph.Value.
type publicValue[V any] interface {
	*V
	contents() *Value
}

// Wrap returns the public form of a value of owner. That of nil stands for an optional operand which is left out.
func Wrap[V any, P publicValue[V]](owner *ir.ModelBuilder, v *ir.Value) (public V) {
	*P(&public).contents() = Value{owner, v}
	return public
}

// Unwrap returns the value behind a public one, or nil for the zero one.
func Unwrap[V any, P publicValue[V]](public V) *ir.Value { return P(&public).contents().value }
