package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Stream carries outputs of one run into inputs of the next. It belongs to one goroutine.
type Stream struct {
	model    *Model
	byInput  []*carried // nil for an input or output that is not carried
	byOutput []*carried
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
	if engine := m.engines[onDevice]; engine != nil && !engine.Limits().Host {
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

// Carried returns a copy of what the next run will get for an input.
func (s *Stream) Carried(ctx context.Context, input string) (*tensor.Tensor, error) {
	if err := s.model.enter(ctx); err != nil {
		return nil, err
	}
	defer s.model.leave()
	i := index(s.model.Inputs, input)
	if i < 0 || s.input(i) == nil {
		return nil, fmt.Errorf("nothing has been carried into input %q", input)
	}
	t, err := s.input(i).fetch()
	return ir.Allocated(t.Clone()), err
}

// Close releases what the stream carries.
func (s *Stream) Close() error {
	s.model.mutex.Lock()
	defer s.model.mutex.Unlock()
	if !s.model.streams[s] {
		return nil
	}
	delete(s.model.streams, s)
	return s.release()
}

func (s *Stream) release() (err error) {
	for _, c := range s.byOutput {
		if c != nil {
			err = errors.Join(err, c.now.release(), c.next.release())
		}
	}
	return err
}
