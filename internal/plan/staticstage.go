package plan

import (
	"bytes"
	"context"
	"encoding/binary"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// A staticStage is a stage whose shapes can all be known before it runs. They follow from the shapes of its inputs, and
// from the contents of some. Those are the key under which it caches its plans.
type staticStage struct {
	engine backend.Engine
	limits backend.Limits
	plans  planCache
	// isTraced says that its plans have a Trace, and firstNode where its nodes are in DeviceNodes.
	isTraced  bool
	firstNode int

	nodes   []node
	values  []value // as they are before planning; the first are the inputs
	outputs []int   // indices in values
	checks  []int   // indices in values; see inlinedGraph.checks

	in, out       []int  // the numbers of its tensors in the frame
	contentsInKey []bool // for each input, whether its contents decide a shape or a branch
}

// A node is an ir.Node in a static stage.
type node struct {
	label             string
	op                ir.Op
	in, out           []int // indices in the stage's values, or none
	isShapeArithmetic bool
	operator          backend.Operator // zero unless the engine runs it
}

func (n *node) inputLayout(input int) backend.Layout {
	if input >= len(n.operator.InputLayouts) {
		return backend.Dense
	}
	return n.operator.InputLayouts[input]
}

// A staticRunner is the stageRunner of a static stage.
type staticRunner struct {
	*staticStage
	state  backend.State // made on first need, since a branch may never run
	ports  []backend.Port
	key    []byte
	last   *plan // saves the lock of the cache while the shapes stay the same
	charge stageCharge
}

func (s *staticStage) newRunner() (stageRunner, error) {
	return &staticRunner{staticStage: s, ports: make([]backend.Port, len(s.in)+len(s.out))}, nil
}

func (r *staticRunner) close() error {
	if r.state == nil {
		return nil
	}
	return r.state.Close()
}

func (r *staticRunner) run(ctx context.Context, f *executionFrame) error {
	p, err := r.findPlan(ctx, f)
	if err != nil {
		return err
	}
	p.use.mark()

	growsMuch := p.runBytes > max(r.charge.largest, pages.BriefBytes)
	if err := f.budget.charge(&r.charge, p.runBytes); err != nil {
		return err
	}
	if !r.limits.HostMemory { // a device keeps a copy of the inputs too
		f.budget.track(&r.charge.peak, p.runBytes+p.inputBytes())
	}

	defer clear(r.ports)
	if growsMuch {
		err = pages.Serialised(ctx, func() error { return r.allocate(ctx, p, f) })
	} else {
		err = r.allocate(ctx, p, f)
	}
	if err != nil || len(p.Steps) == 0 {
		return err
	}

	if hasRun, err := r.check(ctx, p, f.checker); err != nil || hasRun && f.profile == nil {
		return err
	}
	if f.profile == nil {
		return r.state.Run(ctx, &p.Program, r.ports, nil)
	}
	times := make([]time.Duration, len(p.Steps))
	err = r.state.Run(ctx, &p.Program, r.ports, times)
	for i, s := range p.Steps {
		*f.profile = append(*f.profile, Timing{s.Node, s.Kernel, s.Flops, times[i]})
	}
	return err
}

// findPlan returns the plan for the inputs that are in the frame, and makes it if it is not cached.
func (r *staticRunner) findPlan(ctx context.Context, f *executionFrame) (*plan, error) {
	err := r.makeKey(f)
	if err != nil {
		return nil, err
	}
	if r.last != nil && bytes.Equal(r.last.key, r.key) {
		return r.last, nil
	}

	p := r.plans.get(r.key)
	if p == nil {
		p, err = r.makePlan(ctx, f)
		if err != nil {
			return nil, err
		}
		p.key = bytes.Clone(r.key)
		r.plans.put(p)
	}
	r.last = p
	return p, nil
}

// makeKey sets r.key to the rank and the dimensions of each input, with its contents where the planner reads those.
func (r *staticRunner) makeKey(f *executionFrame) error {
	r.key = r.key[:0]
	for i, id := range r.in {
		_, shape := f.tensors[id].typeAndShape()
		r.key = append(r.key, byte(len(shape)))
		for _, d := range shape {
			r.key = binary.AppendUvarint(r.key, uint64(d))
		}

		if r.contentsInKey[i] {
			t, err := f.tensors[id].toHost()
			if err != nil {
				return err
			}
			r.key = pages.Append(r.key, t.Bytes()...)
		}
	}
	return nil
}

// allocate allocates what the plan needs and the runner lacks.
func (r *staticRunner) allocate(ctx context.Context, p *plan, f *executionFrame) error {
	if err := r.bindPorts(ctx, p, f); err != nil || len(p.Steps) == 0 {
		return err
	}
	if r.state == nil {
		state, err := r.engine.NewState()
		if err != nil {
			return err
		}
		r.state = state
	}
	return r.state.Reserve(ctx, &p.Program)
}

// bindPorts sizes the outputs, and points each port at the memory of its tensor.
func (r *staticRunner) bindPorts(ctx context.Context, p *plan, f *executionFrame) error {
	for i, id := range r.in {
		input := f.tensors[id]
		switch {
		case p.Ports[i] == 0: // no step reads it
		case input.resident && !r.limits.HostMemory:
			r.ports[i].Resident = input.memory
		default:
			t, err := input.toHost()
			if err != nil {
				return err
			}
			r.ports[i].Host = t.Bytes()
		}
	}

	for i, id := range r.out {
		output, info := f.tensors[id], p.outputs[i]
		port := len(r.in) + i
		switch {
		case info.Const != nil:
			output.copyFrom(info.Const)
		case output.keepOnDevice && !r.limits.HostMemory && p.Ports[port] > 0:
			if err := output.allocateOnDevice(r.engine, info.Type, info.Shape, p.Ports[port]); err != nil {
				return err
			}
			r.ports[port].Resident = output.memory
		default:
			if err := output.allocateOnHost(ctx, info); err != nil {
				return err
			}
			r.ports[port].Host = output.host.Bytes()
		}
	}
	return nil
}
