package plan

import (
	"context"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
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
	// hasFixedInputs says that the key is always the same, unless an input is in the buffer of a KV cache.
	hasFixedInputs bool

	writesCache bool   // it has a CacheWrite
	decidesKeys []bool // for each input, whether its contents decide which keys that writes, or attention sees
}

// inputPorts counts the inputs of the stage's programs. After its own, a decoder has one for the arguments of generic plans.
func (s *staticStage) inputPorts() int {
	if s.writesCache {
		return len(s.in) + 1
	}
	return len(s.in)
}

// A node is an ir.Node in a static stage.
type node struct {
	label             string
	op                ir.Op
	in, out           []int // indices in the stage's values, or none
	isShapeArithmetic bool
	mayStoreHalves    bool             // the precision and the guards on range allow that for its result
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
	state    backend.State // made on first need, since a branch may never run
	ports    []backend.Port
	key      []byte
	last     *plan // saves the lock of the cache while the shapes stay the same
	onlyPlan *plan // saves even the key, for a stage that hasFixedInputs
	charge   stageCharge

	decoding  decodingState
	arguments tensor.Tensor // of a generic plan, as int64
}

func (s *staticStage) newRunner() (stageRunner, error) {
	return &staticRunner{
		staticStage: s,
		ports:       make([]backend.Port, s.inputPorts()+len(s.out)),
		decoding:    decodingState{roles: make([]inputRole, len(s.in)), isShared: make([]bool, len(s.in))},
	}, nil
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
		*f.profile = append(*f.profile, Timing{s.Node, s.Kernel, s.Flops, times[i], s.IsScalar()})
	}
	return err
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
		case input.cacheOn(r.engine) != nil:
			r.ports[i] = input.cache.port()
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

	if p.generic != nil {
		r.arguments.Reset(tensor.Int64, p.generic.portBytes/8)
		p.generic.fillArguments(r.arguments.Bytes(), r.decoding.length)
		r.ports[len(r.in)].Host = r.arguments.Bytes()
	}

	for i, id := range r.out {
		output, info, cache := f.tensors[id], &p.outputs[i], &p.caches[i]
		port := p.Inputs + i
		switch {
		case info.Const != nil:
			output.copyFrom(info.Const)
		case cache.isInPlace:
			if err := output.holdCache(f.tensors[r.in[cache.past]].cache, info.Type, info.Shape); err != nil {
				return err
			}
			output.shape[ops.CacheAxis] -= r.unusedRows(p, cache.past)
		case cache.capacity > 0:
			if err := output.allocateCache(ctx, r.engine, *info, cache.cacheLayout); err != nil {
				return err
			}
			r.ports[port] = output.cache.port()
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

// unusedRows returns how many more rows a plan has for an input than this run has. Only a generic plan has any.
func (r *staticRunner) unusedRows(p *plan, input int) int {
	if p.generic == nil || r.decoding.roles[input] != growingCache {
		return 0
	}
	return p.generic.last - r.decoding.length
}
