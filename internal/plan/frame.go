package plan

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/pages"
)

// A Timing is one step of a profiled run.
type Timing struct {
	Node     string        // the operator and its name in the model
	Kernel   string        // the code that ran it
	Flops    float64       // operations by the plain algorithm, with a multiply-add as two
	Duration time.Duration // on a GPU, by the device's clock
}

// A frame is what one run of a routine needs. Before each run, the caller points in and out at slots of its own.
type frame struct {
	*routine
	in, out []*slot
	own     []slot
	slots   []*slot
	runners []runner
	profile *[]Timing
	meter   *meter // of the session
}

type runner interface {
	run(ctx context.Context, f *frame) error
	close() error
}

func (r *routine) newFrame() (*frame, error) {
	f := &frame{
		routine: r, in: make([]*slot, r.inputs), out: make([]*slot, len(r.outputs)),
		own: make([]slot, r.slots), slots: make([]*slot, r.slots),
	}
	for i := range f.own {
		f.own[i] = slot{host: r.constants[i], stays: r.resident[i]}
	}
	for _, s := range r.stages {
		started, err := s.start()
		if err != nil {
			return nil, errors.Join(err, f.close())
		}
		f.runners = append(f.runners, started)
	}
	return f, nil
}

func (f *frame) close() (err error) {
	for _, r := range f.runners {
		err = errors.Join(err, r.close())
	}
	for i := range f.own {
		err = errors.Join(err, f.own[i].release())
	}
	return err
}

// forget drops what was lent for a run, which an idle frame would otherwise keep from being freed.
func (f *frame) forget() {
	clear(f.in)
	clear(f.out)
	clear(f.slots)
	f.profile = nil
}

func (f *frame) run(ctx context.Context, profile *[]Timing) error {
	defer f.forget()
	f.profile = profile
	for i := range f.slots {
		f.slots[i] = &f.own[i]
	}
	copy(f.slots, f.in)
	// Stages write straight into the caller's slots. Inputs, constants and repeats are copied there afterwards.
	for i, from := range f.outputs {
		if from >= f.inputs && f.constants[from] == nil {
			f.slots[from] = f.out[i]
		}
	}
	for _, r := range f.runners {
		if err := r.run(ctx, f); err != nil {
			return err
		}
	}
	for i, from := range f.outputs {
		if f.slots[from] != f.out[i] {
			t, err := f.slots[from].fetch()
			if err != nil {
				return err
			}
			f.out[i].set(t)
		}
	}
	return nil
}

type segmentRunner struct {
	*segment
	state backend.State // made on first need, since a branch may never run
	ports []backend.Port
	key   []byte
	last  *plan
	share
}

func (s *segment) start() (runner, error) {
	return &segmentRunner{segment: s, ports: make([]backend.Port, len(s.in)+len(s.out))}, nil
}

func (r *segmentRunner) close() error {
	if r.state == nil {
		return nil
	}
	return r.state.Close()
}

// find returns the plan for the inputs that are in the frame.
func (r *segmentRunner) find(ctx context.Context, f *frame) (*plan, error) {
	r.key = r.key[:0]
	for i, from := range r.in {
		_, shape := f.slots[from].describe()
		r.key = append(r.key, byte(len(shape)))
		for _, d := range shape {
			r.key = binary.AppendUvarint(r.key, uint64(d))
		}
		if r.keyed[i] {
			t, err := f.slots[from].fetch()
			if err != nil {
				return nil, err
			}
			r.key = pages.Append(r.key, t.Bytes()...)
		}
	}
	if r.last != nil && bytes.Equal(r.last.key, r.key) {
		return r.last, nil
	}
	p := r.plans.get(r.key)
	if p == nil {
		var err error
		if p, err = r.plan(ctx, f); err != nil {
			return nil, err
		}
		p.key = bytes.Clone(r.key)
		r.plans.put(p)
	}
	r.last = p
	return p, nil
}

func (r *segmentRunner) run(ctx context.Context, f *frame) error {
	p, err := r.find(ctx, f)
	if err != nil {
		return err
	}
	p.use.note()
	grows := p.bytes > max(r.held, pages.BriefBytes)
	if err := f.meter.charge(&r.share, p.bytes); err != nil {
		return err
	}
	if !r.limits.HostMemory { // a device keeps a copy of the inputs too
		f.meter.keep(&r.demand, p.bytes+p.inputBytes())
	}

	defer clear(r.ports)
	if grows {
		err = pages.Serialised(ctx, func() error { return r.makeRoom(ctx, p, f) })
	} else {
		err = r.makeRoom(ctx, p, f)
	}
	if err != nil || len(p.Steps) == 0 {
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

func (p *plan) inputBytes() (bytes float64) {
	for _, size := range p.Ports[:p.Inputs] {
		bytes += float64(size)
	}
	return bytes
}

// makeRoom allocates what the plan needs and the runner lacks.
func (r *segmentRunner) makeRoom(ctx context.Context, p *plan, f *frame) error {
	if err := r.connect(ctx, p, f); err != nil || len(p.Steps) == 0 {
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

// connect sizes the outputs and points each port at its slot.
func (r *segmentRunner) connect(ctx context.Context, p *plan, f *frame) error {
	for i, from := range r.in {
		switch s := f.slots[from]; {
		case p.Ports[i] == 0:
		case s.resident && !r.limits.HostMemory:
			r.ports[i].Resident = s.memory
		default:
			t, err := s.fetch()
			if err != nil {
				return err
			}
			r.ports[i].Host = t.Bytes()
		}
	}
	for i, to := range r.out {
		s, v, port := f.slots[to], p.outputs[i], len(r.in)+i
		switch {
		case v.Const != nil:
			s.set(v.Const)
		case s.stays && !r.limits.HostMemory && p.Ports[port] > 0:
			if err := s.reserve(r.engine, v.Type, v.Shape, p.Ports[port]); err != nil {
				return err
			}
			r.ports[port].Resident = s.memory
		default:
			if err := s.makeRoom(ctx, v); err != nil {
				return err
			}
			r.ports[port].Host = s.host.Bytes()
		}
	}
	return nil
}
