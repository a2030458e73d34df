package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A Stream carries outputs of one run into inputs of the next. It belongs to one goroutine.
type Stream struct {
	model    *Model
	byInput  []*carried // nil for an input or output that is not carried
	byOutput []*carried
	onDevice bool

	mutex sync.Mutex // keeps a sweep from the slots while they are in use
	use   demand
}

// A carried value has two slots, since a run reads one while it writes the other. A run that fails leaves the first
// as it was.
type carried struct {
	now, next slot
	set       bool
}

// NewStream returns a stream that feeds each output that is a key of carry into the input that is its value.
func (m *Model) NewStream(carry map[string]string) (*Stream, error) {
	s := &Stream{model: m, byInput: make([]*carried, len(m.Inputs)), byOutput: make([]*carried, len(m.Outputs))}
	for _, output := range slices.Sorted(maps.Keys(carry)) {
		from, to := index(m.Outputs, output), index(m.Inputs, carry[output])
		switch {
		case from < 0:
			return nil, fmt.Errorf("the model has no output %q", output)
		case to < 0:
			return nil, fmt.Errorf("the model has no input %q", carry[output])
		case s.byInput[to] != nil:
			return nil, fmt.Errorf("two outputs are carried into input %q", carry[output])
		case m.Outputs[from].Type != m.Inputs[to].Type:
			return nil, fmt.Errorf("output %q is %v, but input %q is %v",
				output, m.Outputs[from].Type, carry[output], m.Inputs[to].Type)
		}
		s.byOutput[from] = &carried{now: slot{stays: true}, next: slot{stays: true}}
		s.byInput[to] = s.byOutput[from]
	}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.streams == nil {
		return nil, ErrClosed
	}
	// Only memory on a device needs the model to release it; other streams can simply be dropped.
	s.onDevice = m.HoldsDeviceMemory()
	if s.onDevice {
		m.streams[s] = true
	}
	return s, nil
}

func index(ports []ir.Port, name string) int {
	return slices.IndexFunc(ports, func(p ir.Port) bool { return p.Name == name })
}

func (s *Stream) input(i int) *slot {
	if s == nil || s.byInput[i] == nil || !s.byInput[i].set {
		return nil
	}
	return &s.byInput[i].now
}

func (s *Stream) output(i int) *slot {
	if s == nil || s.byOutput[i] == nil {
		return nil
	}
	return &s.byOutput[i].next
}

func (s *Stream) advance() {
	if s == nil {
		return
	}
	for _, c := range s.byOutput {
		if c != nil {
			c.now, c.next, c.set = c.next, c.now, true
		}
	}
}

// leastWatched is the bytes of the smallest stream that is swept. A server may have many thousands that are smaller.
const leastWatched = 16 << 10

// endRun notes what a run has needed, and unlocks the stream.
func (s *Stream) endRun() {
	defer s.mutex.Unlock()
	bytes := 0.0
	for _, c := range s.byOutput {
		if c != nil {
			bytes += float64(c.now.size()) + float64(c.next.size())
		}
	}

	if s.use.held < leastWatched && bytes >= leastWatched {
		s.watch(true)
	}
	s.use.note(bytes)
	s.trim(s.model.sweeps.Load())
}

// watch adds the stream to those that the model sweeps, or removes it.
func (s *Stream) watch(on bool) {
	m := s.model
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !on {
		delete(m.watched, weak.Make(s))
		return
	}

	if m.watched == nil {
		m.watched = map[weak.Pointer[Stream]]bool{}
	}
	m.watched[weak.Make(s)] = true
	if !m.isSweeping {
		m.startSweeping(0)
	}
}

// trim leaves the stream only what it carries, if its runs have not needed the rest for idleSweeps. It needs the mutex.
func (s *Stream) trim(now uint64) {
	if s.use.held < leastWatched || !s.use.expired(now) {
		return
	}
	for _, c := range s.byOutput {
		if c != nil {
			_ = c.next.release() // there may be no caller to tell
			c.next.host = nil
			c.now.shrink()
		}
	}
	s.forgetUse(scavengeDelay)
}

func (s *Stream) forgetUse(delay time.Duration) {
	s.watch(false)
	pages.ScavengeAfter(delay, s.use.held)
	s.use = demand{}
}

// Carried returns a copy of what the next run will get for an input.
func (s *Stream) Carried(ctx context.Context, input string) (*tensor.Tensor, error) {
	if err := s.model.enter(ctx); err != nil {
		return nil, err
	}
	defer s.model.leave()
	s.mutex.Lock()
	defer s.mutex.Unlock()

	i := index(s.model.Inputs, input)
	if i < 0 || s.input(i) == nil {
		return nil, fmt.Errorf("nothing has been carried into input %q", input)
	}
	return s.input(i).copyOut()
}

// HoldsDeviceMemory reports whether the stream may have anything that the garbage collector cannot free.
func (s *Stream) HoldsDeviceMemory() bool { return s.onDevice }

// Abandon is Close for a stream that has been dropped.
func (s *Stream) Abandon() { _ = s.Close() }

// Close releases what the stream carries.
func (s *Stream) Close() (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, c := range s.byOutput {
		if c != nil {
			err = errors.Join(err, c.now.release(), c.next.release())
			c.now.host, c.next.host = nil, nil
		}
	}
	if s.use.held >= leastWatched {
		s.forgetUse(idleTime)
	}

	// Only now may the model close its engines without waiting for this stream.
	s.model.mutex.Lock()
	defer s.model.mutex.Unlock()
	delete(s.model.streams, s)
	return err
}
