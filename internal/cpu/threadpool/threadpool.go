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
	"time"

	"github.com/anylane/anylane/internal/cpu/kernel/isa"
)

// pool holds the workers. They are started on first need, and sleep on the channel between runs.
var pool = struct {
	vacancies chan *slot
	busy      atomic.Int32 // callers that are in a run, and the workers that they have; kept to GOMAXPROCS
	working   atomic.Int32
	started   atomic.Int32
}{vacancies: make(chan *slot, 1024)}

// How long threads poll. In a virtual machine, waking fifteen workers takes up to 0.4 ms.
const (
	// spinsPerYield, up to 20 µs, lie between offers of the core to another thread. Without those, two threads that the
	// system has put on one core would each spin away the other's time.
	spinsPerYield = 1 << 9
	// waitForLoop passes before a worker gives up on the next loop of a run. It outlasts a tile of another thread.
	waitForLoop = 2 * time.Millisecond
	// waitForRun then passes before it sleeps. Runs often follow each other closely, as the stages of a model and the steps
	// of a decoder do.
	waitForRun = 150 * time.Microsecond
	// waitForItem passes before a caller suspects that a worker has been preempted, and is in line for its processor.
	waitForItem = 300 * time.Microsecond
)

// A spinWait is a polling loop. It reads the clock only when it yields, so that a short wait never does.
type spinWait struct {
	spins   int
	began   time.Time
	elapsed time.Duration
}

func (w *spinWait) spin() {
	isa.Pause()
	w.spins++
	if w.spins%spinsPerYield != 0 {
		return
	}

	yield()
	if w.spins == spinsPerYield {
		w.began = time.Now()
	}
	w.elapsed = time.Since(w.began)
}

// dispatch asks a worker to fill a slot, unless so many threads are busy already.
func dispatch(s *slot, limit int32) bool {
	if pool.busy.Add(1) > limit {
		pool.busy.Add(-1)
		return false
	}
	if pool.working.Add(1) > pool.started.Load() {
		pool.started.Add(1)
		go new(worker).run()
	}
	last := s.lastWorker
	s.filled.Store(true)
	if last == nil || !last.offer(s) {
		pool.vacancies <- s
	}
	return true
}

// A worker is a goroutine of the pool. While it spins between runs, a slot can be handed straight to it. It then has the
// same part of each step as in the last run, which its core may still have in cache, and no workers contend for the channel.
type worker struct {
	_       [falseSharing]byte
	mailbox atomic.Pointer[slot] // isSpinning, a slot that it has been handed, or nil
	_       [falseSharing]byte
}

// isSpinning is in the mailbox of a worker that would take an offer.
var isSpinning = new(slot)

func (w *worker) offer(s *slot) bool { return w.mailbox.CompareAndSwap(isSpinning, s) }

func (w *worker) run() {
	var core affinity
	for {
		s := w.nextVacancy()
		s.lastWorker = w
		pinned := s.group.pinned.Load()
		if pinned {
			core.pin()
		}

		var last posting
		for idle := (spinWait{}); idle.elapsed < waitForLoop && s.keepsWorker(pinned); idle.spin() {
			p := posting(s.group.posted.Load())
			if p != last && s.work(p) {
				idle = spinWait{}
			}
			last = p
		}

		core.unpin()
		w.mailbox.Store(isSpinning)
		pool.working.Add(-1)
		pool.busy.Add(-1)
		s.filled.Store(false)
	}
}

func (w *worker) nextVacancy() *slot {
	var idle spinWait
	for idle.elapsed < waitForRun && w.mailbox.Load() == isSpinning && len(pool.vacancies) == 0 {
		idle.spin()
	}
	if s := w.mailbox.Swap(nil); s != nil && s != isSpinning {
		return s
	}
	return <-pool.vacancies
}
