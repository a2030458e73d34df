package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
)

// Step fusion lets an engine run neighbouring steps as one, as the CPU does for depth-first fusion of convolutions.
// Unlike the fusion of package passes, it happens for each set of shapes, and so may depend on them.

// An emittedNode records an operator whose steps have been emitted.
type emittedNode struct {
	output   *value // its first
	position int
	endStep  int // the number of steps in the plan, up to its last
}

// fuseSteps offers the engine each step of a node, from first on, together with the step before it.
func (p *planner) fuseSteps(n *node, first int) {
	fuser, ok := p.staticStage.engine.(backend.StepFuser)
	if !ok || p.err != nil {
		return
	}

	steps := p.result.Steps[:first]
	for i, step := range p.result.Steps[first:] {
		sameNode := i > 0
		var kernel string
		var work any
		if sameNode || p.isSoleReaderOfPrevious(n, first) {
			kernel, work = fuser.FuseSteps(steps[len(steps)-1].Work, step.Work)
		}
		if work == nil {
			steps = append(steps, step)
			continue
		}

		fused := &steps[len(steps)-1]
		fused.Kernel, fused.Work = kernel, work
		fused.Flops += step.Flops
		if !sameNode {
			fused.Node += ", " + step.Node
			p.extendPreviousLiveRanges()
		}
	}

	p.result.Steps = steps
	p.previous = emittedNode{output: p.byID[n.out[0]], position: p.position, endStep: len(steps)}
	p.recent = slices.DeleteFunc(p.recent, func(i int) bool {
		r := &p.liveRanges[i]
		r.recent = r.last >= p.position
		return !r.recent
	})
}

// isSoleReaderOfPrevious reports whether a node's steps directly follow those of the previous operator, and its first
// input is the only use of that operator's output.
func (p *planner) isSoleReaderOfPrevious(n *node, first int) bool {
	if first == 0 || p.previous.endStep != first || n.in[0] == none {
		return false
	}
	return p.byID[n.in[0]] == p.previous.output && p.previous.output.readers == 1
}

// extendPreviousLiveRanges keeps the buffers of the previous operator live, since a fused step still reads them while
// the current node writes.
func (p *planner) extendPreviousLiveRanges() {
	for _, i := range p.recent {
		if r := &p.liveRanges[i]; r.last >= p.previous.position {
			r.last = p.position
		}
	}
}
