package plan

import (
	"context"
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Rewind shortens every KV cache of the stream to a length. If it fails, the stream is as it was.
func (s *Stream) Rewind(length int) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	defer func() {
		if recovered := recover(); recovered != nil {
			err = backend.PanicError(recovered)
		}
	}()

	caches, err := s.cachesToRewind(length)
	if err != nil {
		return err
	}
	// A cache that is not in a buffer of its own kind yet is dense, and so has to be copied.
	copies := make([]*tensor.Tensor, len(caches))
	for i, t := range caches {
		if t.cache != nil {
			continue
		}
		if copies[i], err = t.truncated(length); err != nil {
			return err
		}
	}

	for i, t := range caches {
		t.host, t.mirrored = copies[i], false
		if t.cache != nil {
			t.shape[ops.CacheAxis] = length
		}
	}
	return nil
}

// cachesToRewind returns the stream's KV caches, or the reason why it cannot go back to a length. It needs the mutex.
func (s *Stream) cachesToRewind(length int) (caches []*stageTensor, _ error) {
	if s.isClosed {
		return nil, ErrClosed
	}

	for _, c := range s.byInput {
		if c == nil || s.model.mayBePlaceholder[c.output] {
			continue
		}
		if v := s.model.variableAt(c.input); v != nil {
			return nil, fmt.Errorf("cannot rewind variable %q; fork the stream to keep a state, or reset it", v.Name)
		}
		port := s.model.Inputs[c.input]
		name := port.Name
		switch {
		case s.model.pasts[c.output] != c.input:
			return nil, fmt.Errorf("cannot rewind input %q, which is not a KV cache; fork the stream to keep a state", name)
		case len(port.Shape) > ops.CacheAxis && port.Shape[ops.CacheAxis] != ir.Unknown:
			return nil, fmt.Errorf("cannot rewind input %q, whose length is fixed; give the model a shorter length instead", name)
		case !c.hasValue:
			return nil, s.notCarriedError(name)
		}
		if _, shape := c.current.typeAndShape(); len(shape) != 4 || length < 0 || length > shape[ops.CacheAxis] {
			return nil, fmt.Errorf("cannot rewind input %q of shape %v to %d tokens", name, shape, length)
		}
		caches = append(caches, &c.current)
	}
	if len(caches) == 0 {
		return nil, errors.New("the stream carries no KV cache")
	}
	return caches, nil
}

// Reset makes the stream forget all that it has carried. It keeps its memory for the next runs, except that of KV caches,
// which may be large or shared with a fork.
func (s *Stream) Reset() (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.isClosed {
		return ErrClosed
	}

	for _, c := range s.byOutput {
		if c != nil {
			c.hasValue, c.isKept = false, false
			err = errors.Join(err, c.current.dropCache(), c.next.dropCache())
		}
	}
	s.lost = nil
	return err
}

// Fork returns a new stream of the model that carries what s does. The two share their KV caches until either runs.
func (m *Model) Fork(ctx context.Context, s *Stream) (*Stream, error) {
	if err := m.beginRun(ctx); err != nil {
		return nil, err
	}
	defer m.endRun()
	s.mutex.Lock()
	defer s.mutex.Unlock()

	fork := m.emptyStream()
	fork.lost = s.lost
	for _, c := range s.byOutput {
		if c == nil {
			continue
		}
		copied := newCarriedValue(c.input, c.output)
		fork.carry(copied)
		if err := copied.startFrom(c); err != nil {
			return nil, errors.Join(err, fork.Close())
		}
	}

	if err := m.register(fork); err != nil {
		return nil, errors.Join(err, fork.Close())
	}
	return fork, nil
}

// startFrom gives a new carried value what another has.
func (c *carriedValue) startFrom(source *carriedValue) (err error) {
	c.hasValue = source.hasValue
	switch from := &source.current; {
	case !source.hasValue:
	case from.cache != nil:
		err = c.current.holdCache(from.cache, from.typ, from.shape)
	default:
		c.current.host, err = from.clone()
	}
	return err
}
