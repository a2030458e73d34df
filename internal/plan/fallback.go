package plan

import (
	"errors"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Fallbacks lists the nodes of g that would not run on the target's device, and why. It fails when the target cannot
// run g at all. It allocates and builds nothing on the device.
func Fallbacks(g *ir.Graph, target Target) ([]ir.UnsupportedNode, error) {
	if err := target.Device.Check(target.Settings); err != nil {
		return nil, err
	}
	nodes, err := nodesOffDevice(g, target)
	if err != nil {
		return nil, err
	}
	if len(nodes) > 0 && (target.Strict || target.Fallback == nil) {
		return nil, &ir.UnsupportedError{Nodes: nodes}
	}
	return nodes, nil
}

// nodesOffDevice lists the nodes of g and of its subgraphs that run, but not on the device.
func nodesOffDevice(g *ir.Graph, target Target) (nodes []ir.UnsupportedNode, _ error) {
	p, err := partitionGraph(g, target)
	if err != nil {
		return nil, err
	}

	readers := p.Readers()
	for _, n := range p.Nodes {
		reason := p.fallbackReason[n]
		if controlFlow, ok := n.Op.(ir.ControlFlow); ok {
			for _, subgraph := range controlFlow.Subgraphs() {
				inner, err := nodesOffDevice(subgraph, target)
				if err != nil {
					return nil, err
				}
				nodes = append(nodes, inner...)
			}
		} else if isDynamic(n.Op) && !isHostsOwn(n.Op) && target.Fallback != nil {
			reason = errors.New("the size of its result depends on the data")
		}
		if reason != nil && isRead(n, readers) {
			nodes = append(nodes, ir.UnsupportedNode{Node: n.Name, Operator: ir.Name(n.Op), Reason: reason.Error()})
		}
	}
	return nodes, nil
}

// isHostsOwn reports whether an op computes nothing from tensors. Random numbers reach a device as an input does, so that a seed
// gives the same ones on all.
func isHostsOwn(op ir.Op) bool {
	switch op.(type) {
	case ops.SequenceOp, ops.Random:
		return true
	}
	return false
}

// isRead reports whether anything reads the elements of a node's outputs. If not, the node is there only for its
// shapes.
func isRead(n *ir.Node, readers map[*ir.Value][]*ir.Node) bool {
	return slices.ContainsFunc(n.Outputs, func(v *ir.Value) bool { return readers[v] != nil })
}
