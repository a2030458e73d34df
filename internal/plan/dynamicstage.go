package plan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A dynamicStage is one node whose output shapes depend on data, so that it cannot be planned: an If, a Loop, or an op
// such as NonZero, which package ref computes. Its subgraphs are compiled and planned like any other graph.
type dynamicStage struct {
	label     string
	op        ir.Op
	subgraphs []*compiledGraph
	in, out   []int // the numbers of its tensors in the frame, or none
}

func (c *compiler) compileDynamicStage(n *ir.Node, in, out []int) (*dynamicStage, error) {
	s := &dynamicStage{label: n.String(), op: n.Op, in: in, out: out}
	controlFlow, ok := n.Op.(ir.ControlFlow)
	if !ok {
		return s, nil
	}

	// The op keeps only the signatures of its subgraphs, which its shape rule needs, so that their weights can be
	// freed.
	var signatures []*ir.Graph
	for _, g := range controlFlow.Subgraphs() {
		compiled, err := c.compileGraph(g, true)
		if err != nil {
			return nil, err
		}
		s.subgraphs = append(s.subgraphs, compiled)
		signatures = append(signatures, &ir.Graph{Inputs: detached(g.Inputs), Outputs: detached(g.Outputs)})
	}
	s.op = controlFlow.WithSubgraphs(signatures)
	return s, nil
}

// detached returns values of the same types and shapes that refer to no node and no weight.
func detached(values []*ir.Value) []*ir.Value {
	out := make([]*ir.Value, len(values))
	for i, v := range values {
		out[i] = &ir.Value{Info: v.Like()}
	}
	return out
}

// A dynamicRunner is the stageRunner of a dynamic stage.
type dynamicRunner struct {
	*dynamicStage
	frames []*executionFrame // for each subgraph
	charge stageCharge
}

func (s *dynamicStage) newRunner() (stageRunner, error) {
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
	for _, inner := range r.frames {
		inner.budget = f.budget
		inner.checker = f.checker
	}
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

// runOnHost runs a Loop or a data-dependent op, with its inputs and outputs in host memory.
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

	var out []*tensor.Tensor
	if loop, ok := r.op.(ir.Loop); ok {
		out, err = r.runLoop(ctx, f, loop, in, infos)
	} else {
		out, err = r.runReference(ctx, f, in, infos)
	}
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

	start := time.Now()
	out, err := ref.EvalCancellable(ctx, r.op, in...)
	if f.profile != nil {
		timing := Timing{Node: r.label, Kernel: backend.ReferenceKernel, Duration: time.Since(start), Scalar: true}
		*f.profile = append(*f.profile, timing)
	}
	return out, err
}

func (r *dynamicRunner) runLoop(
	ctx context.Context, f *executionFrame, loop ir.Loop, in []*tensor.Tensor, infos []ir.Info,
) ([]*tensor.Tensor, error) {
	if _, err := ir.Infer(loop, infos); err != nil {
		return nil, err
	}

	tripCount, condition := in[0], in[1]
	if tripCount != nil && condition == nil { // nothing can end it early
		if err := f.budget.checkIterations(ir.ToInt64(tripCount)[0]); err != nil {
			return nil, err
		}
	}
	return ref.Loop(ctx, loop, in, r.loopBody(ctx, f, loop))
}

// loopBody returns the function that runs one iteration of a loop. The outputs are double-buffered, since each
// iteration reads what the last one wrote.
func (r *dynamicRunner) loopBody(
	ctx context.Context, f *executionFrame, loop ir.Loop,
) func([]*tensor.Tensor) ([]*tensor.Tensor, error) {
	body := r.frames[0]
	inputs := make([]stageTensor, len(body.in))
	current, previous := make([]stageTensor, len(body.out)), make([]stageTensor, len(body.out))
	results := make([]*tensor.Tensor, len(body.out))
	scanBytes := 0.0 // of the scan outputs of all iterations so far

	return func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		if err := f.budget.checkIterations(1); err != nil {
			return nil, err
		}
		f.budget.iterations++

		current, previous = previous, current
		for i, t := range args {
			inputs[i].host = t
			body.in[i] = &inputs[i]
		}
		for i := range current {
			body.out[i] = &current[i]
		}
		err := body.run(ctx, f.profile)

		carriedBytes := 0.0
		for i := range current {
			results[i] = current[i].host
			if i > loop.Carried { // the condition comes first
				scanBytes += float64(len(results[i].Bytes()))
			} else {
				carriedBytes += float64(len(results[i].Bytes()))
			}
		}
		if err == nil { // both kinds are held twice over, and then copied out
			err = f.budget.charge(&r.charge, 3*(carriedBytes+scanBytes))
		}
		return results, err
	}
}
