package lowering

import (
	"iter"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// maxCases is the most axes for which switchOnCount writes a case.
const maxCases = 8

// buildSubgraph builds part of a nested graph, and returns what went wrong there. The graph may use any outer value
// until captureOuterValues is called.
func (b *builder) buildSubgraph(g *ir.Graph, build func()) error {
	outer, before := b.Graph, b.Err
	b.Graph = *g
	build()
	err := b.Err
	*g, b.Graph, b.Err = b.Graph, outer, before
	return err
}

// captureOuterValues is closure conversion: it gives all the graphs an input for each outer value that any of them
// uses, and returns those values.
func (b *builder) captureOuterValues(graphs ...*ir.Graph) (captured []*ir.Value) {
	for _, g := range graphs {
		g.Prune()
	}

	positions := map[*ir.Value]int{} // in captured
	added := make([][]*ir.Value, len(graphs))
	for which, g := range graphs {
		for use := range outerUses(g) {
			v := *use
			if _, seen := positions[v]; !seen {
				b.charge(1)
				positions[v] = len(captured)
				captured = append(captured, v)
				for j := range added {
					added[j] = append(added[j], &ir.Value{Name: v.Name, Info: v.Like()})
				}
			}
			*use = added[which][positions[v]]
		}
	}

	for i, g := range graphs {
		g.Inputs = append(g.Inputs, added[i]...)
	}
	return captured
}

// outerUses yields each operand in g that is neither a constant nor defined in g, so that the caller can replace it.
func outerUses(g *ir.Graph) iter.Seq[**ir.Value] {
	defined := map[*ir.Value]bool{}
	for _, v := range g.Inputs {
		defined[v] = true
	}

	operandLists := [][]*ir.Value{g.Outputs}
	for _, n := range g.Nodes {
		operandLists = append(operandLists, n.Inputs)
		for _, v := range n.Outputs {
			defined[v] = true
		}
	}

	return func(yield func(**ir.Value) bool) {
		for _, operands := range operandLists {
			for i, v := range operands {
				isOuter := v != nil && v.Const == nil && !defined[v]
				if isOuter && !yield(&operands[i]) {
					return
				}
			}
		}
	}
}

// ifElse returns the values of one of two branches. If the condition is known, only that branch is built. Otherwise a
// branch that cannot be built fails when it runs, as long as the other can be.
func (b *builder) ifElse(condition *ir.Value, then, otherwise func() []value) []value {
	if b.Err != nil {
		return nil
	}
	if condition.Const != nil && condition.Type == tensor.Bool && condition.Len() == 1 {
		if condition.Const.Bytes()[0] != 0 {
			return then()
		}
		return otherwise()
	}

	var results [2][]value
	var errs [2]error
	graphs := []*ir.Graph{{}, {}}
	for i, branch := range []func() []value{then, otherwise} {
		errs[i] = b.buildSubgraph(graphs[i], func() { results[i] = branch() })
	}

	good := slices.Index(errs[:], nil)
	if good < 0 {
		b.Fail(errs[0])
		return nil
	}

	types := typesOf(results[good])
	if errs[1] == nil {
		types = b.unionTypes(types, typesOf(results[1]))
	}
	for i, g := range graphs {
		b.Fail(b.buildSubgraph(g, func() {
			if errs[i] == nil {
				b.Graph.Outputs = b.flattenValues(types, results[i])
			} else {
				b.Graph.Outputs = slices.Clone(b.AddAll(ir.Failure{Err: errs[i], Outputs: flattenedInfos(types)}))
			}
		}))
	}

	if b.Err != nil {
		return nil
	}
	in := append([]*ir.Value{condition}, b.captureOuterValues(graphs...)...)
	return b.unflattenValues(types, b.AddAll(ir.If{Then: graphs[0], Else: graphs[1]}, in...))
}

// firstTensor returns the first tensor among values, which are missing after a failure.
func firstTensor(list []value) *ir.Value {
	if len(list) == 0 {
		return ir.Placeholder()
	}
	return orPlaceholder(list[0].tensor)
}

// switchOnCount lets a lowering depend on a number of axes. If that is not known at load, it writes a case for each, of
// which the planner keeps one.
func (b *builder) switchOnCount(axes *ir.Value, lower func(axes int) []value) []value {
	if count, ok := constantInt(axes); ok && count >= 0 && count <= ir.MaxRank {
		return lower(count)
	}
	var from func(count int) []value
	from = func(count int) []value {
		if count > maxCases {
			b.refusef("a number of axes that is not known at load must be from 0 to %d", maxCases)
			return nil
		}
		return b.ifElse(b.Map(ir.Equal, axes, intScalar(count)),
			func() []value { return lower(count) }, func() []value { return from(count + 1) })
	}
	return from(0)
}

// switchOnRank lets a lowering count on the rank of x.
func (b *builder) switchOnRank(x *ir.Value, lower func(x *ir.Value) []value) []value {
	return b.switchOnCount(b.rank(x), func(rank int) []value { return lower(b.withRank(x, rank)) })
}

// withRanks lowers an operator once the ranks that it needs are known.
func (n *node) withRanks(op operator) {
	for i, v := range n.inputs[:min(op.ranks, len(n.inputs))] {
		if v.tensor != nil && v.tensor.Unranked {
			n.outputs = n.switchOnRank(n.in(i), func(x *ir.Value) []value {
				known := *n
				known.inputs = slices.Clone(n.inputs)
				known.outputs = nil
				known.inputs[i].tensor = x
				if n.Err == nil {
					known.withRanks(op)
				}
				return known.outputs
			})
			return
		}
	}
	op.lower(n)
}

// An iteration is what the body of a loop is given, and what it changes for the next.
type iteration struct {
	number      *ir.Value // an int64 scalar
	condition   *ir.Value
	carried     []value
	scanOutputs []*ir.Value
}

// loop returns the last of what is carried, then the scan outputs. The count and the condition may be nil.
//
// The body is first built for the shapes of the first iteration, and then again for whatever it is seen to change.
func (b *builder) loop(count, condition *ir.Value, start []value, body func(*iteration)) []value {
	types := typesOf(start)
	loosened := false
	for b.Err == nil {
		var g ir.Graph
		var seen []valueType
		err := b.buildSubgraph(&g, func() { seen = b.buildLoopBody(types, body) })
		if err != nil && !loosened { // the loop may run no iteration when the shapes do not suit its body
			types = withoutShapes(types)
			loosened = true
			continue
		}
		b.Fail(err)
		if err != nil || !slices.EqualFunc(types, seen, valueType.same) {
			types = seen
			continue
		}
		carried := b.flattenValues(types, start)
		op := lower.Loop(&g, len(carried))
		out := b.AddAll(op, slices.Concat([]*ir.Value{count, condition}, carried, b.captureOuterValues(op.Body))...)
		if b.Err == nil {
			return append(b.unflattenValues(types, out), values(out[len(carried):]...)...)
		}
	}
	return nil
}

// buildLoopBody fills the graph of a loop, and returns the types that fit what is carried both into and out of it.
func (b *builder) buildLoopBody(types []valueType, body func(*iteration)) []valueType {
	t := &iteration{
		number:    b.Input("", ir.Info{Type: tensor.Int64}),
		condition: b.Input("", ir.Info{Type: tensor.Bool}),
	}
	for _, info := range flattenedInfos(types) {
		b.Input("", info)
	}
	t.carried = b.unflattenValues(types, b.Graph.Inputs[2:])
	if b.charge(len(types) + 1) {
		body(t)
	}
	types = b.unionTypes(types, typesOf(t.carried))
	b.Graph.Outputs = slices.Concat([]*ir.Value{t.condition}, b.flattenValues(types, t.carried), t.scanOutputs)
	return types
}
