package threadpool

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/anylane/anylane/internal/backend"
)

type loopFunc func(thread, i int)

func (f loopFunc) Item(thread, i int) { f(thread, i) }

func runOnce(t *testing.T, g *Group, count int, body loopFunc) error {
	g.Begin(t.Context(), false)
	defer g.End()
	return g.ParallelFor(count, body)
}

func TestAFaultInAWorkerIsAnError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	var faulty atomic.Bool
	var done atomic.Int32
	// The caller is kept waiting until a worker has come, which then indexes out of range.
	body := func(thread, i int) {
		if thread != 0 && faulty.Swap(false) {
			_ = make([]int, i)[i]
		}
		for faulty.Load() {
			runtime.Gosched()
		}
		done.Add(1)
	}

	g := NewGroup(Size{Threads: 4})
	faulty.Store(true)
	if err := runOnce(t, g, 8, body); !errors.Is(err, backend.ErrInternal) {
		t.Errorf("got %v", err)
	}

	done.Store(0)
	if err := runOnce(t, g, 8, body); err != nil || done.Load() != 8 {
		t.Errorf("the next run gave %v after %d items", err, done.Load())
	}
}

// The worker stalls in its first item until all the others are done, which they can be only if the caller steals them.
func TestASlowThreadHoldsUpOnlyOneItem(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8)) // room for the workers of an earlier test
	const count = 32
	var done, slow atomic.Int32
	err := runOnce(t, NewGroup(Size{Threads: 2}), count, func(thread, _ int) {
		if thread != 0 {
			slow.Add(1)
			for done.Load() < count-1 {
				runtime.Gosched()
			}
		}
		for slow.Load() == 0 {
			runtime.Gosched()
		}
		done.Add(1)
	})
	if err != nil || slow.Load() != 1 {
		t.Errorf("the slow thread had %d of %d items, want 1 (%v)", slow.Load(), count, err)
	}
}
