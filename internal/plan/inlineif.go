package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// choose is what remains of an inlined If, once for each of its outputs: it is its second input when its first is true,
// and its third otherwise. The planner never looks at the side that is not chosen.
type choose struct{}

func (choose) ShapeInputs() []int { return []int{0} }

func (choose) Infer(in []ir.Info) ([]ir.Info, error) { return []ir.Info{ir.Union(in[1], in[2])}, nil }

// A branching is one inlined If.
type branching struct {
	origin    *ir.Node
	condition *ir.Value
	inputs    []*ir.Value
	nodes     []*ir.Node // of both branches, and the choices
}

// A flat graph has both branches of its Ifs side by side.
type flat struct {
	ir.Graph
	within map[*ir.Node][]*branching
	all    []*branching
	// checks are the values that the planner resolves although nothing reads them: the output of each ir.ShapeCheck, or
	// for one in a branch, of a choice that reaches it only when the branch is taken.
	checks []*ir.Value
}

// inline copies g with every If opened up, except those that must be decided while running. It adds to those any If
// with a branch that cannot take the values which it is given here; the copy is then of no use.
func inline(g *ir.Graph, dynamic map[*ir.Node]bool) *flat {
	f := &flat{within: map[*ir.Node][]*branching{}}
	f.Inputs = g.Inputs
	f.Outputs = f.append(g, g.Inputs, dynamic, nil)
	return f
}

func (f *flat) append(g *ir.Graph, inputs []*ir.Value, dynamic map[*ir.Node]bool, within []*branching) []*ir.Value {
	copies := ir.ValueMap{}
	for i, v := range g.Inputs {
		copies[v] = inputs[i]
	}
	add := func(n *ir.Node, outputs []*ir.Value, within []*branching) {
		for _, v := range outputs {
			copies[v] = &ir.Value{Info: v.Info, Name: v.Name, Node: n}
			n.Outputs = append(n.Outputs, copies[v])
		}
		f.Nodes, f.within[n] = append(f.Nodes, n), within
		if len(within) == 0 {
			return
		}
		_, err := ir.Infer(n.Op, n.Infos())
		for _, b := range within {
			b.nodes = append(b.nodes, n)
			if err != nil {
				dynamic[b.origin] = true
			}
		}
	}
	for _, n := range g.Nodes {
		in := copies.Lookup(n.Inputs)
		op, ok := n.Op.(ir.If)
		if !ok || dynamic[n] {
			add(&ir.Node{Name: n.Name, Op: n.Op, Inputs: in}, n.Outputs, within)
			if _, asserts := n.Op.(ir.ShapeCheck); asserts {
				f.checks = append(f.checks, copies[n.Outputs[0]])
			}
			continue
		}
		b := &branching{origin: n, condition: in[0], inputs: in[1:]}
		inner := append(slices.Clip(within), b)
		firstThen := len(f.checks)
		yes := f.append(op.Then, b.inputs, dynamic, inner)
		firstElse := len(f.checks)
		no := f.append(op.Else, b.inputs, dynamic, inner)
		for i := firstThen; i < len(f.checks); i++ {
			guard := &ir.Node{Name: n.Name, Op: choose{}, Inputs: []*ir.Value{in[0], f.checks[i], ir.Scalar(tensor.Bool, 1)}}
			if i >= firstElse {
				slices.Reverse(guard.Inputs[1:])
			}
			add(guard, []*ir.Value{{Info: f.checks[i].Info}}, inner)
			f.checks[i] = guard.Outputs[0]
		}
		for i := range n.Outputs {
			add(&ir.Node{Name: n.Name, Op: choose{}, Inputs: []*ir.Value{in[0], yes[i], no[i]}}, n.Outputs[i:i+1], inner)
		}
		f.all = append(f.all, b)
	}
	return copies.Lookup(g.Outputs)
}
