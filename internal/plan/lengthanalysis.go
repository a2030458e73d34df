package plan

import (
	"bytes"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file finds how the values of a stage depend on the length of its KV caches, over a range of lengths. It compares three
// planners: at the first length, the next, and the last.
//
// Three points prove nothing of an arbitrary function. So a node whose inputs vary must be of a kind that cannot leave a line
// and come back to it, and its dimensions and its results must lie on a line through all three. They then do so at every
// length in between. A result that fails is forgotten, and left for a step to compute.

// A variation says how a value depends on the length.
type variation struct {
	grows  bool // its shape does
	varies bool // its shape does not, but the contents that the planner knows do
}

// A lengthAnalysis compares the planners of one stage.
type lengthAnalysis struct {
	probes    [3]*planner // shapes have been propagated in each; nil where that failed
	span      int         // the last length less the first
	variation []variation // for each value
}

// run finds the variation of every value, and computes those that need no data. It reports whether all shapes are affine.
func (a *lengthAnalysis) run() bool {
	first := a.probes[0]
	if slices.ContainsFunc(a.probes[:], func(p *planner) bool { return p == nil || !slices.Equal(p.visited, first.visited) }) {
		return false
	}

	a.variation = make([]variation, len(first.values))
	for id := range first.in {
		a.compareShapes(id)
	}
	for i := range first.nodes {
		if first.visited[i] && slices.ContainsFunc(first.nodes[i].out, func(id int) bool { return !a.compareShapes(id) }) {
			return false
		}
	}

	a.foldMasksAndIntegers()
	for id := range first.in {
		a.compareContents(id)
	}
	for i := range first.nodes {
		if first.visited[i] && !a.checkContents(&first.nodes[i]) {
			return false
		}
	}
	return true
}

// isAffine reports whether three numbers, one from each probe, lie on a line.
func (a *lengthAnalysis) isAffine(first, next, last float64) bool {
	return last-first == (next-first)*float64(a.span)
}

// compareShapes notes whether a value grows, and reports whether its dimensions are affine.
func (a *lengthAnalysis) compareShapes(id int) bool {
	first, next, last := a.probes[0].byID[id].Shape, a.probes[1].byID[id].Shape, a.probes[2].byID[id].Shape
	if len(first) != len(next) || len(first) != len(last) {
		return false
	}
	for axis := range first {
		if !a.isAffine(float64(first[axis]), float64(next[axis]), float64(last[axis])) {
			return false
		}
	}
	a.variation[id].grows = !slices.Equal(first, last)
	return true
}

// foldMasksAndIntegers computes what it can of the values that grow or are not floats. Other floats are left to the steps,
// so that results are the same to the bit under any plan.
func (a *lengthAnalysis) foldMasksAndIntegers() {
	first := a.probes[0]
	for id, v := range first.values {
		isVisited := v.producer != none && first.visited[v.producer]
		if isVisited && (a.variation[id].grows || !ir.IsFloat(v.Type)) {
			for _, p := range a.probes {
				p.fold(id)
			}
		}
	}
}

// compareContents notes whether a value that the planner knows varies, and reports whether it does so along a line.
func (a *lengthAnalysis) compareContents(id int) bool {
	first, next, last := a.probes[0].byID[id].Const, a.probes[1].byID[id].Const, a.probes[2].byID[id].Const
	switch {
	case first == nil || next == nil || last == nil:
		return false
	case a.variation[id].grows || bytes.Equal(first.Bytes(), next.Bytes()) && bytes.Equal(first.Bytes(), last.Bytes()):
		return true
	}

	a.variation[id].varies = true
	x, y, z := ir.ToFloat64(first), ir.ToFloat64(next), ir.ToFloat64(last)
	for i := range x {
		if !a.isAffine(x[i], y[i], z[i]) {
			return false
		}
	}
	return true
}

// checkContents forgets the results of a node unless they are known at every length. It fails if the planner needs them.
func (a *lengthAnalysis) checkContents(n *node) bool {
	if _, selects := n.op.(selectBranch); selects { // its output is one of its inputs
		selected := slices.IndexFunc(n.in[1:], func(id int) bool { return a.probes[0].byID[id] == a.probes[0].byID[n.out[0]] })
		a.variation[n.out[0]] = a.variation[n.in[1+selected]]
		return !a.variation[n.in[0]].varies
	}

	isKnown := a.isRegular(n)
	for _, id := range n.out {
		isKnown = isKnown && a.compareContents(id)
	}
	if isKnown {
		return true
	}
	for _, id := range n.out {
		a.variation[id].varies = false
		for _, p := range a.probes {
			p.byID[id].Const = nil
		}
	}
	return !n.isShapeArithmetic
}

// isRegular reports whether what the probes show of a node's results holds at the lengths between them.
func (a *lengthAnalysis) isRegular(n *node) bool {
	if isShapeOf(n.op) {
		return true
	}
	changes := func(id int) bool { return id != none && (a.variation[id].grows || a.variation[id].varies) }
	isUnknown := func(id int) bool { return id != none && a.probes[0].byID[id].Const == nil }
	if !slices.ContainsFunc(n.in, changes) {
		// A shape rule may know the contents by itself, but not if it took them from an input that has been forgotten.
		return !slices.ContainsFunc(n.in, isUnknown)
	}
	if slices.ContainsFunc(n.in, isUnknown) {
		return false
	}

	if chain, ok := ir.ChainOf(n.op); ok {
		return a.isRegularChain(n, chain)
	}
	switch n.op.(type) {
	case ops.Gather, ops.GatherND, ops.GatherElements, ops.Slice: // a look-up in a fixed table could be anything
		return changes(n.in[0]) && (a.variation[n.in[0]].grows || !slices.ContainsFunc(n.in[1:], changes))
	case ir.Viewer, ops.Concat, ops.Pad, ops.Scatter, ops.Range, ops.Reduce, ops.Cumulative, ir.ShapeCheck:
		return true
	}
	return false
}

// isRegularChain is isRegular for element-wise functions. One that bends is safe, but two could make a bump.
func (a *lengthAnalysis) isRegularChain(n *node, chain ir.Chain) bool {
	// An element that is out of line at some length is still in a growing value at the last, where it shows.
	showsAll := a.variation[n.out[0]].grows
	bends := 0
	for _, link := range chain.Links {
		switch link.Func {
		case ir.Cast, ir.Neg, ir.Add, ir.Sub:
		case ir.Mul, ir.MulAdd, ir.Div, ir.Mod, ir.Rem, ir.Min, ir.Max, ir.Clamp, ir.Less, ir.LessEqual, ir.Where:
			bends++
		case ir.And, ir.Or, ir.Not, ir.Equal:
			if !showsAll {
				return link.Func == ir.Equal && len(chain.Links) == 1 && a.neverCross(n.in[link.Args[0]], n.in[link.Args[1]])
			}
		default:
			return false
		}
	}
	return showsAll || bends <= 1
}

// neverCross reports whether the elements of two values are in the same order at the first length and at the last.
func (a *lengthAnalysis) neverCross(x, y int) bool {
	order := func(p *planner) []byte {
		less, lessErr := p.evaluate(ir.Map{Func: ir.Less}, p.byID[x].Info, p.byID[y].Info)
		greater, greaterErr := p.evaluate(ir.Map{Func: ir.Less}, p.byID[y].Info, p.byID[x].Info)
		if lessErr != nil || greaterErr != nil {
			return nil
		}
		return slices.Concat(less[0].Const.Bytes(), greater[0].Const.Bytes())
	}
	first := order(a.probes[0])
	return first != nil && bytes.Equal(first, order(a.probes[2]))
}

// soleElement returns the one number that a known value holds everywhere and at every length, if there is one.
func (a *lengthAnalysis) soleElement(id int) (*tensor.Tensor, bool) {
	last := a.probes[2].byID[id].Const
	element := ir.Zeros(last.Type())
	copy(element.Bytes(), last.Bytes())
	differs := func(p *planner) bool {
		t := p.byID[id].Const
		return !isUniform(t) || !bytes.HasPrefix(t.Bytes(), element.Bytes())
	}
	return element, !slices.ContainsFunc(a.probes[:], differs)
}
