package passes

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A rule returns what replaces the only output of op applied to in, or nil to let it be.
type rule func(r *rewriter, op ir.Op, in []*ir.Value) *ir.Value

// A constantBudget bounds the constants that all the passes make. Without it, a long run of nodes that each make new
// weights from the last would fill memory. What it does not cover is computed in a run, whose memory is limited.
type constantBudget struct {
	folding ref.FoldBudget
	rules   float64 // bytes
}

// reserve takes from the budget the bytes of so many float32, if they are there.
func (a *constantBudget) reserve(elements float64) bool {
	if 4*elements > a.rules {
		return false
	}
	a.rules -= 4 * elements
	return true
}

// A rewriter runs one pass over one graph.
type rewriter struct {
	ir.Builder
	load   ir.Load
	rules  []rule
	budget *constantBudget
	// uses counts the reads of the elements of a value, by the nodes of the old graph. It is 0 for a value that a rule
	// made along the way, so that rules which need it do not share a pass with rules which make many.
	uses map[*ir.Value]int
	// wide has, for a float16 value, the float32 one that widenFloat16 uses in its place.
	wide map[*ir.Value]*ir.Value
	// unsigned has, for an int8 value, the uint8 one that is greater by 128.
	unsigned map[*ir.Value]*ir.Value
	made     map[string][]*ir.Value // by op and inputs, so that nothing is computed twice
	// quantised has the outputs of the ops.DynamicQuantise of a value.
	quantised map[*ir.Value][]*ir.Value
	// concats has the latest concatenation that begins or ends with a value.
	concats map[concatEnd]concatenation
	// current is the node of the old graph that is being rebuilt, and siblings returns that graph's convolutions.
	current     *ir.Node
	makesOutput bool // its first result is an output of that graph
	siblings    func() *siblings
	// refs is nil in a nested graph, whose old form is kept if the pass fails.
	refs *refCounter
}

// rewrite runs a pass over a whole model.
func rewrite(load ir.Load, g *ir.Graph, budget *constantBudget, rules ...rule) (*ir.Graph, error) {
	requireMemoryFor(g)
	r := newRewriter(load, budget, rules)
	r.refs = newRefCounter(load, g)
	return r.rebuild(g)
}

// requireMemoryFor comes before tables that have an entry for each node, which are allocated unchecked.
func requireMemoryFor(g *ir.Graph) { pages.Require(int64(len(g.Nodes)) * ir.NodeBytes) }

func newRewriter(load ir.Load, budget *constantBudget, rules []rule) *rewriter {
	r := &rewriter{
		load: load, rules: rules, budget: budget, uses: map[*ir.Value]int{}, made: map[string][]*ir.Value{},
		wide: map[*ir.Value]*ir.Value{}, unsigned: map[*ir.Value]*ir.Value{},
		quantised: map[*ir.Value][]*ir.Value{}, concats: map[concatEnd]concatenation{},
	}
	r.Fold = func(n *ir.Node) []*tensor.Tensor { return budget.folding.Fold(load, n) }
	return r
}

func (r *rewriter) rebuild(g *ir.Graph) (*ir.Graph, error) {
	for _, v := range g.Inputs {
		r.Input(v.Name, v.Like())
	}
	r.Graph.Outputs = r.append(g, r.Graph.Inputs, r.refs)
	if r.Err != nil {
		return nil, r.Err
	}
	r.Graph.Prune()
	return new(r.Graph), nil
}

// append rebuilds the nodes of g on the given inputs, and returns its outputs. The reference counts are g's, or nil.
func (r *rewriter) append(g *ir.Graph, inputs []*ir.Value, refs *refCounter) []*ir.Value {
	readers, copies := g.Readers(), ir.ValueMap{}
	siblings := sync.OnceValue(func() *siblings { return newSiblings(g, readers) })
	replace := func(old, with []*ir.Value) {
		for i, v := range with {
			copies[old[i]] = v
			r.uses[v] += len(readers[old[i]])
		}
	}

	replace(g.Inputs, inputs)
	for _, n := range g.Nodes {
		r.Label = n.Name
		r.current, r.siblings = n, siblings
		r.makesOutput = len(n.Outputs) > 0 && slices.Contains(readers[n.Outputs[0]], nil)
		r.Fail(r.load.Err())
		op, in := n.Op, copies.Lookup(n.Inputs)
		before := len(r.Graph.Nodes)
		if refs != nil {
			refs.inputs = in
		}

		branching, _ := op.(ir.If)
		switch {
		case r.Err != nil:
			return nil
		case branching.Then != nil && in[0].Const.Len() == 1: // a constant condition inlines its branch
			if refs != nil {
				refs.inputs = nil
			}
			replace(n.Outputs, r.append(branching.Branch(in[0].Const), in[1:], nil))
		case len(n.Outputs) == 1:
			replace(n.Outputs, []*ir.Value{r.add(r.nested(op), in...)})
		case isDynamicQuantise(op): // which each of several products may have asked for
			replace(n.Outputs, r.quantisedDynamically(in[0]))
		default:
			replace(n.Outputs, r.AddAll(r.nested(op), dequantiseRecurrentWeights(r, op, in)...))
		}
		if refs != nil && r.Err == nil {
			refs.transfer(n, in, copies, r.Graph.Nodes[before:])
		}
	}
	return copies.Lookup(g.Outputs)
}

// nested runs the pass on the graphs inside an op. One that turns out to be faulty is kept as it is: it may never run.
func (r *rewriter) nested(op ir.Op) ir.Op {
	nesting, ok := op.(ir.ControlFlow)
	if !ok {
		return op
	}
	graphs := slices.Clone(nesting.Subgraphs())
	for i, g := range graphs {
		if better, err := newRewriter(r.load, r.budget, r.rules).rebuild(g); err == nil {
			graphs[i] = better
		}
	}
	r.Fail(r.load.Err())
	return nesting.WithSubgraphs(graphs)
}

// add applies an op with one output, through the rules.
func (r *rewriter) add(op ir.Op, in ...*ir.Value) *ir.Value {
	if _, err := ir.Infer(op, infos(in)); err == nil && r.Err == nil {
		label := r.Label // a rule may name what it makes after another node
		for _, try := range r.rules {
			v := try(r, op, in)
			r.Label = label
			if v != nil {
				return v
			}
		}
	}
	return r.emit(op, in...)
}

// emit applies an op as it is, unless the same has been computed before (common subexpression elimination).
func (r *rewriter) emit(op ir.Op, in ...*ir.Value) *ir.Value {
	var key strings.Builder
	fmt.Fprintf(&key, "%#v", op)
	for _, v := range in {
		if v != nil && v.Const != nil && v.Len() <= 2*ir.MaxRank {
			fmt.Fprintf(&key, " %v%x", v.Const, v.Const.Bytes())
		} else {
			fmt.Fprintf(&key, " %p", v)
		}
	}

	// The inputs are kept beside the result, so that their addresses cannot pass to other values.
	made := r.made[key.String()]
	if made == nil || r.isGone(made[0]) {
		made = append([]*ir.Value{r.Add(op, in...)}, in...)
		r.made[key.String()] = made
	}
	return made[0]
}

// isGone reports whether a value that the pass made earlier has lost its memory or its node's weights since.
func (r *rewriter) isGone(v *ir.Value) bool {
	return r.load.Scratch.IsFreed(v.Const.Bytes()) || r.refs != nil && r.refs.superseded[v.Node]
}

// apply adds an element-wise function, through the rules.
func (r *rewriter) apply(f ir.Func, in ...*ir.Value) *ir.Value { return r.add(ir.Map{Func: f}, in...) }
