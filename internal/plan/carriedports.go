package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// This file finds, at load, what a model's ports mean to a stream that carries them.

// findKVCaches reports for each input of a graph whether it is a KV cache.
func findKVCaches(g *ir.Graph) []bool {
	isPast := map[*ir.Value]bool{}
	for _, n := range g.Nodes {
		switch op := n.Op.(type) {
		case ops.CacheWrite:
			isPast[n.Inputs[ops.CachePast]] = true
		case ir.If:
			for _, branch := range op.Subgraphs() {
				for i, isCache := range findKVCaches(branch) {
					isPast[n.Inputs[1+i]] = isPast[n.Inputs[1+i]] || isCache
				}
			}
		}
	}

	caches := make([]bool, len(g.Inputs))
	for i, v := range g.Inputs {
		caches[i] = isPast[v]
	}
	return caches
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

// findPlaceholders reports for each output of a graph whether it may be a placeholder.
func findPlaceholders(g *ir.Graph) []bool {
	placeholders := make([]bool, len(g.Outputs))
	for i, v := range g.Outputs {
		placeholders[i] = mayBePlaceholder(v)
	}
	return placeholders
}
