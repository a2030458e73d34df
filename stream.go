package anylane

import (
	"context"

	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// A Stream carries some outputs of each run into inputs of the next, such as a key-value cache or a recurrent state.
// They stay on the device. A stream is for one goroutine at a time, and a model can have many.
type Stream struct {
	model   *plan.Model
	carried *plan.Stream // nil once closed
}

// NewStream returns a stream in which each output that is a key of carry becomes the input that is its value.
func (m *Model) NewStream(carry map[string]string) (*Stream, error) {
	carried, err := m.planned.NewStream(carry)
	if err != nil {
		return nil, err
	}
	return &Stream{m.planned, carried}, nil
}

// Run is [Model.Run] without the carried outputs. The first run must be given the carried inputs too; giving one later
// starts it afresh. A run that fails leaves what is carried as it was.
func (s *Stream) Run(ctx context.Context, in Tensors) (Tensors, error) {
	return collect(func(out Tensors) error { return s.RunInto(ctx, in, out) })
}

// RunInto is Run for a caller that reuses its outputs, as with [Model.RunInto].
func (s *Stream) RunInto(ctx context.Context, in, out Tensors) error {
	if s.carried == nil {
		return ErrClosed
	}
	return s.model.Run(ctx, in, out, s.carried, nil)
}

// Carried returns a copy of what the next run will get for a carried input.
func (s *Stream) Carried(ctx context.Context, input string) (*tensor.Tensor, error) {
	if s.carried == nil {
		return nil, ErrClosed
	}
	return s.carried.Carried(ctx, input)
}

// Close releases what the stream carries. Closing the model also releases what its streams keep on a GPU.
func (s *Stream) Close() error {
	if s == nil || s.carried == nil {
		return nil
	}
	carried := s.carried
	s.carried = nil
	return carried.Close()
}
