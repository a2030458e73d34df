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

// Inline adds the nodes of a model, applied to the given inputs, and returns its outputs. It leaves the model as it is.
func (b *Builder) Inline(m *Model, inputs []*Value) []*Value {
	if len(inputs) != len(m.Inputs) {
		b.Fail(fmt.Errorf("got %d inputs, expected %d", len(inputs), len(m.Inputs)))
		return nil
	}

	copies := ValueMap{}
	for i, v := range m.Graph.Inputs {
		copies[v] = inputs[i]
		if !inputs[i].alwaysMatches(v.Info) {
			b.Fail(fmt.Errorf("input %q is %v, expected %v", m.Inputs[i].Name, inputs[i].Info, v.Info))
		}
	}

	defer func(label string) { b.Label = label }(b.Label)
	for _, n := range m.Graph.Nodes {
		b.Label = n.Name
		for i, v := range b.AddAll(n.Op, copies.Lookup(n.Inputs)...) {
			copies[n.Outputs[i]] = v
		}
	}
	return copies.Lookup(m.Graph.Outputs)
}

// alwaysMatches reports whether v fits a description on every run. A dimension that varies does not fit a fixed one,
// which may already have been folded into constants.
func (v Info) alwaysMatches(want Info) bool {
	fits := func(d, w int) bool { return d == w || w == Unknown }
	return v.Type == want.Type && (want.Unranked || !v.Unranked && slices.EqualFunc(v.Shape, want.Shape, fits))
}
