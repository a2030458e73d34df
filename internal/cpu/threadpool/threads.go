package threadpool

import (
	"os"
	"runtime"
)

// A census counts cores at one moment. All its counts are 0 where the pool leaves cores to the system.
type census struct {
	allowed, allowedBig int // those that the process may use now
	all, allBig         int // those of the whole processor; none is big if they are alike
}

// preferred returns how many cores a run takes unless it is told, or 0 for no preference.
func (c census) preferred() int {
	if c.allowedBig > 0 {
		return c.allowedBig
	}
	return c.allowed
}

// DefaultThreads returns how many threads a run that began now would use unless it was told.
func DefaultThreads() int {
	if preferred := countCores().preferred(); preferred > 0 {
		return min(preferred, runtime.GOMAXPROCS(0))
	}
	return runtime.GOMAXPROCS(0)
}

// A Size is the threads that a model is planned for.
type Size struct {
	Threads int
	// UsesLittleCores says that the threads outnumber the big cores, so that some are slower than others.
	UsesLittleCores bool

	isDefault bool // each run takes as many of them as suit the cores that are then allowed
}

// SizeFor returns the size for a number of threads that a user asked for, or for 0 the default.
func SizeFor(requested int) Size {
	return countCores().size(requested, runtime.GOMAXPROCS(0), runtime.GOOS == "android")
}

// size plans for the cores that the process may get later, as well as for those that it has. Android confines an app to a
// few cores while it is in the background, and GOMAXPROCS follows that unless the environment sets it. On other systems only
// the big cores are allowed for, since a server may have a hundred that the process is never to get.
func (c census) size(requested, maxProcs int, isAndroid bool) Size {
	later := c.allBig
	if isAndroid && (later == 0 || requested > 0) {
		later = c.all
	}
	limit := maxProcs
	if os.Getenv("GOMAXPROCS") == "" {
		limit = max(limit, later)
	}

	switch {
	case requested > 0:
		threads := min(requested, limit)
		return Size{Threads: threads, UsesLittleCores: c.allBig > 0 && threads > c.allBig}
	case c.allowed == 0:
		return Size{Threads: limit, isDefault: true}
	}
	return Size{Threads: min(max(c.preferred(), later), limit), isDefault: true}
}

// forRun returns how many threads a run uses, and whether they keep to the big cores.
func (s Size) forRun(c census) (threads int, pinned bool) {
	threads = s.Threads
	if s.isDefault && c.allowed > 0 {
		threads = min(threads, c.preferred())
	}
	return threads, threads <= c.allowedBig && c.allowedBig < c.allowed
}
