package clgpu

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// copyChunk is what a thread copies at a time: some 15 µs of work.
	copyChunk = 128 << 10
	// helperShare is the bytes for which a helper is worth waking, which takes as long as copying half of them.
	helperShare = 1 << 20
	// mostCopiers move about as much as a PCIe link can carry.
	mostCopiers = 8
)

// A copier copies host memory on several threads, since one is many times slower than the bus to the device. It
// allocates only when a copy is larger than all before it.
type copier struct {
	threads  int
	help     func() // a goroutine that starts with no closure to make allocates nothing
	helpers  sync.WaitGroup
	seats    seats
	to, from []byte
	next     atomic.Int64  // the first chunk that nobody has taken
	done     []atomic.Bool // for each chunk
	reached  int           // chunks that are known to be done
}

// init takes a limit on threads, or 0 for none.
func (c *copier) init(threads int) {
	c.threads = min(cmp.Or(threads, mostCopiers), mostCopiers, runtime.GOMAXPROCS(0))
	c.help = func() {
		defer c.helpers.Done()
		c.seats.take()
		for c.copyOne() {
		}
	}
}

// start begins to copy as the built-in function would, from the first byte on. The caller must call end.
func (c *copier) start(to, from []byte) {
	size := min(len(to), len(from))
	c.to, c.from, c.reached = to[:size], from[:size], 0
	c.next.Store(0)
	c.done = extended(c.done, ceilDiv(size, copyChunk))
	clear(c.done)
	helpers := min(c.threads-1, size/helperShare)
	if helpers > 0 {
		c.seats = seats{}
		c.seats.take()
	}
	for range helpers {
		c.helpers.Add(1)
		go c.help()
	}
}

func (c *copier) copyOne() bool {
	chunk := int(c.next.Add(1) - 1)
	if chunk >= ceilDiv(len(c.from), copyChunk) {
		return false
	}
	at := chunk * copyChunk
	copy(c.to[at:], c.from[at:min(at+copyChunk, len(c.from))])
	c.done[chunk].Store(true)
	return true
}

// reach works until the first size bytes have been copied.
func (c *copier) reach(size int) {
	for c.reached*copyChunk < size {
		if c.done[c.reached].Load() {
			c.reached++
		} else if !c.copyOne() {
			runtime.Gosched()
		}
	}
}

// end returns once nothing touches the memory.
func (c *copier) end() {
	c.helpers.Wait()
	c.to, c.from = nil, nil
}
