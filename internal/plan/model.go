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
	Metadata        map[string]string
	Fallbacks       []ir.UnsupportedNode
	Device, Reason  string // the driver's name, and Target.Reason

	// variables are the inputs of the graph after Inputs, and its outputs after Outputs.
	variables     []ir.Variable
	withoutStream error // of a run that has none, or nil

	pasts            []int  // for each output, the input that it extends as a KV cache, or none
	mayBePlaceholder []bool // for each output

	isTraced bool
	limits   ir.Limits
	graph    *compiledGraph
	engines  [engineCount]backend.Engine
	borrower backend.Borrower // nil unless the caller can have memory on the device
	// running is a semaphore, with an element for each run in progress. More runs than processors would take turns, and
	// evict each other's arenas from the caches.
	running chan struct{}
	closed  chan struct{}
	closing sync.Once
	sweeps  atomic.Uint64 // the clock of idlememory.go

	mutex        sync.Mutex                    // taken after a stream's, and never held across an allocation by package pages
	sessions     int                           // idle or in a run
	idle         []*session                    // the last is the warmest
	streams      map[*Stream]bool              // those that may hold memory on a device
	sweptStreams map[weak.Pointer[Stream]]bool // those that are large enough to be worth trimming
	isSweeping   bool
}

// Compile prepares a model for its target.
func Compile(source *ir.Model, target Target) (*Model, error) {
	pages.Require(int64(len(source.Graph.Nodes)) * ir.NodeBytes)
	fallbacks, err := Fallbacks(source.Graph, target)
	if err != nil {
		return nil, err
	}

	m := &Model{
		Inputs:      source.Inputs,
		Outputs:     source.Outputs,
		Initialised: source.Initialised,
		Metadata:    source.Metadata,
		Fallbacks:   fallbacks,
		Device:      target.Device.Name(),
		Reason:      target.Reason,

		variables:     source.Variables,
		withoutStream: withoutStreamError(source.Variables),

		pasts:            findPasts(source.Graph),
		mayBePlaceholder: findPlaceholders(source),

		isTraced: target.Supervisor != nil,
		limits:   target.Limits.WithDefaults(),
		running:  make(chan struct{}, max(2, runtime.GOMAXPROCS(0))),
		closed:   make(chan struct{}),
		streams:  map[*Stream]bool{},
	}

	c := &compiler{target: target, unread: target.Load.References(source.Graph), loopPlans: newPlanAllowance(m.limits)}
	m.graph, err = c.compileModel(source.Graph)
	if err == nil {
		m.findFixedStages()
	}
	if sharer, ok := target.Device.(backend.Sharer); ok && err == nil && sharer.SharesMemory() {
		m.borrower, err = c.borrower()
	}
	m.engines = c.engines
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// findFixedStages marks the stages that read only inputs of the model whose shapes are fixed, and so have one plan.
func (m *Model) findFixedStages() {
	varies := func(id int) bool {
		if id >= m.graph.inputCount {
			return true
		}
		port := m.inputPort(id)
		return port.Unranked || !port.Shape.Known()
	}
	for _, s := range m.graph.stages {
		if s, ok := s.(*staticStage); ok {
			s.hasFixedInputs = !s.writesCache && !slices.Contains(s.contentsInKey, true) && !slices.ContainsFunc(s.in, varies)
		}
	}
}

// Close waits for the runs in progress, then releases all that the model and its streams hold.
func (m *Model) Close() error { return m.closeAfter(func() {}) }

// closeAfter is Close, with a function to call once the last run has ended.
func (m *Model) closeAfter(whenIdle func()) (err error) {
	m.closing.Do(func() {
		close(m.closed)
		for range cap(m.running) {
			m.running <- struct{}{}
		}
		whenIdle()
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
		err = errors.Join(err, m.closeSession(s, idleTime))
	}
	for _, engine := range m.engines {
		if engine != nil {
			err = errors.Join(err, engine.Close())
		}
	}

	m.graph = nil
	m.borrower = nil
	m.idle = nil
	m.sweptStreams = nil
	clear(m.engines[:])
	return err
}

// beginRun waits until a run may start, and keeps the model open until endRun.
func (m *Model) beginRun(ctx context.Context) error {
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

	// The first try saves the usual run the cost of ctx.Done, which may allocate.
	select {
	case m.running <- struct{}{}:
		return nil
	default:
	}
	select {
	case m.running <- struct{}{}:
		return nil
	case <-m.closed:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Model) endRun() { <-m.running }

// A Request is the arguments of one run. Only Out must be set.
type Request struct {
	In, Out Tensors
	// DeviceIn and DeviceOut are the ports that are in the caller's memory on the device, and not in In or Out.
	DeviceIn, DeviceOut DeviceTensors
	Stream              *Stream
	Profile             *[]Timing
	// IsRehearsal says that the outputs are not wanted, so that any model may start from its initial state without a stream.
	IsRehearsal bool
	Checker     Checker // for a model that has traces
	// Deliver, if it is set, takes the outputs once they are ready. If it fails, so does the run, and Stream stays as it was.
	Deliver func() error
}

// Run computes the outputs into r.Out, reusing the tensors that are there.
func (m *Model) Run(ctx context.Context, r Request) (err error) {
	if r.Out == nil {
		return errors.New("the map for the outputs is nil")
	}
	if err := m.beginRun(ctx); err != nil {
		return err
	}
	defer m.endRun()
	if m.withoutStream != nil && r.Stream == nil && !r.IsRehearsal {
		return m.withoutStream
	}
	if r.Stream != nil {
		r.Stream.mutex.Lock()
		defer r.Stream.finishRun()
	}

	s, err := m.takeSession()
	if err != nil {
		return err
	}
	defer func() {
		recovered := recover()
		if recovered != nil {
			err = backend.PanicError(recovered)
		}
		if failure := m.returnSession(s, recovered != nil); failure != nil {
			err = errors.Join(err, failure)
		}
	}()
	return s.run(ctx, &r)
}

// takeSession returns the warmest idle session, or a new one.
func (m *Model) takeSession() (*session, error) {
	m.mutex.Lock()
	if last := len(m.idle) - 1; last >= 0 {
		s := m.idle[last]
		m.idle[last] = nil
		m.idle = m.idle[:last]
		m.mutex.Unlock()
		return s, nil
	}
	m.mutex.Unlock()

	s, err := m.newSession()
	if err != nil {
		return nil, err
	}

	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.sessions++
	return s, nil
}

// returnSession keeps a session for the next run, or closes it. After a panic, its state cannot be trusted.
func (m *Model) returnSession(s *session, panicked bool) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.isSweeping {
		m.startSweeping(s.frame.budget.retainedBytes())
	}

	s.use.needed = true
	now := m.sweeps.Load()
	overLimit := s.frame.budget.sumOfLargest > float64(m.limits.RunBytes) // by several runs, each of which was within it
	switch {
	case panicked || overLimit:
		return m.closeSession(s, idleTime)
	case s.checkedAt != now && s.expired(now): // under a steady load, a sweep may never find it idle
		return m.closeSession(s, scavengeDelay)
	}
	m.idle = append(m.idle, s)
	return nil
}
