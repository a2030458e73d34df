package cpu

import (
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/anylane/anylane/internal/backend"
)

func TestBigCores(t *testing.T) {
	const capacity, clock = "cpu_capacity", "cpufreq/cpuinfo_max_freq"
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for name, c := range map[string]struct {
		file                   string
		ratings, allowed, want []int
	}{
		"three sizes":      {capacity, []int{160, 160, 160, 160, 498, 498, 1024, 1024}, all, all[4:]},
		"two and six":      {capacity, []int{1024, 1024, 400, 400, 400, 400, 400, 400}, all, all[:2]},
		"all big":          {capacity, []int{790, 790, 790, 790, 790, 790, 1024, 1024}, all, nil},
		"only clocks":      {clock, []int{1800, 1800, 1800, 1800, 1800, 1800, 2000, 2000}, all, all[6:]},
		"nearly one clock": {clock, []int{2990, 3000}, all[:2], nil},
		"only little ones": {capacity, []int{300, 300, 1024, 1024}, all[:2], nil},
		"some of each":     {capacity, []int{300, 300, 1024, 1024}, []int{0, 3}, []int{3}},
		"one is unrated":   {capacity, []int{300, 1024}, all[:3], nil},
		"none is allowed":  {capacity, []int{300, 1024}, nil, nil},
	} {
		system := fstest.MapFS{}
		for core, rating := range c.ratings {
			system[fmt.Sprintf("cpu%d/%s", core, c.file)] = &fstest.MapFile{Data: fmt.Appendln(nil, rating)}
		}
		if got := bigCores(system, c.allowed); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// withOneFastCore calls the last core of this machine its only big one, and returns an engine and a state.
func withOneFastCore(t *testing.T, threads int) (fast []int, s *state) {
	cores := allowedCores()
	if len(cores) < 2 || runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs two cores")
	}
	for pool.busy.Load() > 0 { // the helpers of an earlier test
		runtime.Gosched()
	}
	fast, real := cores[len(cores)-1:], fastCores
	fastCores = func() []int { return fast }
	t.Cleanup(func() {
		for pool.busy.Load() > 0 {
			runtime.Gosched()
		}
		fastCores = real
	})
	driver, err := Default()
	if err != nil {
		t.Fatal(err)
	}
	e, _ := driver.Open(backend.Settings{Threads: threads})
	made, _ := e.NewState()
	return fast, made.(*state)
}

type tileFunc func(w *worker, i int)

func (f tileFunc) tile(w *worker, i int) { f(w, i) }

func (s *state) runTiles(t *testing.T, tiles int, f tileFunc) {
	p := &backend.Program{Steps: []backend.Step{{Work: &step{task: f, tiles: tiles}, Flops: 1e12}}}
	if err := s.Run(t.Context(), p, nil, nil); err != nil {
		t.Fatal(err)
	}
}

func TestARunKeepsToTheFastCores(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := allowedCores()
	fast, s := withOneFastCore(t, 0)
	var during []int
	s.runTiles(t, 1, func(*worker, int) { during = allowedCores() })
	if after := allowedCores(); s.threads != 1 || !slices.Equal(during, fast) || !slices.Equal(after, before) {
		t.Errorf("%d threads ran on %v, then had %v; want 1 on %v, then %v", s.threads, during, after, fast, before)
	}
}

// The helper stalls in its first tile until all the others are done, which they can be only if the caller takes them.
func TestASlowCoreHoldsUpOnlyASmallTile(t *testing.T) {
	_, s := withOneFastCore(t, 2)
	tiles := s.tiles(1e6*float64(s.set.Lanes), 1000)
	var done, slow atomic.Int32
	s.runTiles(t, tiles, func(w *worker, _ int) {
		if w != &s.seats[0].worker {
			slow.Add(1)
			for int(done.Load()) < tiles-1 {
				runtime.Gosched()
			}
		}
		for w == &s.seats[0].worker && slow.Load() == 0 {
			runtime.Gosched()
		}
		done.Add(1)
	})
	if slow.Load() != 1 || tiles < 32 {
		t.Errorf("the slow thread had %d of %d tiles, want 1 of at least 32", slow.Load(), tiles)
	}
}
