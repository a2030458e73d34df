package plan

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
)

// A writer is the last node that an engine planned.
type writer struct {
	value *value // its first output
	now   int
	steps int // in the plan, up to its end
}

// join offers the engine each step of a node, from first on, together with the step before it.
func (p *planner) join(n *node, first int) {
	joiner, ok := p.segment.engine.(backend.StepFuser)
	if !ok || p.err != nil {
		return
	}
	steps := p.result.Steps[:first]
	for i, step := range p.result.Steps[first:] {
		var kernel string
		var work any
		if i > 0 || first > 0 && p.writer.steps == first && n.in[0] >= 0 && p.of[n.in[0]] == p.writer.value &&
			p.writer.value.readers == 1 {
			kernel, work = joiner.FuseSteps(steps[len(steps)-1].Work, step.Work)
		}
		if work == nil {
			steps = append(steps, step)
			continue
		}
		joined := &steps[len(steps)-1]
		if joined.Kernel, joined.Work, joined.Flops = kernel, work, joined.Flops+step.Flops; i > 0 {
			continue
		}
		joined.Node += ", " + step.Node
		// What the earlier steps read is still being read while this node writes.
		for _, j := range p.recent {
			if b := &p.blocks[j]; b.last >= p.writer.now {
				b.last = p.now
			}
		}
	}
	p.result.Steps, p.writer = steps, writer{p.of[n.out[0]], p.now, len(steps)}
	p.recent = slices.DeleteFunc(p.recent, func(j int) bool {
		b := &p.blocks[j]
		b.recent = b.last >= p.now
		return !b.recent
	})
}
