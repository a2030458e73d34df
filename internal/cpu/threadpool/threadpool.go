// Package threadpool runs parallel loops on one pool of workers that all models share.
//
// It schedules by work stealing, as pthreadpool does: each thread owns a range of a loop's items and takes from its front,
// and one that runs out takes from the back of another's. A thread therefore tends to meet the part of a value that it wrote
// in the loop before. The caller works too, and never waits for a worker to arrive, only for items that one has begun.
//
//	threadpool.go      the pool's workers, and how they wait
//	group.go           the threads of one run, and the parallel loop
//	threads.go         how many threads a model is planned for, and how many a run uses
//	cores*.go          which cores are big, and which are allowed
//	affinity_linux.go  keeping a thread on the big cores
//	yield_*.go         offering a core to another thread
package threadpool

import (
	"sync/atomic"

	"github.com/anylane/anylane/internal/cpu/kernel/isa"
)

// pool holds the workers. They are started on first need, and sleep on the channel between runs.
var pool = struct {
	vacancies chan *slot
	busy      atomic.Int32 // callers that are in a run, and the workers that they have; kept to GOMAXPROCS
	working   atomic.Int32
	started   atomic.Int32
}{vacancies: make(chan *slot, 1024)}

// How often a waiting thread polls. The times are for a core whose pause instruction takes about 40 ns.
const (
	// spinsPerYield, about 20 µs, lie between offers of the core to another thread. Without those, two threads that the
	// system has put on one core would each spin away the other's time.
	spinsPerYield = 1 << 9
	// spinsForLoop pass before a worker gives up on the next loop of a run. That is several times what waking it costs.
	spinsForLoop = 16 * spinsPerYield
	// spinsForRun then pass before it sleeps, about what waking it costs. Runs often follow each other closely, as the
	// stages of a model and the steps of a decoder do.
	spinsForRun = 4 * spinsPerYield
)

// spin is the body of a loop that has polled so many times.
func spin(count int) {
	isa.Pause()
	if count%spinsPerYield == spinsPerYield-1 {
		yield()
	}
}

// dispatch asks a worker to fill a slot, unless so many threads are busy already.
func dispatch(s *slot, limit int32) bool {
	if pool.busy.Add(1) > limit {
		pool.busy.Add(-1)
		return false
	}
	if pool.working.Add(1) > pool.started.Load() {
		pool.started.Add(1)
		go worker()
	}
	s.filled.Store(true)
	pool.vacancies <- s
	return true
}

func worker() {
	var core affinity
	for {
		s := nextVacancy()
		pinned := s.group.pinned.Load()
		if pinned {
			core.pin()
		}

		var last posting
		for idle := 0; idle < spinsForLoop && s.keepsWorker(pinned); idle++ {
			p := posting(s.group.posted.Load())
			if p != last && s.work(p) {
				idle = 0
			}
			last = p
			spin(idle)
		}

		core.unpin()
		pool.working.Add(-1)
		pool.busy.Add(-1)
		s.filled.Store(false)
	}
}

func nextVacancy() *slot {
	for count := 0; count < spinsForRun && len(pool.vacancies) == 0; count++ {
		spin(count)
	}
	return <-pool.vacancies
}
