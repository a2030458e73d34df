package threadpool

import (
	"errors"
	"fmt"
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

// Loops of changing sizes follow each other at once, so that workers often come to one that has ended.
func TestEveryItemRunsOnce(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	g := NewGroup(Size{Threads: 5})
	g.Begin(t.Context(), false)
	defer g.End()

	var runs [13]int
	for loop := range 20_000 {
		count := loop * 7 % len(runs)
		err := g.ParallelFor(count, loopFunc(func(_, i int) { runs[i]++ }))
		for i, n := range runs {
			if err != nil || (n == 1) != (i < count) || n > 1 {
				t.Fatalf("a loop of %d ran its items %v times (%v)", count, runs, err)
			}
		}
		clear(runs[:])
	}
}

// Runs of two groups take turns, so that slots reach workers both by their mailboxes and by the channel. One that was lost on
// the way would never be filled again. A single loop may have no worker, if that was leaving as it began.
func TestWorkersMoveBetweenGroups(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	groups := []*Group{NewGroup(Size{Threads: 2}), NewGroup(Size{Threads: 2})}
	var helped atomic.Bool
	body := loopFunc(func(thread, _ int) {
		if thread != 0 {
			helped.Store(true)
		}
		runtime.Gosched()
	})

	for run := range 60 {
		g := groups[run/2%2]
		g.Begin(t.Context(), false)
		for helped.Store(false); !helped.Load(); {
			if err := g.ParallelFor(2, body); err != nil {
				t.Fatal(err)
			}
		}
		g.End()
	}
}

// BenchmarkParallelFor gives each thread a microsecond or two of arithmetic, in one item or in four. What it takes beyond the
// time with one thread is the fixed cost of a step.
func BenchmarkParallelFor(b *testing.B) {
	for _, threads := range []int{1, 4, 16} {
		for _, each := range []int{1, 4} {
			b.Run(fmt.Sprintf("%d threads, %d each", threads, each), func(b *testing.B) {
				results := make([][falseSharing]uint64, threads)
				var body Loop = loopFunc(func(thread, _ int) {
					x := results[thread][0]
					for range 1024 / each {
						x = x*x + 1
					}
					results[thread][0] = x
				})

				g := NewGroup(Size{Threads: threads})
				g.Begin(b.Context(), false)
				defer g.End()
				for b.Loop() {
					if err := g.ParallelFor(threads*each, body); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
