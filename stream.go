package anylane

import (
	"context"
	"runtime"

	"github.com/anylane/anylane/internal/plan"
	"github.com/anylane/anylane/tensor"
)

// A Stream carries some outputs of each run into inputs of the next, such as a key-value (KV) cache or a recurrent
// state. They stay on the device. A stream is for one goroutine at a time, and a model can have many.
//
// Every stream also carries the model's own variables, such as TFLite's resource variables and the state of its fused
// recurrent operators. They start from their initial values, and are not among the inputs and outputs.
//
// A KV cache of shape [batch, heads, tokens, size] grows in place, and is held in halves at [Mixed] and [F16]. When a
// merged decoder gives its empty placeholder for the keys and values of cross-attention, the stream keeps those it has.
type Stream struct {
	runnerSlot // how the C library runs the stream
	model      Model
	handle     *handle[*plan.Stream] // nil once closed
}

// usable returns the reason why the stream cannot run, if any.
func (s *Stream) usable() error {
	switch {
	case s == nil || s.model.isZero():
		return errNoStream
	case s.handle == nil:
		return ErrClosed
	}
	return nil
}

// NewStream returns a stream in which each output that is a key of carry becomes the input that is its value. With a
// nil map, it carries only the model's variables, if there are any.
func (m *Model) NewStream(carry map[string]string) (*Stream, error) {
	if m.isZero() {
		return nil, errNoModel
	}
	carried, err := m.handle.planned.NewStream(carry)
	if err != nil {
		return nil, publicError(err)
	}
	return m.wrapStream(carried), nil
}

func (m *Model) wrapStream(carried *plan.Stream) *Stream {
	s := &Stream{model: *m, handle: newHandle(carried)}
	s.runnerSlot = plan.NewRunnerSlot(streamRunner{s})
	return s
}

// Run is [Model.Run] without the carried outputs. The first run must be given the carried inputs too; giving one later
// starts it afresh. A run that fails leaves what is carried as it was.
func (s *Stream) Run(ctx context.Context, in Tensors) (Tensors, error) {
	return collect(func(out Tensors) error { return s.RunInto(ctx, in, out) })
}

// RunInto is Run for a caller that reuses its outputs, as with [Model.RunInto].
func (s *Stream) RunInto(ctx context.Context, in, out Tensors) error {
	return streamRunner{s}.Run(ctx, plan.Request{In: in, Out: out})
}

// A streamRunner implements plan.Runner.
type streamRunner struct{ stream *Stream }

func (r streamRunner) Run(ctx context.Context, request plan.Request) error {
	if err := r.stream.usable(); err != nil {
		return err
	}
	defer runtime.KeepAlive(r.stream)
	request.Stream = r.stream.handle.planned
	return r.stream.model.run(ctx, request)
}

// Carried returns a copy of what the next run will get for a carried input, or for a variable of the model.
func (s *Stream) Carried(ctx context.Context, name string) (*tensor.Tensor, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(s)
	carried, err := s.model.handle.planned.Carried(ctx, s.handle.planned, name)
	return carried, publicError(err)
}

// Rewind takes the stream back to when its KV caches had so many tokens, as after guesses that were wrong or to reuse a
// prompt. It fails if the stream carries any other state that changes, since that cannot be taken back.
func (s *Stream) Rewind(tokens int) error {
	if err := s.usable(); err != nil {
		return err
	}
	defer runtime.KeepAlive(s)
	return publicError(s.handle.planned.Rewind(tokens))
}

// Reset returns the stream to how [Model.NewStream] made it: variables have their initial values, and the next run must be
// given the carried inputs. Forks are not affected.
func (s *Stream) Reset() error {
	if err := s.usable(); err != nil {
		return err
	}
	defer runtime.KeepAlive(s)
	return publicError(s.handle.planned.Reset())
}

// Fork returns a new stream that carries what this one does. Neither sees the other's later runs, and they may run at the
// same time. A KV cache is not copied until one of them runs.
func (s *Stream) Fork(ctx context.Context) (*Stream, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	defer runtime.KeepAlive(s)
	carried, err := s.model.handle.planned.Fork(ctx, s.handle.planned)
	if err != nil {
		return nil, publicError(err)
	}
	return s.model.wrapStream(carried), nil
}

// Close releases what the stream carries. Closing the model also releases what its streams keep on a GPU. A stream that
// is dropped without Close is released when the garbage collector finds it.
func (s *Stream) Close() error {
	if s == nil || s.handle == nil {
		return nil
	}
	carried := s.handle.planned
	s.handle = nil
	return carried.Close()
}
