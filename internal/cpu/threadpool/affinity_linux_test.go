package threadpool

import (
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func setOf(cores ...int) (set unix.CPUSet) {
	for _, core := range cores {
		set.Set(core)
	}
	return set
}

func awaitIdlePool() {
	for pool.busy.Load() > 0 {
		runtime.Gosched()
	}
}

// replace changes a variable that workers read, until the test ends.
func replace[T any](t *testing.T, variable *T, value T) {
	awaitIdlePool()
	before := *variable
	*variable = value
	t.Cleanup(func() {
		awaitIdlePool()
		*variable = before
	})
}

// confineProcess sets the affinity of every thread, as taskset -a does.
func confineProcess(t *testing.T, cores ...int) {
	awaitIdlePool()
	set := setOf(cores...)
	for range 2 { // a thread that starts meanwhile inherits the mask of one that may not have been reached
		threads, err := os.ReadDir("/proc/self/task")
		if err != nil {
			t.Fatal(err)
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			_ = unix.SchedSetaffinity(id, &set) // it may have ended
		}
	}
}

// twoRealCores keeps the test on one thread, and returns two cores of this machine with a tree that makes them unequal.
func twoRealCores(t *testing.T) (little, big int, system fs.FS) {
	runtime.LockOSThread()
	t.Cleanup(runtime.UnlockOSThread)
	cores := listCores(coresOf(callingThread))
	if len(cores) < 2 || runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs two cores")
	}
	t.Setenv("GOMAXPROCS", "")
	t.Cleanup(func() { confineProcess(t, cores...) })

	little, big = cores[0], cores[1]
	values := make([]int, big+1)
	values[little], values[big] = 300, 1024
	return little, big, fakeSystem(capacity, values...)
}

// checkRun wants a run to have some cores, and to give the thread others back.
func checkRun(t *testing.T, g *Group, during, after []int) {
	t.Helper()
	var got []int
	if err := runOnce(t, g, 1, func(int, int) { got = listCores(coresOf(callingThread)) }); err != nil {
		t.Fatal(err)
	}
	if left := listCores(coresOf(callingThread)); !slices.Equal(got, during) || !slices.Equal(left, after) {
		t.Errorf("ran on %v, then had %v; want %v, then %v", got, left, during, after)
	}
}

func TestRunsFollowTheAffinityOfTheProcess(t *testing.T) {
	little, big, system := twoRealCores(t)
	replace(t, &thisProcessor, newProcessor(system))
	both := []int{little, big}

	confineProcess(t, little)
	g := NewGroup(SizeFor(0))
	for _, c := range []struct{ allowed, during []int }{
		{both[:1], both[:1]}, {both, both[1:]}, {both[:1], both[:1]}, {both[1:], both[1:]}, {both, both[1:]},
	} {
		confineProcess(t, c.allowed...)
		checkRun(t, g, c.during, c.allowed)
		if DefaultThreads() != 1 {
			t.Errorf("%d threads on %v", DefaultThreads(), c.allowed)
		}
	}

	allocations := testing.AllocsPerRun(10, func() {
		g.Begin(t.Context(), false)
		g.End()
	})
	if allocations != 0 {
		t.Errorf("%v allocations in a run", allocations)
	}
	checkRun(t, NewGroup(SizeFor(2)), both, both)
}

func TestABigCoreIsFoundWhenItComesOnline(t *testing.T) {
	little, big, system := twoRealCores(t)
	offline := make([]int, big+1)
	offline[little] = 300
	replace(t, &thisProcessor, newProcessor(fakeSystem(capacity, offline...)))

	confineProcess(t, little)
	g := NewGroup(SizeFor(0))
	checkRun(t, g, []int{little}, []int{little})

	thisProcessor.system = system
	confineProcess(t, little, big)
	checkRun(t, g, []int{big}, []int{little, big})
}

func TestAnAffinityThatIsSetDuringARunIsKept(t *testing.T) {
	little, big, system := twoRealCores(t)
	replace(t, &thisProcessor, newProcessor(system))
	confineProcess(t, little, big)

	err := runOnce(t, NewGroup(SizeFor(0)), 1, func(int, int) { _ = requestCores(setOf(little)) })
	if after := listCores(coresOf(callingThread)); err != nil || !slices.Equal(after, []int{little}) {
		t.Errorf("the thread has %v, want only %d (%v)", after, little, err)
	}
}

// A fakeCpuset treats one thread's mask as Linux does from 6.2 on. A real one would need a cgroup of the test's own.
type fakeCpuset struct{ cpuset, mask unix.CPUSet }

func newFakeCpuset(t *testing.T, cpuset, mask []int) *fakeCpuset {
	f := &fakeCpuset{setOf(cpuset...), setOf(mask...)}
	replace(t, &thisProcessor, newProcessor(fakeSystem(capacity, 300, 300, 1024, 1024)))
	replace(t, &coresOf, func(int) unix.CPUSet {
		if both := intersection(f.cpuset, f.mask); both.Count() > 0 {
			return both
		}
		return f.cpuset
	})
	replace(t, &requestCores, func(mask unix.CPUSet) error {
		if both := intersection(f.cpuset, mask); both.Count() == 0 {
			return unix.EINVAL
		}
		f.mask = mask
		return nil
	})
	return f
}

func TestARunLeavesNoTraceOfACpuset(t *testing.T) {
	all := []int{0, 1, 2, 3}
	for name, c := range map[string]struct{ mask, atBegin, atEnd []int }{
		"narrow throughout":  {all, all[:3], all[:3]},
		"widened":            {all, all[:3], all},
		"one big core taken": {all, all, all[:3]},
		"both taken":         {all, all, all[:2]},
		"a mask of its own":  {all[1:], all, all},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeCpuset(t, c.atBegin, c.mask)
			err := runOnce(t, NewGroup(Size{Threads: 1}), 1, func(int, int) {
				if during := listCores(coresOf(callingThread)); !slices.Equal(during, c.atBegin[2:]) {
					t.Errorf("ran on %v", during)
				}
				f.cpuset = setOf(c.atEnd...)
			})

			f.cpuset = setOf(all...)
			if after := listCores(coresOf(callingThread)); err != nil || !slices.Equal(after, c.mask) {
				t.Errorf("the thread has %v, want %v (%v)", after, c.mask, err)
			}
		})
	}
}

func TestAGroupGrowsAndShrinksWithTheAllowedCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	t.Setenv("GOMAXPROCS", "")
	var allowed atomic.Pointer[unix.CPUSet]
	var pins atomic.Int32
	replace(t, &thisProcessor, newProcessor(fakeSystem(capacity, 300, 300, 1024, 1024, 1024)))
	replace(t, &coresOf, func(int) unix.CPUSet { return *allowed.Load() })
	replace(t, &requestCores, func(mask unix.CPUSet) error {
		if mask == setOf(2, 3, 4) {
			pins.Add(1)
		}
		return nil
	})

	allowed.Store(new(setOf(0)))
	g := NewGroup(SizeFor(0))
	for _, c := range []struct {
		cores   []int
		threads int
	}{{[]int{0}, 1}, {[]int{0, 1}, 2}, {[]int{0, 1, 2, 3, 4}, 3}, {[]int{0}, 1}} {
		awaitIdlePool()
		allowed.Store(new(setOf(c.cores...)))
		// No item ends before as many threads as are wanted have each begun one.
		var begun atomic.Int32
		err := runOnce(t, g, 12, func(thread, _ int) {
			if thread >= c.threads {
				t.Errorf("thread %d ran on %v", thread, c.cores)
			}
			for begun.Add(1); int(begun.Load()) < c.threads; {
				runtime.Gosched()
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	if pins.Load() < 3 {
		t.Errorf("%d threads asked for the big cores, want 3", pins.Load())
	}
}
