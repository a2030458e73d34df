package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// A refCounter frees weights as soon as a pass has replaced them, so that a model's old and new weights are never all
// in memory together. A constant is referred to by the old nodes that are still to be rebuilt, and by the new nodes.
type refCounter struct {
	*ir.References
	// uses counts every use of an old node's output, and of the new value that stands for it, be it only of its shape.
	uses map[*ir.Value]int
	// inputs are the new values that the current node reads. They are nil within an inlined branch, whose nodes hold no
	// references of their own.
	inputs []*ir.Value
	// rebuilt has the values whose nodes a rule has built again with other weights, while rebuilding the current node.
	rebuilt []*ir.Value
	// superseded has the new nodes that nothing uses any more. Their weights may be gone.
	superseded map[*ir.Node]bool
}

func newRefCounter(load ir.Load, g *ir.Graph) *refCounter {
	l := &refCounter{
		References: load.References(g), uses: make(map[*ir.Value]int, 2*len(g.Nodes)), superseded: map[*ir.Node]bool{},
	}
	g.EachUse(func(v *ir.Value) {
		if v.Node != nil {
			l.uses[v]++
		}
	})
	return l
}

// transfer passes the references of an old node on to the nodes that were added for it, and to its outputs.
// The inputs are the new values that stand for the old node's.
func (l *refCounter) transfer(old *ir.Node, inputs []*ir.Value, copies ir.ValueMap, added []*ir.Node) {
	for _, n := range added {
		n.EachUse(l.Add)
	}
	for _, output := range old.Outputs {
		v := copies[output]
		uses := l.uses[output]
		l.uses[v] += uses
		for range uses {
			l.Add(v)
		}
	}

	original := ir.Node{Op: old.Op, Inputs: inputs}
	original.EachUse(l.Drop)
	for _, v := range l.rebuilt {
		wasLastUse := l.uses[v] == 1 && slices.Contains(inputs, v) && !isUsedBy(v, added)
		if wasLastUse && !l.superseded[v.Node] {
			l.superseded[v.Node] = true
			v.Node.EachUse(l.Drop)
		}
	}
	l.rebuilt = l.rebuilt[:0]
}

// markInputLastRead lets a rule free a constant input of the current node as it reads it, if nothing else refers to it.
func (l *refCounter) markInputLastRead(v *ir.Value) {
	if l != nil && slices.Contains(l.inputs, v) {
		l.MarkLastRead(v)
	}
}

// markWeightsLastRead is markInputLastRead for the weights of the node that makes x, which a rule is about to
// supersede.
func (l *refCounter) markWeightsLastRead(x, weights *ir.Value) {
	if l != nil && l.uses[x] == 1 && slices.Contains(l.inputs, x) && !l.superseded[x.Node] {
		l.MarkLastRead(weights)
	}
}

func isUsedBy(v *ir.Value, nodes []*ir.Node) bool {
	return slices.ContainsFunc(nodes, func(n *ir.Node) bool { return slices.Contains(n.Inputs, v) })
}
