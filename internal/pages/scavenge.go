package pages

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// leastScavenged is the garbage, in bytes, that is worth forcing the collector for.
const leastScavenged = 4 << 20

var (
	scavenges atomic.Uint64 // that have begun
	garbage   atomic.Int64  // bytes that have been dropped since the last
)

// ScavengeAfter notes that the caller has dropped some bytes. Once they are enough, it gives the heap's garbage back to
// the system after a delay, unless that has happened meanwhile. Left alone, an idle process collects only every two
// minutes, and returns the pages more slowly still.
func ScavengeAfter(delay time.Duration, dropped float64) {
	if dropped == 0 || garbage.Add(int64(math.Min(dropped, leastScavenged))) < leastScavenged {
		return
	}

	before := scavenges.Load()
	time.AfterFunc(delay, func() {
		if scavenges.CompareAndSwap(before, before+1) {
			garbage.Store(0)
			runtime.GC() // what is in a sync.Pool outlives one collection
			debug.FreeOSMemory()
		}
	})
}
