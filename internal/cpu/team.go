package cpu

import (
	"runtime"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
)

// pool is shared by all models. Its goroutines are started on first need, and sleep on the channel between runs.
var pool = struct {
	seats   chan *seat
	busy    atomic.Int32 // callers that are in a run, and helpers in their teams; kept to GOMAXPROCS
	helping atomic.Int32
	started atomic.Int32
}{seats: make(chan *seat, 1024)}

const (
	// eagerness is how many times a waiting thread looks, about 20 µs, between offers of its core to another. Without
	// those, two threads that the system has put on one core would each spin away the other's time.
	eagerness = 1 << 9
	// patience is how many times a helper looks for work before it sleeps, which is several times what waking it costs.
	patience = 16 * eagerness
	// linger is how many times it looks for another run, about what waking it costs. Runs often follow each other
	// closely, as the stages of a model and the steps of a decoder do.
	linger = 4 * eagerness
)

// pause is the body of a loop that has been waiting for so many turns.
func pause(turns int) {
	if kernel.Pause(); turns%eagerness == eagerness-1 {
		yield()
	}
}

// A seat is a place in a team. The first is the caller's.
type seat struct {
	// todo holds the first and the end of a range of tiles. Its owner takes from the front and others from the back, so
	// that each thread tends to meet the part of a value that it wrote in the step before.
	todo  atomic.Uint64
	taken atomic.Bool
	_     [2 * cacheLine]byte
	worker
}

// A team shares the steps of one run. The caller works too and never waits for a helper to arrive, only for tiles that
// one has begun.
type team struct {
	seats   []*seat
	running atomic.Bool
	limit   atomic.Int32 // GOMAXPROCS, as of the first shared step of a run
	place   placement    // the caller's
	_       [2 * cacheLine]byte
	current *step        // written only while no tile is left
	left    atomic.Int32 // tiles that are not finished
	failure atomic.Pointer[error]
}

func (s *state) begin() {
	pool.busy.Add(1)
	if !s.brief && !s.uneven {
		s.place.hold()
	}
}

func (s *state) end() {
	used := s.seats[:1]
	if s.running.Swap(false) {
		used = s.seats
	}
	for _, each := range used { // the kernels' last arguments would keep the caller's tensors from being freed
		each.gemm.Forget()
		each.window, each.rows, each.transform = kernel.Window{}, kernel.Rows{}, kernel.Transform{}
		each.depthwise.In.Data, each.depthwise.Out.Data = nil, nil
		each.dot, each.levels, each.conversion, each.narrow = kernel.Dot{}, kernel.Levels{}, kernel.Conversion{}, kernel.Narrow{}
		clear(each.registers[:])
	}
	s.ctx, s.ports = nil, nil
	s.place.release()
	pool.busy.Add(-1)
}

// share runs every tile of a step, unless the context ends first.
func (s *state) share(work *step) error {
	own := s.seats[0]
	if members := s.recruit(work.tiles); members == 1 {
		for i := 0; i < work.tiles && s.ctx.Err() == nil; i++ {
			work.tile(&own.worker, i)
		}
	} else {
		s.current = work
		s.left.Store(int32(work.tiles))
		for i, each := range s.seats[:members] {
			first, end := span(work.tiles, members, i)
			each.todo.Store(uint64(first)<<32 | uint64(end))
		}
		own.serve()
		for spins := 0; s.left.Load() > 0; spins++ {
			if pause(spins); spins%patience == patience-1 {
				runtime.Gosched() // the helper may have been preempted, and be in line for this processor
			}
		}
	}
	if err := s.failure.Load(); err != nil {
		s.failure.Store(nil)
		return *err
	}
	return nil
}

// recruit fills as many seats as there are tiles and idle processors, and returns how many are in use.
func (s *state) recruit(tiles int) int {
	if s.brief {
		return 1
	}
	want := min(tiles, len(s.seats))
	if want > 1 && !s.running.Load() {
		s.limit.Store(int32(runtime.GOMAXPROCS(0)))
		s.running.Store(true)
	}
	for i := 1; i < want; i++ {
		if s.seats[i].taken.Load() {
			continue
		}
		if pool.busy.Add(1) > s.limit.Load() {
			pool.busy.Add(-1)
			return i
		}
		if pool.helping.Add(1) > pool.started.Load() {
			pool.started.Add(1)
			go help()
		}
		s.seats[i].taken.Store(true)
		pool.seats <- s.seats[i]
	}
	return max(want, 1)
}

func help() {
	var place placement
	for {
		s := await()
		if !s.uneven {
			place.hold()
		}
		// A helper also leaves when callers have come who need its core.
		for idle := 0; idle < patience && s.running.Load() && pool.busy.Load() <= s.limit.Load(); idle++ {
			if s.serve() {
				idle = 0
			}
			pause(idle)
		}
		place.release()
		pool.helping.Add(-1)
		pool.busy.Add(-1)
		s.taken.Store(false)
	}
}

// await returns the next seat to fill.
func await() *seat {
	for turns := 0; turns < linger && len(pool.seats) == 0; turns++ {
		pause(turns)
	}
	return <-pool.seats
}

// serve runs this seat's tiles, then those that others have not reached. It reports whether there were any.
func (s *seat) serve() bool {
	done := s.drain(s)
	for _, other := range s.seats {
		if other != s {
			done += s.drain(other)
		}
	}
	if done > 0 {
		s.left.Add(-done)
	}
	return done > 0
}

func (s *seat) drain(from *seat) (done int32) {
	for {
		todo := from.todo.Load()
		first, end := uint32(todo>>32), uint32(todo)
		if first == end {
			return done
		}
		i, rest := first, todo+1<<32
		if from != s {
			i, rest = end-1, todo-1
		}
		if from.todo.CompareAndSwap(todo, rest) {
			s.attempt(int(i))
			done++
		}
	}
}

func (w *worker) attempt(i int) {
	defer func() {
		if fault := recover(); fault != nil {
			w.fail(backend.Fault(fault))
		}
	}()
	if w.ctx.Err() == nil {
		w.current.tile(w, i)
	}
}

// fail makes the step return an error.
func (w *worker) fail(err error) { w.failure.CompareAndSwap(nil, &err) }
