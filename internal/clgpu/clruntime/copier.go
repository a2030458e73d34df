package clruntime

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/anylane/anylane/internal/clgpu/intmath"
)

const (
	// copyChunk is what a thread copies at a time: some 15 µs of work.
	copyChunk = 128 << 10
	// bytesPerWorker is the bytes for which a worker is worth waking, which takes as long as copying half of them.
	bytesPerWorker = 1 << 20
	// maxCopyThreads move about as much as a PCIe link can carry.
	maxCopyThreads = 8
)

// A copier copies host memory on several threads, since one is many times slower than the bus to the device. It
// allocates only when a copy is larger than all before it.
type copier struct {
	threads  int
	work     func() // a goroutine that starts with no closure to make allocates nothing
	workers  sync.WaitGroup
	cpus     cpuClaims
	to, from []byte
	next     atomic.Int64  // the first chunk that nobody has taken
	done     []atomic.Bool // for each chunk
	reached  int           // chunks that are known to be done
}

// init takes a limit on threads, or 0 for none.
func (c *copier) init(threads int) {
	c.threads = min(cmp.Or(threads, maxCopyThreads), maxCopyThreads, runtime.GOMAXPROCS(0))
	c.work = func() {
		defer c.workers.Done()
		c.cpus.claim()
		for c.copyOne() {
		}
	}
}

// start begins to copy as the built-in program would, from the first byte on. The caller must call wait.
func (c *copier) start(to, from []byte) {
	size := min(len(to), len(from))
	c.to = to[:size]
	c.from = from[:size]
	c.reached = 0
	c.next.Store(0)
	c.done = extended(c.done, intmath.CeilDiv(size, copyChunk))
	clear(c.done)
	helpers := min(c.threads-1, size/bytesPerWorker)
	if helpers > 0 {
		c.cpus = cpuClaims{}
		c.cpus.claim()
	}

	for range helpers {
		c.workers.Add(1)
		go c.work()
	}
}

func (c *copier) copyOne() bool {
	chunk := int(c.next.Add(1) - 1)
	if chunk >= intmath.CeilDiv(len(c.from), copyChunk) {
		return false
	}
	at := chunk * copyChunk
	copy(c.to[at:], c.from[at:min(at+copyChunk, len(c.from))])
	c.done[chunk].Store(true)
	return true
}

// copyUntil works until the first size bytes have been copied.
func (c *copier) copyUntil(size int) {
	for c.reached*copyChunk < size {
		if c.done[c.reached].Load() {
			c.reached++
		} else if !c.copyOne() {
			runtime.Gosched()
		}
	}
}

// wait returns once nothing touches the memory.
func (c *copier) wait() {
	c.workers.Wait()
	c.to, c.from = nil, nil
}
