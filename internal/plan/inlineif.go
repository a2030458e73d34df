package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// An If is inlined by putting both of its branches into the graph around it, with a selectBranch for each output. The
// condition is then part of a plan's key, and each plan holds only the branch that is taken. That saves the cuts
// between stages which an If that is decided at run time needs.

// selectBranch is what remains of an inlined If. Its output is its second input when its first is true, and its third
// otherwise. The planner never looks at the side that is not selected.
type selectBranch struct{}

// String is the name in messages.
func (selectBranch) String() string { return "If" }

// ShapeInputs implements ir.HasShapeInputs.
func (selectBranch) ShapeInputs() []int { return []int{0} }

// Infer implements ir.Op.
func (selectBranch) Infer(in []ir.Info) ([]ir.Info, error) {
	return []ir.Info{ir.Union(in[1], in[2])}, nil
}

// An inlinedIf records one If that has been inlined.
type inlinedIf struct {
	origin    *ir.Node
	condition *ir.Value
	inputs    []*ir.Value
	nodes     []*ir.Node // those of both branches, and the selectBranch nodes
}

// An inlinedGraph is a copy of a graph, with its Ifs inlined.
type inlinedGraph struct {
	ir.Graph
	ifs        []*inlinedIf
	enclosing  map[*ir.Node][]*inlinedIf // outermost first
	notInlined map[*ir.Node]bool         // the Ifs of the original that are decided at run time

	// checks are the values that the planner infers although nothing reads them: the output of each ir.ShapeCheck, or
	// for a check in a branch, of a selectBranch that reaches it only when the branch is taken.
	checks []*ir.Value
}

// inlineIfs copies g with every If inlined, except those in notInlined. It adds to that set any If with a branch that
// cannot take the values which it is given here; the copy is then of no use.
func inlineIfs(g *ir.Graph, notInlined map[*ir.Node]bool) *inlinedGraph {
	out := &inlinedGraph{enclosing: map[*ir.Node][]*inlinedIf{}, notInlined: notInlined}
	out.Inputs = g.Inputs
	out.Outputs = out.addGraph(g, g.Inputs, nil)
	return out
}

// addGraph copies the nodes of source, applied to the given inputs, and returns its outputs.
func (g *inlinedGraph) addGraph(source *ir.Graph, inputs []*ir.Value, enclosing []*inlinedIf) []*ir.Value {
	copies := ir.ValueMap{}
	for i, v := range source.Inputs {
		copies[v] = inputs[i]
	}

	for _, n := range source.Nodes {
		in := copies.Lookup(n.Inputs)
		var out []*ir.Value
		if op, ok := n.Op.(ir.If); ok && !g.notInlined[n] && !slices.ContainsFunc(n.Outputs, isSequence) {
			out = g.addIf(n, op, in, enclosing)
		} else {
			out = g.addNode(&ir.Node{Name: n.Name, Op: n.Op, Inputs: in}, n.Outputs, enclosing)
		}

		if _, isCheck := n.Op.(ir.ShapeCheck); isCheck {
			g.checks = append(g.checks, out[0])
		}
		for i, v := range n.Outputs {
			copies[v] = out[i]
		}
	}
	return copies.Lookup(source.Outputs)
}

// isSequence reports whether v is a list of tensors, which no static stage can hold.
func isSequence(v *ir.Value) bool { return v.IsSequence }

// addIf inlines one If, and returns its outputs.
func (g *inlinedGraph) addIf(n *ir.Node, op ir.If, in []*ir.Value, enclosing []*inlinedIf) []*ir.Value {
	inlined := &inlinedIf{origin: n, condition: in[0], inputs: in[1:]}
	enclosing = append(slices.Clip(enclosing), inlined)
	addSelect := func(ifTrue, ifFalse, like *ir.Value) *ir.Value {
		selection := &ir.Node{Name: n.Name, Op: selectBranch{}, Inputs: []*ir.Value{inlined.condition, ifTrue, ifFalse}}
		return g.addNode(selection, []*ir.Value{like}, enclosing)[0]
	}

	firstThenCheck := len(g.checks)
	thenOutputs := g.addGraph(op.Then, inlined.inputs, enclosing)
	firstElseCheck := len(g.checks)
	elseOutputs := g.addGraph(op.Else, inlined.inputs, enclosing)

	for i := firstThenCheck; i < len(g.checks); i++ {
		ifTrue, ifFalse := g.checks[i], ir.Scalar(tensor.Bool, 1)
		if i >= firstElseCheck {
			ifTrue, ifFalse = ifFalse, ifTrue
		}
		g.checks[i] = addSelect(ifTrue, ifFalse, &ir.Value{Info: g.checks[i].Info})
	}

	outputs := make([]*ir.Value, len(n.Outputs))
	for i, v := range n.Outputs {
		outputs[i] = addSelect(thenOutputs[i], elseOutputs[i], v)
	}
	g.ifs = append(g.ifs, inlined)
	return outputs
}

// addNode appends a node, and gives it new outputs that are described like the given ones.
func (g *inlinedGraph) addNode(n *ir.Node, like []*ir.Value, enclosing []*inlinedIf) []*ir.Value {
	for _, v := range like {
		n.Outputs = append(n.Outputs, &ir.Value{Info: v.Info, Name: v.Name, Node: n})
	}
	g.Nodes = append(g.Nodes, n)
	g.enclosing[n] = enclosing
	if len(enclosing) == 0 {
		return n.Outputs
	}

	_, err := ir.Infer(n.Op, n.Infos())
	for _, inlined := range enclosing {
		inlined.nodes = append(inlined.nodes, n)
		if err != nil {
			g.notInlined[inlined.origin] = true
		}
	}
	return n.Outputs
}
