package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A dynamicStage is one node whose output shapes depend on data, so that it cannot be planned: an If, an op on sequences, or
// a data-dependent op that package ref computes. Branches are compiled and planned like any other graph.
type dynamicStage struct {
	label     string
	op        ir.Op // an If has lost its graphs, so that their weights can be freed
	subgraphs []*compiledGraph
	in, out   []int // the numbers of its tensors in the frame, or none
}

func (c *compiler) compileDynamicStage(n *ir.Node, in, out []int) (stage, error) {
	if s := c.compileKernelStage(n, in, out); s != nil {
		return s, nil
	}

	s := &dynamicStage{label: n.String(), op: n.Op, in: in, out: out}
	switch op := n.Op.(type) {
	case ir.Loop:
		return c.compileLoop(n, op, in, out)
	case ir.If:
		s.op = ir.If{}
		for _, g := range op.Subgraphs() {
			compiled, err := c.compileGraph(g, true)
			if err != nil {
				return nil, err
			}
			s.subgraphs = append(s.subgraphs, compiled)
		}
	}
	return s, nil
}

// A dynamicRunner is the stageRunner of a dynamic stage.
type dynamicRunner struct {
	*dynamicStage
	frames []*executionFrame // for each subgraph
	charge stageCharge
}

func (s *dynamicStage) newRunner() (stageRunner, error) {
	if _, ok := s.op.(ops.SequenceOp); ok {
		return &sequenceRunner{dynamicStage: s}, nil
	}

	r := &dynamicRunner{dynamicStage: s}
	for _, g := range s.subgraphs {
		f, err := g.newFrame()
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
		r.frames = append(r.frames, f)
	}
	return r, nil
}

func (r *dynamicRunner) close() (err error) {
	for _, f := range r.frames {
		err = errors.Join(err, f.close())
	}
	return err
}

func (r *dynamicRunner) run(ctx context.Context, f *executionFrame) (err error) {
	if _, ok := r.op.(ir.If); ok {
		err = r.runIf(ctx, f)
	} else {
		err = r.runOnHost(ctx, f)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.label, err)
	}
	return nil
}

// runIf runs the branch that is taken on this frame's own tensors, so that nothing is copied or leaves the device.
func (r *dynamicRunner) runIf(ctx context.Context, f *executionFrame) error {
	condition, err := f.tensors[r.in[0]].toHost()
	if err != nil {
		return err
	}
	taken, err := isTrue(condition)
	if err != nil {
		return err
	}

	branch := r.frames[1]
	if taken {
		branch = r.frames[0]
	}
	branch.inherit(f)
	for i, id := range r.in[1:] {
		branch.in[i] = f.tensors[id]
	}
	for i, id := range r.out {
		branch.out[i] = f.tensors[id]
	}
	return branch.run(ctx, f.profile)
}

func isTrue(condition *tensor.Tensor) (bool, error) {
	if condition.Len() != 1 {
		return false, fmt.Errorf("the condition has shape %v, expected one element", condition.Shape())
	}
	return condition.Bytes()[0] != 0, nil
}

// runOnHost runs a data-dependent op, with its inputs and outputs in host memory.
func (r *dynamicRunner) runOnHost(ctx context.Context, f *executionFrame) (err error) {
	in := make([]*tensor.Tensor, len(r.in))
	infos := make([]ir.Info, len(r.in))
	for i, id := range r.in {
		if id == none {
			continue
		}
		in[i], err = f.tensors[id].toHost()
		if err != nil {
			return err
		}
		infos[i] = ir.InfoOf(in[i])
	}

	out, err := r.runReference(ctx, f, in, infos)
	for i, t := range out {
		f.tensors[r.out[i]].copyFrom(t)
	}
	return err
}

func (r *dynamicRunner) runReference(
	ctx context.Context, f *executionFrame, in []*tensor.Tensor, infos []ir.Info,
) ([]*tensor.Tensor, error) {
	if err := f.budget.charge(&r.charge, ref.PeakBytes(r.op, infos)); err != nil {
		return nil, err
	}

	start := f.beginStep()
	out, err := ref.EvalCancellable(ctx, r.op, in...)
	f.endStep(start, Timing{Node: r.label, Kernel: backend.ReferenceKernel, Scalar: true})
	return out, err
}
