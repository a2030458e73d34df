package passes

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// ChooseOutputs returns a model that computes only the chosen part of the source's outputs. It leaves the source as
// it is.
func ChooseOutputs(source *ir.Model, choice ir.OutputChoice) (*ir.Model, error) {
	model := source
	if choice.Only != nil {
		kept, err := findOutputs(model, choice.Only)
		if err != nil {
			return nil, fmt.Errorf("choosing outputs: %w", err)
		}
		model = keepOutputs(model, kept)
	}
	if choice.LastPosition == nil {
		return model, nil
	}

	sliced, err := findOutputs(model, choice.LastPosition)
	if err == nil {
		model, err = keepLastPosition(model, sliced)
	}
	if err != nil {
		return nil, fmt.Errorf("keeping the last position: %w", err)
	}
	return model, nil
}

// findOutputs returns the indices of the named outputs, in the model's order and each once.
func findOutputs(m *ir.Model, names []string) ([]int, error) {
	var all []string
	indexOf := map[string]int{}
	for i, port := range m.Outputs {
		all = append(all, port.Name)
		indexOf[port.Name] = i
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("no output is named, expected some of %q", all)
	}

	var found []int
	for _, name := range names {
		i, exists := indexOf[name]
		if !exists {
			return nil, fmt.Errorf("the model has no output %q, expected one of %q", name, all)
		}
		found = append(found, i)
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// keepOutputs drops the other outputs, and the nodes and the variables that only they need.
func keepOutputs(source *ir.Model, kept []int) *ir.Model {
	requireMemoryFor(source.Graph)
	model := new(*source)
	model.Graph = &ir.Graph{Inputs: source.Graph.Inputs}
	model.Outputs = nil
	g := model.Graph
	for _, i := range kept {
		model.Outputs = append(model.Outputs, source.Outputs[i])
		g.Outputs = append(g.Outputs, source.Graph.Outputs[i])
	}
	keepVariables(model, source)

	// Prune alone would keep every ShapeCheck, and with it the dropped nodes whose shapes it reads.
	wasNeeded := source.Graph.Ancestors(source.Graph.Outputs)
	isNeeded := source.Graph.Ancestors(g.Outputs)
	isDropped := map[*ir.Node]bool{}
	isDroppedInput := map[*ir.Value]bool{}
	for _, v := range source.Graph.Inputs {
		isDroppedInput[v] = true
	}
	for _, v := range g.Inputs {
		delete(isDroppedInput, v)
	}
	comesFromDropped := func(v *ir.Value) bool { return v != nil && (isDropped[v.Node] || isDroppedInput[v]) }
	for _, n := range source.Graph.Nodes {
		if wasNeeded[n] && !isNeeded[n] || slices.ContainsFunc(n.Inputs, comesFromDropped) {
			isDropped[n] = true
		} else {
			g.Nodes = append(g.Nodes, n)
		}
	}
	g.Prune()
	return model
}

// keepVariables gives a model the variables of its source on which its outputs depend, in this run or in a later one.
func keepVariables(model, source *ir.Model) {
	before, after := source.Graph.Inputs[len(source.Inputs):], source.Graph.Outputs[len(source.Outputs):]
	next := map[*ir.Value]*ir.Value{}
	for i, v := range before {
		next[v] = after[i]
	}

	isNeeded, isVisited := map[*ir.Value]bool{}, map[*ir.Node]bool{}
	for pending := slices.Clone(model.Graph.Outputs); len(pending) > 0; {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		switch {
		case v == nil:
		case v.Node != nil && !isVisited[v.Node]:
			isVisited[v.Node] = true
			pending = append(pending, v.Node.Inputs...)
		case next[v] != nil && !isNeeded[v]:
			isNeeded[v] = true
			pending = append(pending, next[v])
		}
	}

	g := model.Graph
	g.Inputs, model.Variables = slices.Clone(source.Graph.Inputs[:len(source.Inputs)]), nil
	for i, v := range source.Variables {
		if isNeeded[before[i]] {
			model.Variables = append(model.Variables, v)
			g.Inputs, g.Outputs = append(g.Inputs, before[i]), append(g.Outputs, after[i])
		}
	}
}
