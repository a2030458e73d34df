package plan

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A Runnable is what the public model runs: a *Model, or a Supervisor's wrapper, which may replace one with another.
type Runnable interface {
	// Current returns the model that the next run would take.
	Current() *Model
	Run(ctx context.Context, r Request) error
	NewStream(carry map[string]string) (*Stream, error)
	Carried(ctx context.Context, s *Stream, input string) (*tensor.Tensor, error)
	Fork(ctx context.Context, s *Stream) (*Stream, error)
	HoldsDeviceMemory() bool
	Abandon()
	Close() error
}

// Current implements Runnable.
func (m *Model) Current() *Model { return m }

// A Resolver is a driver that stands for another.
type Resolver interface {
	backend.Driver
	// Resolve is given a target whose Fallback is the CPU, and returns it with the driver that does the work.
	Resolve(t Target) Target
}

// A Supervisor is a Resolver that loads models itself, so as to check its device and perhaps leave it for the CPU.
type Supervisor interface {
	Resolver
	// Load compiles a model for a resolved target. It closes the source with the model, or if it fails.
	Load(source Source, t Target) (Runnable, error)
}

// A Source gives a model's graph as often as it is asked, also long after the load.
type Source interface {
	// Import returns the graph, whose constants may last only until Close, or as long as the load's scratch memory.
	Import(load ir.Load) (*ir.Model, error)
	Close()
}

// HandOver is Close for a traced model that another replaces. Its streams go on there, with the values that they carry.
func (m *Model) HandOver(successor *Model) error {
	return m.closeAfter(func() {
		m.mutex.Lock()
		streams := slices.Collect(maps.Keys(m.streams))
		m.streams = nil
		m.mutex.Unlock()
		for _, s := range streams {
			s.moveTo(successor)
		}
	})
}

// moveTo brings what the stream carries to the host, and gives the stream to another model with the same ports.
func (s *Stream) moveTo(successor *Model) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, c := range s.byOutput {
		if c == nil {
			continue
		}
		if c.hasValue && (c.current.resident || c.current.cache != nil) {
			value, err := c.current.clone()
			c.current.host, c.hasValue = value, err == nil
			if err != nil {
				s.lost = fmt.Errorf("what the stream carried was lost with the device; give it again, or reset the stream: %w", err)
			}
		}
		_ = errors.Join(c.current.release(), c.next.release()) // the device has failed already
	}
	s.model = successor
	s.use = highWaterMark{}
}
