// Package passes rewrites a graph once, at load, into one that computes the same with less work.
//
// A pass rebuilds the graph node by node, and offers each node to a list of rules. A rule looks back at what has been
// rebuilt so far and may return a replacement; whatever that leaves unused is pruned. A node that is left with only a
// Shape to read it stays in the graph, but the planner never runs it, so that it does not block a fusion.
package passes

import (
	"github.com/anylane/anylane/internal/ir"
)

// Optimise applies the rewrites that suit every device. It leaves g as it is.
func Optimise(g *ir.Graph) (*ir.Graph, error) {
	g, err := rewrite(g, simplify, sinkTranspose, recogniseActivation, recogniseNorm)
	if err != nil {
		return nil, err
	}
	if g, err = rewrite(g, absorbPad, absorbAffine, hoistOverReshape); err != nil {
		return nil, err
	}
	return rewrite(g, splitPhases)
}

// Fuse joins element-wise nodes into chains, chains onto the convolutions and products before them, and the parts of
// attention, as far as a device accepts the resulting nodes.
func Fuse(g *ir.Graph, accepts func(*ir.Node) bool) (*ir.Graph, error) {
	return rewrite(g, fuser(accepts).fuse, fuser(accepts).attend)
}
