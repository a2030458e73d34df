package pages

import (
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"
)

// leastScavenged is the garbage, in bytes, that is worth forcing the collector for.
const leastScavenged = 4 << 20

// scavenges counts the times that Scavenge has begun its work.
var scavenges atomic.Uint64

// Scavenge gives the heap's garbage back to the system, if the caller has just added enough to it. Left alone, an idle
// process collects only every two minutes, and returns the pages more slowly still.
func Scavenge(dropped float64) {
	if dropped < leastScavenged {
		return
	}
	scavenges.Add(1)
	runtime.GC() // what is in a sync.Pool outlives one collection
	debug.FreeOSMemory()
}

// ScavengeAfter is Scavenge after a delay, unless there has been one meanwhile. A program that drops memory all the time
// is then interrupted only once for each delay.
func ScavengeAfter(delay time.Duration, dropped float64) {
	if dropped < leastScavenged {
		return
	}
	before := scavenges.Load()
	time.AfterFunc(delay, func() {
		if scavenges.Load() == before {
			Scavenge(dropped)
		}
	})
}
