package plan

import (
	"maps"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/anylane/anylane/internal/pages"
)

// This file gives back the memory that recent runs have not needed. A run only sets flags. While a model holds any such
// memory, a timer sweeps it, and the count of those sweeps is the only clock.

const (
	sweepInterval = time.Second
	// idleSweeps is how long memory is kept after a run last needed it.
	idleSweeps = 30
	idleTime   = idleSweeps * sweepInterval
	// scavengeDelay lets models that were used together share one forced collection.
	scavengeDelay = sweepInterval / 4
	// neededFraction is how much of some memory a run must use to count as needing it all.
	neededFraction = 7.0 / 8
	// A session that is in use is made afresh only to save minSurplusBytes, and minSurplusFraction of what it holds.
	minSurplusBytes    = 1 << 20
	minSurplusFraction = 1.0 / 16
)

// A highWaterMark tracks some memory that grows to fit the largest run, and when a run last needed nearly all of it.
type highWaterMark struct {
	held    float64 // bytes
	needed  bool    // since the last call of expired
	lastUse uint64  // the sweep that last found it needed
}

// note records that a run needs so many bytes.
func (h *highWaterMark) note(bytes float64) {
	h.held = max(h.held, bytes)
	if bytes >= neededFraction*h.held {
		h.needed = true
	}
}

// expired reports whether no run has needed the memory for idleSweeps.
func (h *highWaterMark) expired(now uint64) bool {
	if h.needed {
		h.needed = false
		h.lastUse = now
	}
	return now-h.lastUse >= idleSweeps
}

// expired reports whether the session has not been used for idleSweeps, or is larger than its runs have needed in that time.
func (s *session) expired(now uint64) bool {
	s.checkedAt = now
	surplus := 0.0
	for _, h := range s.frame.budget.peaks {
		if h.expired(now) {
			surplus += h.held
		}
	}
	return s.use.expired(now) || surplus >= max(minSurplusBytes, minSurplusFraction*s.frame.budget.retainedBytes())
}

// sweeping holds a weak pointer to each model whose timer is running.
var sweeping sync.Map

func init() { pages.Reclaim = closeAllIdleSessions }

// closeAllIdleSessions frees what every model can, when the system is about to refuse an allocation.
func closeAllIdleSessions() {
	for key := range sweeping.Range {
		if m := key.(weak.Pointer[Model]).Value(); m != nil {
			m.mutex.Lock()
			m.closeIdleSessions(func(*session) bool { return true })
			m.mutex.Unlock()
		}
	}
}

// closeIdleSessions closes the unwanted ones, and returns the bytes that the others hold. It needs the mutex.
func (m *Model) closeIdleSessions(unwanted func(*session) bool) (retained float64) {
	m.idle = slices.DeleteFunc(m.idle, func(s *session) bool {
		if !unwanted(s) {
			retained += s.frame.budget.retainedBytes()
			return false
		}
		_ = m.closeSession(s, scavengeDelay) // there is no caller to tell, and nothing else to try
		return true
	})
	return retained
}

// closeSession closes a session that is not in use. It needs the mutex.
func (m *Model) closeSession(s *session, delay time.Duration) error {
	m.sessions--
	err := s.close()
	pages.ScavengeAfter(delay, s.frame.budget.retainedBytes())
	return err
}

// A sweeper is the timer of a model, which it does not keep alive.
type sweeper struct {
	model    weak.Pointer[Model]
	retained float64 // bytes, when the model was last seen
	mutex    sync.Mutex
	timer    *time.Timer
}

// startSweeping starts the model's timer. It needs the mutex.
func (m *Model) startSweeping(retained float64) {
	m.isSweeping = true
	s := &sweeper{model: weak.Make(m), retained: retained}
	sweeping.Store(s.model, nil)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.timer = time.AfterFunc(sweepInterval, s.tick)
}

func (s *sweeper) tick() {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	m := s.model.Value()
	if m == nil {
		sweeping.Delete(s.model)
		pages.ScavengeAfter(idleTime/2, s.retained)
		return
	}

	now := m.sweeps.Add(1)
	m.sweepStreams(now)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	s.retained = m.closeIdleSessions(func(idle *session) bool { return idle.expired(now) })
	plans := m.graph.sweepPlans(now)
	m.isSweeping = m.graph != nil && m.sessions+plans+len(m.sweptStreams) > 0
	if m.isSweeping {
		s.timer.Reset(sweepInterval)
	} else {
		sweeping.Delete(s.model)
	}
}

// sweepStreams trims the streams that are not in a run. A stream in a run trims itself when the run ends.
func (m *Model) sweepStreams(now uint64) {
	m.mutex.Lock()
	maps.DeleteFunc(m.sweptStreams, func(stream weak.Pointer[Stream], _ bool) bool { return stream.Value() == nil })
	var streams []*Stream
	for stream := range m.sweptStreams {
		streams = append(streams, stream.Value())
	}
	m.mutex.Unlock()

	for _, s := range streams {
		if s != nil && s.mutex.TryLock() {
			s.trim(now)
			s.mutex.Unlock()
		}
	}
}

// sweepPlans drops the plans that have expired, and returns how many are left.
func (g *compiledGraph) sweepPlans(now uint64) (left int) {
	if g == nil {
		return 0
	}
	for _, s := range g.stages {
		switch s := s.(type) {
		case *staticStage:
			left += s.plans.sweep(now)
		case *loopStage:
			left += s.body.sweepPlans(now)
		case *dynamicStage:
			for _, subgraph := range s.subgraphs {
				left += subgraph.sweepPlans(now)
			}
		}
	}
	return left
}
