package ir

import (
	"fmt"
	"slices"
)

// Inline adds the nodes of a model, applied to the given inputs, and returns its outputs. It leaves the model as it is.
func (b *Builder) Inline(m *Model, inputs []*Value) []*Value {
	if len(inputs) != len(m.Inputs) {
		b.Fail(fmt.Errorf("got %d inputs, expected %d", len(inputs), len(m.Inputs)))
		return nil
	}
	copies := map[*Value]*Value{}
	for i, v := range m.Graph.Inputs {
		if copies[v] = inputs[i]; !inputs[i].always(v.Info) {
			b.Fail(fmt.Errorf("input %q is %v, expected %v", m.Inputs[i].Name, inputs[i].Info, v.Info))
		}
	}
	find := func(values []*Value) []*Value {
		found := slices.Clone(values)
		for i, v := range values {
			if c := copies[v]; c != nil {
				found[i] = c
			}
		}
		return found
	}
	defer func(label string) { b.Label = label }(b.Label)
	for _, n := range m.Graph.Nodes {
		b.Label = n.Name
		for i, v := range b.AddAll(n.Op, find(n.Inputs)...) {
			copies[n.Outputs[i]] = v
		}
	}
	return find(m.Graph.Outputs)
}

// always reports whether v fits a description on every run. A dimension that varies does not fit a fixed one, which
// may already have been folded into constants.
func (v Info) always(want Info) bool {
	fits := func(d, w int) bool { return d == w || w == Unknown }
	return v.Type == want.Type && (want.Unranked || !v.Unranked && slices.EqualFunc(v.Shape, want.Shape, fits))
}
