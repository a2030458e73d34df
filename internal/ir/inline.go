package ir

import (
	"cmp"
	"fmt"
	"slices"
)

// ValueMap has what stands for each value of a graph that is being rebuilt.
type ValueMap map[*Value]*Value

// Lookup returns the copy of each value. Constants, and inputs that are left out, stand for themselves.
func (c ValueMap) Lookup(values []*Value) []*Value {
	found := make([]*Value, len(values))
	for i, v := range values {
		found[i] = cmp.Or(c[v], v)
	}
	return found
}

// Inline adds the nodes of a model, applied to the given inputs, and returns its outputs. Its variables become this
// model's, anew for each call.
func (d *ModelBuilder) Inline(m *Model, inputs []*Value) []*Value {
	if len(inputs) != len(m.Inputs) {
		d.builder.Fail(fmt.Errorf("got %d inputs, expected %d", len(inputs), len(m.Inputs)))
		return nil
	}

	for i, v := range m.Graph.Inputs[:len(inputs)] {
		if !inputs[i].alwaysMatches(v.Info) {
			d.builder.Fail(fmt.Errorf("input %q is %v, expected %v", m.Inputs[i].Name, inputs[i].Info, v.Info))
		}
	}
	var hidden []*Value
	for _, v := range m.Graph.Inputs[len(inputs):] {
		hidden = append(hidden, &Value{Info: v.Info, Name: v.Name})
	}

	outputs := d.builder.InlineGraph(m.Graph, slices.Concat(inputs, hidden))
	names := UniqueNames{}
	for _, v := range d.variables {
		names.Take(v.Name)
	}
	for i, v := range m.Variables {
		v.Name = names.Take(v.Name)
		d.variables = append(d.variables, threadedVariable{v, hidden[i], outputs[len(m.Outputs)+i]})
	}
	return outputs[:len(m.Outputs)]
}

// InlineGraph adds the nodes of a graph, applied to a value for each of its inputs, and returns its outputs. It leaves the
// graph as it is.
func (b *Builder) InlineGraph(g *Graph, inputs []*Value) []*Value {
	copies := ValueMap{}
	for i, v := range g.Inputs {
		copies[v] = inputs[i]
	}

	defer func(label string) { b.Label = label }(b.Label)
	for _, n := range g.Nodes {
		b.Label = n.Name
		for i, v := range b.AddAll(n.Op, copies.Lookup(n.Inputs)...) {
			copies[n.Outputs[i]] = v
		}
	}
	return copies.Lookup(g.Outputs)
}

// WithOwnConstants returns a copy of the graph that shares no constant's memory with it.
func (g *Graph) WithOwnConstants() *Graph { return g.withOwnConstants(ValueMap{}) }

func (g *Graph) withOwnConstants(copies ValueMap) *Graph {
	lookup := func(values []*Value) []*Value {
		for _, v := range values {
			if v != nil && v.Const != nil && copies[v] == nil {
				copies[v] = &Value{Info: InfoOf(Allocated(v.Const.Clone())), Name: v.Name}
			}
		}
		return copies.Lookup(values)
	}

	result := &Graph{Inputs: slices.Clone(g.Inputs)}
	for _, n := range g.Nodes {
		node := &Node{Name: n.Name, Op: n.Op, Inputs: lookup(n.Inputs)}
		if controlFlow, ok := n.Op.(ControlFlow); ok {
			var subgraphs []*Graph
			for _, subgraph := range controlFlow.Subgraphs() {
				subgraphs = append(subgraphs, subgraph.withOwnConstants(copies))
			}
			node.Op = controlFlow.WithSubgraphs(subgraphs)
		}
		for _, v := range n.Outputs {
			copies[v] = &Value{Info: v.Info, Name: v.Name, Node: node}
		}
		node.Outputs = copies.Lookup(n.Outputs)
		result.Nodes = append(result.Nodes, node)
	}
	result.Outputs = lookup(g.Outputs)
	return result
}

// alwaysMatches reports whether v fits a description on every run. A dimension that varies does not fit a fixed one,
// which may already have been folded into constants.
func (v Info) alwaysMatches(want Info) bool {
	fits := func(d, w int) bool { return d == w || w == Unknown }
	return v.Type == want.Type && (want.Unranked || !v.Unranked && slices.EqualFunc(v.Shape, want.Shape, fits))
}
