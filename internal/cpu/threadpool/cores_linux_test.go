package threadpool

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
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
		if got := selectBigCores(system, c.allowed); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func awaitIdlePool() {
	for pool.busy.Load() > 0 {
		runtime.Gosched()
	}
}

// The test calls the last core of this machine its only big one.
func TestARunKeepsToTheBigCores(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := allowedCores()
	if len(before) < 2 || runtime.GOMAXPROCS(0) < 2 {
		t.Skip("needs two cores")
	}

	awaitIdlePool()
	big, detected := before[len(before)-1:], bigCores
	bigCores = func() []int { return big }
	defer func() { bigCores = detected }()

	var during []int
	if err := runOnce(t, NewGroup(DefaultThreads()), 1, func(int, int) { during = allowedCores() }); err != nil {
		t.Fatal(err)
	}
	after := allowedCores()
	if DefaultThreads() != 1 || !slices.Equal(during, big) || !slices.Equal(after, before) {
		t.Errorf("%d threads ran on %v, then had %v; want 1 on %v, then %v", DefaultThreads(), during, after, big, before)
	}
}
