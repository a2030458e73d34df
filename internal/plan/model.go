// Package plan turns a graph into steps for its devices, and runs them.
//
// At load, a graph is cut into stages wherever the device changes or a shape depends on data, and each node is
// prepared. For each new set of input shapes, a stage evaluates its shape arithmetic, lowers data movement to views and
// copies, and places the values in an arena. A run then only looks the plan up and walks it.
package plan

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/pages"
)

// ErrClosed is the error of a run after Close.
var ErrClosed = errors.New("the model or the stream is closed")

// A Model is a graph that is ready to run. It is safe for many goroutines.
type Model struct {
	Inputs, Outputs []ir.Port
	Initialised     []string // as in ir.Model
	Fallbacks       []ir.UnsupportedNode

	limits  ir.Limits
	routine *routine
	engines [alone]backend.Engine
	tickets chan struct{} // one is put in for each run in progress
	closed  chan struct{}
	closing sync.Once
	sweeps  atomic.Uint64

	mutex      sync.Mutex                    // taken after a stream's, and never held across an allocation by package pages
	sessions   int                           // idle or in a run
	idle       []*session                    // the last is the warmest
	streams    map[*Stream]bool              // those that may hold memory on a device
	watched    map[weak.Pointer[Stream]]bool // those that may have memory to spare
	isSweeping bool
}

// Compile prepares a model for its target.
func Compile(source *ir.Model, target Target) (*Model, error) {
	pages.Require(int64(len(source.Graph.Nodes)) * ir.NodeBytes)
	fallbacks, err := Fallbacks(source.Graph, target)
	if err != nil {
		return nil, err
	}
	// Each run in progress has its own arena. Twice the processors keeps them busy while bounding that memory.
	m := &Model{
		Initialised: source.Initialised,
		Inputs:      source.Inputs, Outputs: source.Outputs, Fallbacks: fallbacks, streams: map[*Stream]bool{},
		tickets: make(chan struct{}, 2*runtime.GOMAXPROCS(0)), closed: make(chan struct{}),
		limits: target.Limits.WithDefaults(),
	}
	c := &compiler{target: target, unread: target.Load.References(source.Graph)}
	m.routine, err = c.model(source.Graph)
	if m.engines = c.engines; err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// Close waits for the runs in progress, then releases all that the model and its streams hold.
func (m *Model) Close() (err error) {
	m.closing.Do(func() {
		close(m.closed)
		for range cap(m.tickets) {
			m.tickets <- struct{}{}
		}
		err = m.release()
	})
	return err
}

// HoldsDeviceMemory reports whether the model has anything that the garbage collector cannot free.
func (m *Model) HoldsDeviceMemory() bool {
	engine := m.engines[onDevice]
	return engine != nil && !engine.Limits().HostMemory
}

// Abandon is Close for a model that has no run in progress, and that nothing can run again.
func (m *Model) Abandon() {
	m.closing.Do(func() { _ = m.release() }) // there is no caller to tell
}

func (m *Model) release() (err error) {
	m.mutex.Lock()
	streams := slices.Collect(maps.Keys(m.streams))
	m.streams = nil
	m.mutex.Unlock()
	for _, s := range streams {
		err = errors.Join(err, s.Close())
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	for _, s := range m.idle {
		err = errors.Join(err, m.drop(s, idleTime))
	}
	for _, engine := range m.engines {
		if engine != nil {
			err = errors.Join(err, engine.Close())
		}
	}
	m.routine, m.idle, m.watched, m.engines = nil, nil, nil, [alone]backend.Engine{}
	return err
}

// enter waits for a ticket, which keeps the model open until leave.
func (m *Model) enter(ctx context.Context) error {
	select {
	case <-m.closed:
		return ErrClosed
	default:
	}
	if ctx == nil {
		return errors.New("the context is nil")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case m.tickets <- struct{}{}:
		return nil
	default:
	}
	select {
	case m.tickets <- struct{}{}:
		return nil
	case <-m.closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Model) leave() { <-m.tickets }

// Run computes the outputs into out, reusing the tensors that are there. Stream and profile may be nil.
func (m *Model) Run(ctx context.Context, in, out Tensors, stream *Stream, profile *[]Timing) (err error) {
	if out == nil {
		return errors.New("the map for the outputs is nil")
	}
	if err := m.enter(ctx); err != nil {
		return err
	}
	defer m.leave()
	if stream != nil {
		stream.mutex.Lock()
		defer stream.endRun()
	}

	s, err := m.session()
	if err != nil {
		return err
	}
	defer func() {
		fault := recover()
		if fault != nil {
			err = backend.PanicError(fault)
		}
		if failure := m.putBack(s, fault == nil); failure != nil {
			err = errors.Join(err, failure)
		}
	}()
	return s.run(ctx, in, out, stream, profile)
}

func (m *Model) session() (*session, error) {
	m.mutex.Lock()
	if last := len(m.idle) - 1; last >= 0 {
		s := m.idle[last]
		m.idle[last] = nil
		m.idle = m.idle[:last]
		m.mutex.Unlock()
		return s, nil
	}
	m.mutex.Unlock()

	f, err := m.routine.newFrame()
	if err != nil {
		return nil, err
	}
	f.meter = &meter{Limits: m.limits}

	m.mutex.Lock()
	m.sessions++
	m.mutex.Unlock()
	n := len(m.Outputs)
	return &session{Model: m, frame: f, in: make([]slot, len(m.Inputs)), out: make([]slot, n), spare: make([]slot, n)}, nil
}

// putBack keeps a session for the next run, or closes it.
func (m *Model) putBack(s *session, sound bool) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.isSweeping {
		m.startSweeping(s.frame.meter.kept())
	}

	s.use.needed = true
	now := m.sweeps.Load()
	switch {
	case !sound, s.frame.meter.held > float64(m.limits.RunBytes): // by several runs, each of which was within the limit
		return m.drop(s, idleTime)
	case s.reviewed != now && s.expired(now): // under a steady load, a sweep may never find it idle
		return m.drop(s, scavengeDelay)
	}
	m.idle = append(m.idle, s)
	return nil
}
