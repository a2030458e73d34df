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

// A solo is a stage of one node whose output shapes depend on data. The graphs nested in it are routines like any
// other.
type solo struct {
	label   string
	op      ir.Op
	nested  []*routine
	in, out []int // slots; -1 for an input that is left out
}

func (c *compiler) solo(n *ir.Node, in, out []int) (*solo, error) {
	s := &solo{label: n.String(), op: n.Op, in: in, out: out}
	nesting, ok := n.Op.(ir.ControlFlow)
	if !ok {
		return s, nil
	}
	var outlines []*ir.Graph
	for _, g := range nesting.Subgraphs() {
		r, err := c.routine(g, true)
		if err != nil {
			return nil, err
		}
		s.nested = append(s.nested, r)
		outlines = append(outlines, &ir.Graph{Inputs: outline(g.Inputs), Outputs: outline(g.Outputs)})
	}
	s.op = nesting.WithSubgraphs(outlines)
	return s, nil
}

// outline returns values that are described alike but lead to no node and no weight.
func outline(values []*ir.Value) []*ir.Value {
	out := make([]*ir.Value, len(values))
	for i, v := range values {
		out[i] = &ir.Value{Info: v.Like()}
	}
	return out
}

type soloRunner struct {
	*solo
	frames []*frame // for each nested routine
	share
}

func (s *solo) start() (runner, error) {
	r := &soloRunner{solo: s}
	for _, nested := range s.nested {
		f, err := nested.newFrame()
		if err != nil {
			return nil, errors.Join(err, r.close())
		}
		r.frames = append(r.frames, f)
	}
	return r, nil
}

func (r *soloRunner) close() (err error) {
	for _, f := range r.frames {
		err = errors.Join(err, f.close())
	}
	return err
}

func (r *soloRunner) run(ctx context.Context, f *frame) (err error) {
	for _, inner := range r.frames {
		inner.meter = f.meter
	}
	if _, ok := r.op.(ir.If); ok {
		err = r.branch(ctx, f)
	} else {
		err = r.compute(ctx, f)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.label, err)
	}
	return nil
}

// branch lends the chosen routine this frame's slots, so that nothing is copied or leaves the device.
func (r *soloRunner) branch(ctx context.Context, f *frame) error {
	condition, err := f.slots[r.in[0]].fetch()
	if err != nil {
		return err
	}
	taken, err := truth(condition)
	if err != nil {
		return err
	}
	inner := r.frames[1]
	if taken {
		inner = r.frames[0]
	}
	for i, from := range r.in[1:] {
		inner.in[i] = f.slots[from]
	}
	for i, to := range r.out {
		inner.out[i] = f.slots[to]
	}
	return inner.run(ctx, f.profile)
}

func truth(condition *tensor.Tensor) (bool, error) {
	if condition.Len() != 1 {
		return false, fmt.Errorf("the condition has shape %v, expected one element", condition.Shape())
	}
	return condition.Bytes()[0] != 0, nil
}

func (r *soloRunner) compute(ctx context.Context, f *frame) (err error) {
	in, infos := make([]*tensor.Tensor, len(r.in)), make([]ir.Info, len(r.in))
	for i, from := range r.in {
		if from >= 0 {
			if in[i], err = f.slots[from].fetch(); err != nil {
				return err
			}
			infos[i] = ir.InfoOf(in[i])
		}
	}
	var out []*tensor.Tensor
	if loop, ok := r.op.(ir.Loop); ok {
		if _, err := ir.Infer(loop, infos); err != nil {
			return err
		}
		if in[0] != nil && in[1] == nil { // nothing can end it early
			if err := f.meter.spin(ir.ToInt64(in[0])[0]); err != nil {
				return err
			}
		}
		out, err = ref.Loop(ctx, loop, in, r.body(ctx, f, loop))
	} else {
		if err := f.meter.charge(&r.share, ref.PeakBytes(r.op, infos)); err != nil {
			return err
		}
		start := time.Now()
		if out, err = ref.EvalCancellable(ctx, r.op, in...); f.profile != nil {
			*f.profile = append(*f.profile,
				Timing{Node: r.label, Kernel: backend.ReferenceKernel, Duration: time.Since(start)})
		}
	}
	for i, t := range out {
		f.slots[r.out[i]].set(t)
	}
	return err
}

// body returns the function that runs one turn of a loop. Turns write to two sets of slots in alternation, since each
// reads what the last one wrote.
func (r *soloRunner) body(ctx context.Context, f *frame, loop ir.Loop) func([]*tensor.Tensor) ([]*tensor.Tensor, error) {
	inner, collected := r.frames[0], 0.0
	inputs, results := make([]slot, len(inner.in)), make([]*tensor.Tensor, len(inner.out))
	now, next := make([]slot, len(inner.out)), make([]slot, len(inner.out))
	return func(args []*tensor.Tensor) ([]*tensor.Tensor, error) {
		if err := f.meter.spin(1); err != nil {
			return nil, err
		}
		now, next, f.meter.turns = next, now, f.meter.turns+1
		for i, t := range args {
			inputs[i].host, inner.in[i] = t, &inputs[i]
		}
		for i := range now {
			inner.out[i] = &now[i]
		}
		err := inner.run(ctx, f.profile)
		carried := 0.0
		for i := range now {
			if results[i] = now[i].host; i > loop.Carried {
				collected += float64(len(results[i].Bytes()))
			} else {
				carried += float64(len(results[i].Bytes()))
			}
		}
		if err == nil { // both are held twice over, and then copied out
			err = f.meter.charge(&r.share, 3*(carried+collected))
		}
		return results, err
	}
}
