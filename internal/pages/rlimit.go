package pages

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

// This file keeps Go's heap within a resource limit (ulimit -d or -v). Such a limit counts address space, which the heap
// never gives back. An allocation is therefore safe in two cases: the heap can grow by its whole size, or the heap has a
// free range that is long enough.

const (
	// runtimeReserve is what no allocation may take. The runtime needs it for its metadata and small objects.
	runtimeReserve = 16 << 20
	// heapGrowth is the least by which the runtime grows the heap.
	heapGrowth = 4 << 20
	// smallReserve is what only small allocations may take, so that small runs go on after large ones have had the rest.
	smallReserve = 16 << 20
	// probeSize is the unit in which a free range is measured.
	probeSize = 1 << 20
	// rangeMargin is what an allocation leaves of a free range. Small objects may take its start before the allocation is
	// made, 512 KiB for each thread that needs a page.
	rangeMargin = 2 << 20
	// mostPadding is added to a large allocation. Once it is freed, another of its size then still fits
	// after a few small objects have moved in.
	mostPadding = 8 << 20
)

var (
	// admission is held, shared, from the check of an allocation until it has been made. It is held alone to look again
	// at one that seems not to fit.
	admission sync.RWMutex
	// pending is the bytes that have passed the check, and that the system may not have been asked for yet.
	pending atomic.Int64
)

// Reclaim drops memory that is only kept for later. It is called before an allocation is refused, and must not allocate
// through this package. Package plan sets it when it is initialised.
var Reclaim = func() {}

func admitWithinLimit(size int64, allocate func(padding int)) error {
	if allocateByGrowing(size, allocate) || allocateAfterCollecting(size, allocate) {
		return nil
	}

	Reclaim()
	// Memory that was just dropped may not be free yet: a worker that the system has paused can still point into it.
	for _, pause := range []time.Duration{0, 5 * time.Millisecond, 50 * time.Millisecond} {
		time.Sleep(pause)
		if allocateAfterCollecting(size, allocate) {
			return nil
		}
	}
	return fmt.Errorf("%w, under this process's limit (ulimit -d or -v)", refusal(size))
}

// allocateByGrowing allocates if the heap can grow by the whole size, beside the allocations that are in progress.
func allocateByGrowing(size int64, allocate func(padding int)) bool {
	admission.RLock()
	defer admission.RUnlock()

	padding := paddingFor(size)
	total := pending.Add(size + padding)
	defer pending.Add(-size - padding)

	if !canGrow(total) {
		return false
	}
	allocate(int(padding))
	return true
}

// allocateAfterCollecting stops other checked allocations, collects garbage, and also tries the heap's free ranges.
func allocateAfterCollecting(size int64, allocate func(padding int)) bool {
	admission.Lock()
	defer admission.Unlock()

	settleHeap()
	padding := paddingFor(size)
	switch {
	case canGrow(size + padding):
		allocate(int(padding))
		return true
	case size < checkInterval:
		return false
	}

	if length := measureFreeRange(size+rangeMargin, size+padding+rangeMargin); length > 0 {
		settleHeap() // frees the probes
		allocate(int(min(padding, length-size-rangeMargin)))
		return true
	}
	if canGrow(size) {
		allocate(0)
		return true
	}
	return false
}

// settleHeap collects garbage, and leaves the runtime's scavenger nothing to do. While that returns a piece of a free range
// to the system, the piece counts as allocated and cuts the range in two.
func settleHeap() {
	debug.FreeOSMemory()
	runtime.ReadMemStats(new(runtime.MemStats)) // stops the world, and so waits for a piece that is in hand
}

func paddingFor(size int64) int64 {
	if size <= smallReserve {
		return 0
	}
	return min(size/4, mostPadding)
}

// canGrow reports whether an allocation leaves the reserves alone, even if it fits into no free range.
func canGrow(size int64) bool {
	room, _ := headroom()
	_, free := heapSizes()
	if size < checkInterval {
		return room+free >= runtimeReserve
	}
	return size+runtimeReserve <= room && size+runtimeReserve+smallReserve <= room+free
}

// measureFreeRange looks in the heap for at least so many free bytes in one piece. It returns how many there are, counting
// little further than most, or 0. The runtime tells only the total of its free memory. It hands out the lowest address
// that fits, however, so that probes which are allocated in turn lie side by side in a free range.
func measureFreeRange(least, most int64) (length int64) {
	room, _ := headroom()
	mapped, free := heapSizes()
	if least+runtimeReserve+smallReserve > room+free {
		return 0
	}
	// A probe that fits nowhere grows the heap. The less room there is for that, the sooner the search stops.
	untouchable := max(0, runtimeReserve-room)

	probes := make([]*[probeSize]byte, 0, free/probeSize+1) // growing it would put it between two probes
	var end uintptr
	for length < max(least, most) && free-untouchable >= max(probeSize, least-length) {
		probe := new([probeSize]byte)
		probes = append(probes, probe)

		start := uintptr(unsafe.Pointer(probe))
		if start != end && length >= least {
			break
		}
		if start != end {
			length = 0
		}
		length += probeSize
		end = start + probeSize

		var nowMapped int64
		nowMapped, free = heapSizes()
		if nowMapped >= mapped+heapGrowth {
			break
		}
	}
	runtime.KeepAlive(probes)

	if length < least {
		return 0
	}
	return length
}

// heapSizes returns the bytes that the runtime has mapped, and how many of them it could allocate again.
func heapSizes() (mapped, free int64) {
	heapSamples.Lock()
	defer heapSamples.Unlock()

	samples := heapSamples.all[:]
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() + samples[2].Value.Uint64())
}

var heapSamples = struct {
	sync.Mutex
	all [3]metrics.Sample
}{all: [...]metrics.Sample{
	{Name: "/memory/classes/total:bytes"},
	{Name: "/memory/classes/heap/free:bytes"},
	{Name: "/memory/classes/heap/released:bytes"},
}}

// collector holds the runtime's soft memory limit as the program chose it, and as limitCollector last left it.
var collector struct {
	sync.Mutex
	chosen, applied int64
}

// limitCollector lowers the runtime's soft memory limit to below the resource limit. The collector otherwise lets garbage
// double the heap, and the small object that then passes the limit is one that nobody checks.
func limitCollector(room int64) {
	collector.Lock()
	defer collector.Unlock()

	current := debug.SetMemoryLimit(-1)
	if current != collector.applied {
		collector.chosen, collector.applied = current, current
	}

	mapped, _ := heapSizes()
	capacity := mapped + room
	// While it works, the collector lets the heap pass its goal by a tenth.
	margin := min(capacity/4, capacity/10+runtimeReserve+smallReserve)
	wanted := min(collector.chosen, capacity-margin)
	if max(wanted-current, current-wanted) > heapGrowth { // each change stops the world
		debug.SetMemoryLimit(wanted)
		collector.applied = wanted
	}
}

// turn is a mutex for Serialised, whose wait can be cancelled.
var turn = make(chan struct{}, 1)

// Serialised calls a function that makes several allocations, all of which its caller needs. Under a resource limit
// such functions take turns, or each might get its first allocation and none its last.
func Serialised(ctx context.Context, allocate func() error) error {
	if _, limited := headroom(); limited {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return allocate()
}
