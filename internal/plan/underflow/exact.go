package underflow

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// exactOperands returns the inputs of a node for which a float16 has too few digits: coordinates, of which it would lose a part
// of a pixel, and values that are looked up, compared with a model's thresholds, or read as bits.
func exactOperands(n *ir.Node) []*ir.Value {
	switch n.Op.(type) {
	case ops.GridSample, ops.RoiAlign, ops.MaxRoiPool:
		return n.Inputs[1:2]
	case ops.TreeEnsemble, ops.Find, ops.BitCast:
		return n.Inputs[:1]
	}
	return nil
}

// keepExactOperands keeps such operands in float32, from the nodes that compute them through those that only move them.
func (an *analysis) keepExactOperands(g *ir.Graph) {
	exact := map[*ir.Node]bool{}
	for _, n := range slices.Backward(g.Nodes) {
		operands := exactOperands(n)
		if exact[n] {
			an.require(n, Float32Result)
			_, views := n.Op.(ir.Viewer)
			_, moves := n.Op.(ir.DataMovement)
			if views || moves {
				operands = n.Inputs
			}
		}

		for _, v := range operands {
			if v != nil && v.Node != nil && ir.IsFloat(v.Type) {
				exact[v.Node] = true
			}
		}
	}
}
