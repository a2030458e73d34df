package tflite

import (
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// errNestedUnsupported ends an operator whose graph holds one that has been refused.
var errNestedUnsupported = errors.New("a nested graph cannot run")

func controlFlow() family {
	return family{"Control flow", lowerings{"IF": ifThenElse, "WHILE": whileLoop}}
}

// call lowers, onto a builder, the graph that a field of the options names. It returns a number of outputs, which after
// a failure are placeholders.
func (n *node) call(b *ir.Builder, field int, in []*ir.Value, outputs int) []*ir.Value {
	index := n.options.integer(field, 0)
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
	var graphs [2]*ir.Graph
	for field := range graphs {
		b := n.nested()
		var given []*ir.Value
		for _, v := range in[1:] {
			given = append(given, b.Input("", v.Like()))
		}
		b.Graph.Outputs = n.call(b, field, given, len(n.outputIndices))
		graphs[field] = &b.Graph
	}
	for _, y := range n.AddAll(ir.If{Then: graphs[0], Else: graphs[1]}, in...) {
		n.out(y)
	}
}

// The fields of a loop's options.
const (
	conditionGraph = iota
	bodyGraph
)

// whileLoop lowers its body for the shapes with which it starts, and again if an iteration changes some of them.
func whileLoop(n *node) {
	start := n.all(n.raw)
	condition := n.call(n.Builder, conditionGraph, start, 1)[0]
	infos := make([]ir.Info, len(start))
	for i, v := range start {
		infos[i] = v.Like()
	}

	var body *ir.Graph
	for changed := true; changed && n.Err == nil; {
		body = n.loopBody(start, infos)
		changed = false
		for i, v := range body.Outputs[1:] {
			either := ir.Union(infos[i], v.Info)
			if either.Unranked {
				n.refusef("a value whose rank changes from turn to turn is not supported")
			}
			changed = changed || !slices.Equal(either.Shape, infos[i].Shape)
			infos[i] = either
		}
	}

	for _, y := range n.AddAll(ir.Loop{Body: body, Carried: len(start)},
		append([]*ir.Value{nil, condition}, start...)...) {
		n.out(y)
	}
}

// loopBody returns the body of an ir.Loop. Weights that are only passed through stay constants in it.
func (n *node) loopBody(start []*ir.Value, infos []ir.Info) *ir.Graph {
	b := n.nested()
	index := n.options.integer(bodyGraph, 0)
	b.Input("", ir.Info{Type: tensor.Int64})
	b.Input("", ir.Info{Type: tensor.Bool})
	given := make([]*ir.Value, len(start))
	for i, v := range start {
		given[i] = b.Input("", infos[i])
		if v.Const != nil && index >= 0 && index < len(n.graphs) && n.graphs[index].passesThrough(i) {
			given[i] = v
		}
	}
	next := n.call(b, bodyGraph, given, len(start))
	b.Graph.Outputs = append(n.call(b, conditionGraph, next, 1), next...)
	return &b.Graph
}

// passesThrough reports whether input i of a graph is also its output i.
func (g *fileGraph) passesThrough(i int) bool {
	return i < min(len(g.inputs), len(g.outputs)) && g.inputs[i] == g.outputs[i]
}
