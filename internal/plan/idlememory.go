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
	// neededShare is how much of some memory a run must use to count as needing it all.
	neededShare = 7.0 / 8
	// A session that is in use is made afresh only to save leastSurplus bytes, and surplusShare of what it holds.
	leastSurplus = 1 << 20
	surplusShare = 1.0 / 16
)

// A demand follows the need for some memory that grows to fit the largest run.
type demand struct {
	held    float64 // bytes
	needed  bool    // since the last call of expired
	lastUse uint64  // the sweep that last found it needed
}

func (d *demand) note(bytes float64) {
	d.held = max(d.held, bytes)
	if bytes >= neededShare*d.held {
		d.needed = true
	}
}

// expired reports whether no run has needed the memory for idleSweeps.
func (d *demand) expired(now uint64) bool {
	if d.needed {
		d.needed, d.lastUse = false, now
	}
	return now-d.lastUse >= idleSweeps
}

// expired reports whether the session has not been used for idleSweeps, or is larger than its runs have needed in that time.
func (s *session) expired(now uint64) bool {
	s.reviewed = now
	surplus := 0.0
	for _, d := range s.frame.meter.demands {
		if d.expired(now) {
			surplus += d.held
		}
	}
	return s.use.expired(now) || surplus >= max(leastSurplus, surplusShare*s.frame.meter.kept())
}

// sweeping holds a weak pointer to each model whose timer is running.
var sweeping sync.Map

func init() { pages.Reclaim = dropAllIdleSessions }

func dropAllIdleSessions() {
	for key := range sweeping.Range {
		if m := key.(weak.Pointer[Model]).Value(); m != nil {
			m.mutex.Lock()
			m.dropIdleSessions(func(*session) bool { return true })
			m.mutex.Unlock()
		}
	}
}

// dropIdleSessions needs the mutex. It returns the bytes that the other idle sessions hold.
func (m *Model) dropIdleSessions(unwanted func(*session) bool) (kept float64) {
	m.idle = slices.DeleteFunc(m.idle, func(s *session) bool {
		if !unwanted(s) {
			kept += s.frame.meter.kept()
			return false
		}
		_ = m.drop(s, scavengeDelay) // there is no caller to tell, and nothing else to try
		return true
	})
	return kept
}

// drop closes a session that is not in use. It needs the mutex.
func (m *Model) drop(s *session, delay time.Duration) error {
	m.sessions--
	err := s.frame.close()
	pages.ScavengeAfter(delay, s.frame.meter.kept())
	return err
}

// A sweeper is the timer of a model, which it does not keep alive.
type sweeper struct {
	model weak.Pointer[Model]
	kept  float64 // bytes, when the model was last seen
	mutex sync.Mutex
	timer *time.Timer
}

// startSweeping needs the mutex.
func (m *Model) startSweeping(kept float64) {
	m.isSweeping = true
	s := &sweeper{model: weak.Make(m), kept: kept}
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
		pages.ScavengeAfter(idleTime/2, s.kept)
		return
	}

	now := m.sweeps.Add(1)
	m.sweepStreams(now)

	m.mutex.Lock()
	defer m.mutex.Unlock()
	s.kept = m.dropIdleSessions(func(idle *session) bool { return idle.expired(now) })
	plans := m.routine.sweepPlans(now)
	m.isSweeping = m.routine != nil && m.sessions+plans+len(m.watched) > 0
	if m.isSweeping {
		s.timer.Reset(sweepInterval)
	} else {
		sweeping.Delete(s.model)
	}
}

// sweepStreams trims the streams that are not in a run. One that is does so itself.
func (m *Model) sweepStreams(now uint64) {
	m.mutex.Lock()
	maps.DeleteFunc(m.watched, func(stream weak.Pointer[Stream], _ bool) bool { return stream.Value() == nil })
	var streams []*Stream
	for stream := range m.watched {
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
func (r *routine) sweepPlans(now uint64) (left int) {
	if r == nil {
		return 0
	}
	for _, s := range r.stages {
		switch s := s.(type) {
		case *segment:
			left += s.plans.sweep(now)
		case *solo:
			for _, nested := range s.nested {
				left += nested.sweepPlans(now)
			}
		}
	}
	return left
}
