package threadpool

import (
	"io/fs"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A processor knows which of its cores are big. It reads their ratings again whenever the process is allowed a core that it
// has not seen, as happens when one comes online.
type processor struct {
	system fs.FS // like /sys/devices/system/cpu
	layout atomic.Pointer[layout]

	reading sync.Mutex
	ratings ratings
}

type layout struct{ seen, big unix.CPUSet }

// thisProcessor is nil but on Arm. The small cores of others have vector units that are worth a thread.
var thisProcessor = func() *processor {
	if runtime.GOARCH != "arm64" && runtime.GOARCH != "arm" {
		return nil
	}
	return newProcessor(os.DirFS("/sys/devices/system/cpu"))
}()

func newProcessor(system fs.FS) *processor {
	p := &processor{system: system, ratings: ratings{}}
	p.layout.Store(&layout{})
	return p
}

// layoutWith returns a layout that has seen the allowed cores.
func (p *processor) layoutWith(allowed unix.CPUSet) *layout {
	if l := p.layout.Load(); intersection(allowed, l.seen) == allowed {
		return l
	}

	p.reading.Lock()
	defer p.reading.Unlock()
	p.ratings.read(p.system, listCores(allowed))

	l := &layout{}
	for core := range p.ratings {
		l.seen.Set(core)
	}
	for _, core := range p.ratings.bigCores() {
		l.big.Set(core)
	}
	p.layout.Store(l)
	return l
}

// mainThread has the ID of the process.
var mainThread = os.Getpid()

// countCores takes the cores of the process to be those of the calling thread and of the main one. Either alone may have been
// narrowed, by the program or by a run.
func countCores() census {
	if thisProcessor == nil {
		return census{}
	}

	allowed := union(coresOf(callingThread), coresOf(mainThread))
	l := thisProcessor.layoutWith(allowed)
	big := intersection(allowed, l.big)
	return census{allowed: allowed.Count(), allowedBig: big.Count(), all: l.seen.Count(), allBig: l.big.Count()}
}

func intersection(a, b unix.CPUSet) unix.CPUSet {
	for i := range a {
		a[i] &= b[i]
	}
	return a
}

func union(a, b unix.CPUSet) unix.CPUSet {
	for i := range a {
		a[i] |= b[i]
	}
	return a
}

func listCores(set unix.CPUSet) (cores []int) {
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}
