package tflite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// errNestedUnsupported ends an operator whose graph holds one that has been refused.
var errNestedUnsupported = errors.New("a nested graph cannot run")

func controlFlow() family {
	return family{"Control flow", lowerings{
		"IF": ifThenElse, "WHILE": whileLoop, "STABLEHLO_CASE": switchCase, "STABLEHLO_COMPOSITE": composite,
	}}
}

// call lowers, onto a builder, the graph that a field of the options names. It returns a number of outputs, which after
// a failure are placeholders.
func (n *node) call(b *ir.Builder, field int, in []*ir.Value, outputs int) []*ir.Value {
	return n.callGraph(b, n.options.integer(field, 0), in, outputs)
}

func (n *node) callGraph(b *ir.Builder, index int, in []*ir.Value, outputs int) []*ir.Value {
	out := slices.Repeat([]*ir.Value{ir.Placeholder()}, outputs)
	switch {
	case index < 0 || index >= len(n.graphs):
		n.failf("it uses graph %d of %d", index, len(n.graphs))
	case len(n.graphs[index].inputs) != len(in) || len(n.graphs[index].outputs) != outputs:
		n.failf("graph %d does not have %d inputs and %d outputs", index, len(in), outputs)
	case n.depth >= n.limits.Nesting:
		n.Fail(ir.LimitError("Nesting", n.limits.Nesting, "graphs are nested %d or more deep", n.depth+1))
	}

	n.Fail(b.Err)
	if n.Err != nil {
		return out
	}
	inner := n.newGraphImporter(b, index, n.depth+1)
	for i, tensorIndex := range inner.inputs {
		inner.values[tensorIndex].Value = in[i]
	}

	refused := len(n.unsupported)
	inner.lowerOperators()
	if len(n.unsupported) > refused {
		b.Fail(errNestedUnsupported)
	}

	for i := 0; i < outputs && b.Err == nil; i++ {
		v := inner.value(inner.outputs[i])
		out[i] = v.Value
		if v.imaginary != nil {
			b.Fail(refusal("a nested graph cannot return complex numbers"))
		}
	}

	if err := b.Err; errors.Is(err, ir.ErrLimit) {
		n.Err = err
	} else if err != nil {
		n.Err = fmt.Errorf("graph %d: %w", index, err)
	}
	return out
}

// nested starts a graph of its own.
func (n *node) nested() *ir.Builder { return &ir.Builder{Fold: n.Fold, Label: n.Label} }

func ifThenElse(n *node) {
	in := n.all(n.raw)
	builders := []*ir.Builder{n.nested(), n.nested()}
	for field, b := range builders {
		b.Graph.Outputs = n.call(b, field, n.enterBranch(b, in[1:]), len(n.outputIndices))
	}
	n.outAll(n.addBranches(builders, in))
}

func (n *node) outAll(results []*ir.Value) {
	for _, y := range results {
		n.out(y)
	}
}

// composite runs its decomposition. Its name and its attributes only serve a delegate that has a kernel for it.
func composite(n *node) {
	const decompositionField = 1
	var in []*ir.Value
	for i := range n.inputIndices {
		in = append(in, n.raw(i))
	}
	n.outAll(n.call(n.Builder, decompositionField, in, len(n.outputIndices)))
}

// switchCase takes the last branch for an index that is out of range.
func switchCase(n *node) {
	in, graphs := n.all(n.raw), n.options.integers(0)
	if len(graphs) == 0 {
		n.failf("it has no branches")
		return
	}
	in[0] = n.Map(ir.Where, n.mapScalars(ir.Less, in[0], 0), lower.ScalarLike(in[0], float64(len(graphs))), in[0])
	n.outAll(n.bisectBranches(graphs, 0, in))
}

// bisectBranches runs one of some graphs, which are numbered from first. The inputs are that number and their operands.
func (n *node) bisectBranches(graphs []int, first int, in []*ir.Value) []*ir.Value {
	if len(graphs) == 1 || n.Err != nil {
		return n.callGraph(n.Builder, graphs[0], in[1:], len(n.outputIndices))
	}

	half := len(graphs) / 2
	builders := []*ir.Builder{n.nested(), n.nested()}
	for i, part := range [][]int{graphs[:half], graphs[half:]} {
		b := builders[i]
		inner := *n.graphImporter
		inner.Builder, inner.depth = b, n.depth+1
		branch := &node{graphImporter: &inner, fileOperator: n.fileOperator}
		b.Err = n.Err
		b.Graph.Outputs = branch.bisectBranches(part, first+i*half, n.enterBranch(b, in))
		n.Fail(b.Err)
		n.countSteps(len(in))
	}
	return n.addBranches(builders, append([]*ir.Value{n.mapScalars(ir.Less, in[0], float64(first+half))}, in...))
}

// enterBranch gives the builder of a branch its inputs and a scope, and returns what stands there for the operands.
func (n *node) enterBranch(b *ir.Builder, operands []*ir.Value) []*ir.Value {
	n.openScope(b, func(v *variable) *ir.Value { return standIn(n.peek(v)) })
	given := make([]*ir.Value, len(operands))
	for i, x := range operands {
		given[i] = b.Input("", x.Like())
		if n.handles[x] != nil {
			given[i] = x
		}
	}
	return given
}

// addBranches adds an ir.If of two builders' graphs, and returns a value for each output. The variables that any branch
// uses become further operands, and those that any assigns further results.
func (n *node) addBranches(branches []*ir.Builder, in []*ir.Value) (results []*ir.Value) {
	var used, assigned []*variable
	isUsed, isAssigned := map[*variable]bool{}, map[*variable]bool{}
	for _, b := range branches {
		for _, v := range n.scopes[b].used {
			if !isUsed[v] {
				used = append(used, v)
			}
			isUsed[v] = true
			isAssigned[v] = isAssigned[v] || n.scopes[b].assigned[v] != nil
		}
	}

	n.steps += len(used)
	for _, v := range used {
		if x := n.peek(v); x != nil {
			in = append(in, x)
			for _, b := range branches {
				b.Graph.Inputs = append(b.Graph.Inputs, n.scopes[b].input(v))
			}
		}

		leavesEmpty := func(b *ir.Builder) bool { return n.scopes[b].read(v) == nil }
		if isAssigned[v] && !slices.ContainsFunc(branches, leavesEmpty) {
			assigned = append(assigned, v)
			for _, b := range branches {
				b.Graph.Outputs = append(b.Graph.Outputs, n.scopes[b].read(v))
			}
		}
	}

	for i, y := range n.AddAll(ir.If{Then: &branches[0].Graph, Else: &branches[1].Graph}, in...) {
		if i >= len(n.outputIndices) {
			n.assign(assigned[i-len(n.outputIndices)], y)
			continue
		}
		first := branches[0].Graph.Outputs[i]
		differs := func(b *ir.Builder) bool { return n.handles[b.Graph.Outputs[i]] != n.handles[first] }
		if n.handles[first] != nil && !slices.ContainsFunc(branches, differs) {
			y = first
		}
		results = append(results, y)
	}
	return results
}

// The fields of a loop's options.
const (
	conditionGraph = iota
	bodyGraph
)

// A loop is what a WHILE carries from turn to turn: its operands, and then the variables that its graphs use.
type loop struct {
	operands  []*ir.Value
	infos     []ir.Info // of the operands, in any turn
	variables []*variable
	shapes    map[*variable]ir.Shape // in any turn, of those that have been lowered
}

// whileLoop lowers its body for the shapes with which it starts, and again if an iteration changes some of them.
func whileLoop(n *node) {
	l := &loop{operands: n.all(n.raw), shapes: map[*variable]ir.Shape{}}
	condition := n.call(n.Builder, conditionGraph, l.operands, 1)[0]
	for _, v := range l.operands {
		l.infos = append(l.infos, v.Like())
	}

	var body *ir.Graph
	for changed := true; changed && n.Err == nil; {
		body = n.loopBody(l)
		changed = n.widenLoop(l, body)
	}

	start := slices.Clone(l.operands)
	for _, v := range l.variables {
		start = append(start, n.peek(v))
	}
	for i, y := range n.addLoop(body, condition, start) {
		switch {
		case i >= len(l.operands):
			if body.Outputs[1+i] != body.Inputs[2+i] {
				n.assign(l.variables[i-len(l.operands)], y)
			}
		case n.handles[l.operands[i]] != nil && body.Outputs[1+i] == l.operands[i]:
			n.out(l.operands[i])
		default:
			n.out(y)
		}
	}
}

// addLoop returns what a loop carries when it ends. A loop that is known to make one turn, as does a Keras layer that takes
// a frame at a time, is only its body, which is then planned and fused with the rest of the model.
func (n *node) addLoop(body *ir.Graph, condition *ir.Value, start []*ir.Value) []*ir.Value {
	if n.Err == nil && isConstantFlag(condition, true) {
		first := append([]*ir.Value{ir.Scalar(tensor.Int64, 0), ir.Scalar(tensor.Bool, 1)}, start...)
		trial := &ir.Builder{Fold: func(counter *ir.Node) []*tensor.Tensor {
			if slices.ContainsFunc(counter.Outputs, func(v *ir.Value) bool { return v.Len() > ir.MaxRank }) {
				return nil
			}
			return n.Fold(counter)
		}}
		if goesOn := trial.InlineGraph(body, first)[0]; trial.Err == nil && isConstantFlag(goesOn, false) {
			return n.InlineGraph(body, first)[1:]
		}
	}
	if n.Err != nil {
		return nil
	}

	op := lower.Loop(body, len(start))
	for i, first := range start {
		if op.Body.Outputs[1+i] == first { // a constant, which each turn would otherwise copy
			op.Body.Outputs[1+i] = op.Body.Inputs[2+i]
		}
	}
	return n.AddAll(op, append([]*ir.Value{nil, condition}, start...)...)
}

func isConstantFlag(v *ir.Value, want bool) bool {
	return v.Const != nil && v.Type == tensor.Bool && slices.Equal(ir.Elements[bool](v.Const), []bool{want})
}

// loopBody returns the body of an ir.Loop. Weights and handles that are only passed through stay constants in it.
func (n *node) loopBody(l *loop) *ir.Graph {
	n.loopDepth++
	defer func() { n.loopDepth-- }()

	b := n.nested()
	index := n.options.integer(bodyGraph, 0)
	b.Input("", ir.Info{Type: tensor.Int64})
	b.Input("", ir.Info{Type: tensor.Bool})
	given := make([]*ir.Value, len(l.operands))
	for i, v := range l.operands {
		given[i] = b.Input("", l.infos[i])
		if v.Const != nil && index >= 0 && index < len(n.graphs) && n.graphs[index].passesThrough(i) {
			given[i] = v
		}
	}
	inside := n.openScope(b, func(v *variable) *ir.Value {
		x := standIn(n.peek(v))
		if shape, isWidened := l.shapes[v]; isWidened {
			x.Shape = shape
		}
		return x
	})

	next := n.call(b, bodyGraph, given, len(given))
	b.Graph.Outputs = append(n.call(b, conditionGraph, next, 1), next...)

	// A variable that is empty before the loop may be so after it, and so is not carried.
	n.steps += len(inside.used)
	l.variables = slices.DeleteFunc(inside.used, func(v *variable) bool { return inside.inputs[v] == nil })
	for _, v := range l.variables {
		b.Graph.Inputs = append(b.Graph.Inputs, inside.input(v))
		b.Graph.Outputs = append(b.Graph.Outputs, inside.read(v))
	}
	return &b.Graph
}

// widenLoop makes each shape of a loop cover that which the body leaves, and reports whether any has changed.
func (n *node) widenLoop(l *loop, body *ir.Graph) (changed bool) {
	for i, after := range body.Outputs[1:] {
		before := body.Inputs[2+i]
		either := ir.Union(before.Info, after.Info)
		if either.Unranked {
			n.refusef("a value whose rank changes from turn to turn is not supported")
		}
		changed = changed || !slices.Equal(either.Shape, before.Shape)

		if i < len(l.infos) {
			l.infos[i] = either
		} else {
			l.shapes[l.variables[i-len(l.infos)]] = either.Shape
		}
	}
	return changed
}

// passesThrough reports whether input i of a graph is also its output i.
func (g *fileGraph) passesThrough(i int) bool {
	return i < min(len(g.inputs), len(g.outputs)) && g.inputs[i] == g.outputs[i]
}
