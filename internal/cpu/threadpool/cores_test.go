package threadpool

import (
	"fmt"
	"slices"
	"testing"
	"testing/fstest"
)

const capacity, clock = "cpu_capacity", "cpufreq/cpuinfo_max_freq"

// fakeSystem returns a tree like /sys/devices/system/cpu. A core that is rated 0 has a folder and no such file.
func fakeSystem(file string, values ...int) fstest.MapFS {
	system := fstest.MapFS{"cpufreq/boost": {}, "cpuidle/current_driver": {}}
	for core, value := range values {
		system[fmt.Sprintf("cpu%d/online", core)] = &fstest.MapFile{}
		if value > 0 {
			system[fmt.Sprintf("cpu%d/%s", core, file)] = &fstest.MapFile{Data: fmt.Appendln(nil, value)}
		}
	}
	return system
}

func TestBigCores(t *testing.T) {
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for name, c := range map[string]struct {
		file                  string
		values, allowed, want []int
	}{
		"three sizes":       {capacity, []int{160, 160, 160, 160, 498, 498, 1024, 1024}, all, all[4:]},
		"no little allowed": {capacity, []int{160, 160, 160, 160, 498, 498, 1024, 1024}, all[4:], all[4:]},
		"two and six":       {capacity, []int{1024, 1024, 400, 400, 400, 400, 400, 400}, all, all[:2]},
		"all big":           {capacity, []int{790, 790, 790, 790, 790, 790, 1024, 1024}, all, nil},
		"only clocks":       {clock, []int{1800, 1800, 1800, 1800, 1800, 1800, 2000, 2000}, all, all[6:]},
		"nearly one clock":  {clock, []int{2990, 3000}, all[:2], nil},
		"no big allowed":    {capacity, []int{300, 300, 1024, 1024}, all[:2], all[2:4]},
		"one is unrated":    {capacity, []int{300, 1024}, all[:3], nil},
		"one is offline":    {clock, []int{1000, 2000, 0}, all[:2], all[1:2]},
		"no cores":          {capacity, nil, nil, nil},
	} {
		r := ratings{}
		r.read(fakeSystem(c.file, c.values...), c.allowed)
		if got := r.bigCores(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACoreThatGoesOfflineKeepsItsRating(t *testing.T) {
	r := ratings{}
	r.read(fakeSystem(clock, 1000, 2000, 0), []int{0, 1})
	r.read(fakeSystem(clock, 0, 2000, 3000), []int{1, 2})
	if got := r.bigCores(); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("the big cores are %v", got)
	}
}

func TestThreadsFollowTheAllowedCores(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	var (
		foreground, background = census{8, 4, 8, 4}, census{2, 0, 8, 4}
		oneBig, sixLittle      = census{5, 1, 8, 4}, census{6, 0, 8, 2}
		alike, twoAlike        = census{8, 0, 8, 0}, census{2, 0, 8, 0}
	)
	for name, c := range map[string]struct {
		atLoad, atRun       census
		requested           int
		isAndroid           bool
		planned, threads    int
		usesLittle, wantPin bool
	}{
		"unchanged":            {atLoad: foreground, atRun: foreground, planned: 4, threads: 4, wantPin: true},
		"widened":              {atLoad: background, atRun: foreground, planned: 4, threads: 4, wantPin: true},
		"narrowed":             {atLoad: foreground, atRun: background, planned: 4, threads: 2},
		"big ones unplugged":   {atLoad: foreground, atRun: oneBig, planned: 4, threads: 1, wantPin: true},
		"many little at first": {atLoad: sixLittle, atRun: census{8, 2, 8, 2}, planned: 6, threads: 2, wantPin: true},
		"told, and widened":    {atLoad: background, atRun: foreground, requested: 3, planned: 3, threads: 3, wantPin: true},
		"told to take all": {
			atLoad: background, atRun: foreground, requested: 9, isAndroid: true, planned: 8, threads: 8, usesLittle: true,
		},
		"alike, on Android":  {atLoad: twoAlike, atRun: alike, isAndroid: true, planned: 8, threads: 8},
		"alike, on a server": {atLoad: twoAlike, atRun: alike, planned: 2, threads: 2},
	} {
		size := c.atLoad.size(c.requested, c.atLoad.allowed, c.isAndroid)
		threads, pinned := size.forRun(c.atRun)
		if size.Threads != c.planned || size.UsesLittleCores != c.usesLittle || threads != c.threads || pinned != c.wantPin {
			t.Errorf("%s: planned as %+v, and ran on %d threads, pinned %v", name, size, threads, pinned)
		}
	}
}

func TestGOMAXPROCSLimitsThePlan(t *testing.T) {
	for requested, want := range []int{3, 1, 2, 3, 3} {
		size := census{}.size(requested, 3, false)
		if threads, pinned := size.forRun(census{}); threads != want || pinned || size.UsesLittleCores {
			t.Errorf("%d threads are planned as %+v, want %d", requested, size, want)
		}
	}

	t.Setenv("GOMAXPROCS", "1")
	if size := (census{8, 4, 8, 4}).size(0, 1, true); size.Threads != 1 {
		t.Errorf("planned as %+v", size)
	}
}
