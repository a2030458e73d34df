package threadpool

import (
	"context"
	"runtime"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
)

// A Loop is the body of a parallel loop. Threads are numbered from 0, which is the caller.
type Loop interface {
	Item(thread, i int)
}

// falseSharing is a distance in bytes that keeps two fields apart, also from a prefetcher that fetches lines in pairs.
const falseSharing = 128

// A Group is the threads of one run at a time: the caller, and the workers that join it between Begin and End.
type Group struct {
	slots    []*slot
	size     Size
	threads  atomic.Int32 // the slots that this run may fill
	pinned   atomic.Bool  // its threads keep to the big cores
	serial   bool         // this run wakes no worker
	parallel atomic.Bool  // this run has asked for workers
	limit    atomic.Int32 // GOMAXPROCS, as of then
	core     affinity     // the caller's
	ctx      context.Context
	failure  atomic.Pointer[error]

	// The current loop, which is written only while no item is unfinished. Waiting workers poll nothing else that changes.
	_      [falseSharing]byte
	posted atomic.Uint64 // a posting
	loop   Loop
	count  int

	_          [falseSharing]byte
	unfinished atomic.Int32 // items
	_          [falseSharing]byte
}

// A posting names a loop: its threads in the low bits, and above them its number, which wraps round.
type posting uint64

// mostThreads is the most that share a loop, and the mask for those bits.
const mostThreads = 1<<16 - 1

func (p posting) threads() int { return int(p & mostThreads) }

func (p posting) next(threads int) posting { return (p | mostThreads) + 1 + posting(threads) }

func (p posting) isAfter(other posting) bool { return int64(p-other) > 0 }

// A slot is the place of one thread in a group.
type slot struct {
	group  *Group
	thread int
	filled atomic.Bool
	// lastWorker is written by the worker while the slot is filled, and read by the caller while it is not.
	lastWorker *worker

	_      [falseSharing]byte
	opened atomic.Uint64 // the posting of the last loop for which its range was set
	items  atomic.Uint64 // the first of its range in the upper half, and the end in the lower
	_      [falseSharing]byte
}

// NewGroup returns a group with a slot for each thread of a size.
func NewGroup(size Size) *Group {
	g := &Group{size: size}
	for thread := range size.Threads {
		g.slots = append(g.slots, &slot{group: g, thread: thread})
	}
	return g
}

// Begin starts a run, whose loops stop early when ctx ends. A serial one is too short to be worth waking a worker for.
// Any other looks at which cores are allowed, since that can change at any time.
func (g *Group) Begin(ctx context.Context, serial bool) {
	pool.busy.Add(1)
	g.ctx, g.serial = ctx, serial
	if serial {
		return
	}

	threads, pinned := g.size.forRun(countCores())
	g.threads.Store(int32(threads))
	g.pinned.Store(pinned)
	if pinned {
		g.core.pin()
	}
}

// End ends the run, and returns how many threads may have worked on it.
func (g *Group) End() (threads int) {
	threads = 1
	if g.parallel.Swap(false) {
		threads = len(g.slots)
	}
	g.ctx, g.loop = nil, nil
	g.core.unpin()
	pool.busy.Add(-1)
	return threads
}

// Fail makes the current loop return an error. Any of its threads may call it.
func (g *Group) Fail(err error) { g.failure.CompareAndSwap(nil, &err) }

// ParallelFor runs items 0 to count − 1 of a loop, in any order, and waits for them.
func (g *Group) ParallelFor(count int, loop Loop) error {
	if threads := g.recruit(count); threads > 1 {
		g.share(count, threads, loop)
	} else {
		for i := 0; i < count && g.ctx.Err() == nil; i++ {
			loop.Item(0, i)
		}
	}
	return g.TakeFailure()
}

// HasFailed reports whether TakeFailure would return an error.
func (g *Group) HasFailed() bool { return g.failure.Load() != nil }

// TakeFailure returns the error that Fail has been given since the last call, if any. ParallelFor calls it by itself.
func (g *Group) TakeFailure() error {
	if err := g.failure.Load(); err != nil {
		g.failure.Store(nil)
		return *err
	}
	return nil
}

// recruit fills as many slots as there are items and idle processors, and returns how many are in use.
func (g *Group) recruit(items int) int {
	wanted := min(items, int(g.threads.Load()), mostThreads)
	if g.serial || wanted <= 1 {
		return 1
	}
	if !g.parallel.Load() {
		g.limit.Store(int32(runtime.GOMAXPROCS(0)))
		g.parallel.Store(true)
	}
	for i := 1; i < wanted; i++ {
		if !g.slots[i].filled.Load() && !dispatch(g.slots[i], g.limit.Load()) {
			return i
		}
	}
	return wanted
}

func (g *Group) share(count, threads int, loop Loop) {
	p := posting(g.posted.Load()).next(threads)
	g.unfinished.Store(int32(count))
	g.loop, g.count = loop, count
	g.posted.Store(uint64(p))

	g.slots[0].work(p)
	for wait := (spinWait{}); g.unfinished.Load() > 0; wait.spin() {
		if wait.elapsed > waitForItem {
			runtime.Gosched()
			wait = spinWait{}
		}
	}
}

// keepsWorker reports whether the slot's worker should wait for more items. It leaves when callers have come who need its
// core, and when a run has begun that has fewer threads or other cores.
func (s *slot) keepsWorker(pinned bool) bool {
	g := s.group
	isWanted := g.parallel.Load() && s.thread < int(g.threads.Load()) && pinned == g.pinned.Load()
	return isWanted && pool.busy.Load() <= g.limit.Load()
}

// work runs this slot's items of a loop, then steals those that others have not reached. It reports whether there were any.
// Each thread goes round the others from its neighbour on, so that thieves seldom meet.
func (s *slot) work(p posting) (hasWorked bool) {
	g, threads := s.group, p.threads()
	if s.thread >= threads {
		return false
	}
	for _, part := range [][]*slot{g.slots[s.thread:threads], g.slots[:s.thread]} {
		for _, from := range part {
			from.open(p)
			if done := s.drain(from); done > 0 {
				g.unfinished.Add(-done)
				hasWorked = true
			}
		}
	}
	return hasWorked
}

// open sets the slot's range of a loop, if no other thread has come first. Were the caller to set them all, it would wait for
// one cache line after another while the last workers stood idle. A loop cannot end before all its slots are open, so that a
// thread which comes late changes nothing.
func (s *slot) open(p posting) {
	last := s.opened.Load()
	if p.isAfter(posting(last)) && s.opened.CompareAndSwap(last, uint64(p)) {
		first, end := OwnItems(s.group.count, p.threads(), s.thread)
		s.items.Store(uint64(first)<<32 | uint64(end))
	}
}

// OwnItems returns the items of a loop that a thread runs, unless another steals them or the pool is short of workers.
func OwnItems(count, threads, thread int) (first, end int) {
	share := func(thread int) int { return int(int64(count) * int64(thread) / int64(threads)) }
	return share(thread), share(thread + 1)
}

// drain runs the items of a slot: from the front if they are its own, and otherwise from the back.
func (s *slot) drain(from *slot) (done int32) {
	for {
		items := from.items.Load()
		first, end := uint32(items>>32), uint32(items)
		if first == end {
			return done
		}

		i, rest := first, items+1<<32
		if from != s {
			i, rest = end-1, items-1
		}
		if from.items.CompareAndSwap(items, rest) {
			s.run(int(i))
			done++
		}
	}
}

// run turns a panic into an error, since on a worker's goroutine nothing else could recover it.
func (s *slot) run(i int) {
	g := s.group
	defer func() {
		if fault := recover(); fault != nil {
			g.Fail(backend.PanicError(fault))
		}
	}()
	if g.ctx.Err() == nil {
		g.loop.Item(s.thread, i)
	}
}
