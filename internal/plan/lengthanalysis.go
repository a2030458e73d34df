package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// This file finds how the values of a stage depend on the length of its KV caches, over a range of lengths. It compares three
// planners: at the first length, the next, and the last.
//
// Three points prove nothing of an arbitrary function. So every value that the planner computes must be affine in the length,
// and a growing one in the position along its growing axis too. And every function that makes one must be of a kind that, given
// such inputs, cannot leave a line and come back to it. What the three lengths show then holds at all those in between. A value
// that fails is forgotten, and left for a step to compute.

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
	return first == next && first == last || last-first == (next-first)*float64(a.span)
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

// compareContents notes whether a value that the planner knows varies, and reports whether it is affine.
func (a *lengthAnalysis) compareContents(id int) bool {
	s := a.samplesOf(id)
	if !a.hasAffineContents(s) {
		return false
	}
	a.variation[id].varies = !a.variation[id].grows && !s.isSame()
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
