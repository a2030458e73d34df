package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// This file finds, at load, what a model's ports mean to a stream that carries them.

// pastOf returns the input of g to which a value appends, in any branch that makes it, or none.
func pastOf(g *ir.Graph, v *ir.Value) int {
	if v.Node == nil {
		return none
	}
	switch op := v.Node.Op.(type) {
	case ops.CacheWrite:
		return slices.Index(g.Inputs, v.Node.Inputs[ops.CachePast])
	case ir.If:
		output := slices.Index(v.Node.Outputs, v)
		for _, branch := range op.Subgraphs() {
			if input := pastOf(branch, branch.Outputs[output]); input != none {
				return slices.Index(g.Inputs, v.Node.Inputs[1+input])
			}
		}
	}
	return none
}

// findPasts returns pastOf for each output of a graph.
func findPasts(g *ir.Graph) []int {
	pasts := make([]int, len(g.Outputs))
	for i, v := range g.Outputs {
		pasts[i] = pastOf(g, v)
	}
	return pasts
}

// isPlaceholder reports whether a shape is that of the empty constant which a merged decoder gives in place of the keys and
// values of its cross-attention, once it has been given them: [0, heads, 1, size].
func isPlaceholder(shape []int) bool { return len(shape) == 4 && shape[0] == 0 && shape[2] == 1 }

// mayBePlaceholder reports whether a value is such a constant, in any branch that makes it.
func mayBePlaceholder(v *ir.Value) bool {
	if v.Node == nil {
		return v.Const != nil && isPlaceholder(v.Shape)
	}
	branching, ok := v.Node.Op.(ir.If)
	if !ok {
		return false
	}
	i := slices.Index(v.Node.Outputs, v)
	return mayBePlaceholder(branching.Then.Outputs[i]) || mayBePlaceholder(branching.Else.Outputs[i])
}

// findPlaceholders reports for each output of a model's graph whether it may be a placeholder. No variable is.
func findPlaceholders(m *ir.Model) []bool {
	placeholders := make([]bool, len(m.Graph.Outputs))
	for i, v := range m.Graph.Outputs[:len(m.Outputs)] {
		placeholders[i] = mayBePlaceholder(v)
	}
	return placeholders
}
