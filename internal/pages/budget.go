package pages

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"unsafe"
)

// This file keeps Go's heap within a resource limit (ulimit -d or -v). Such a limit counts address space, which the heap
// never gives back. An allocation is therefore safe in two cases: the heap can grow by its whole size, or the heap has a
// free range that is long enough.

const (
	// runtimeReserve is what no allocation may take. The runtime needs it for its metadata, thread stacks and small
	// objects, and grows the heap 4 MiB at a time.
	runtimeReserve = 16 << 20
	// smallReserve is what only small allocations may take, so that small runs go on after large ones have had the rest.
	smallReserve = 16 << 20
	// probeSize is the unit in which a free range is measured.
	probeSize = 1 << 20
	// mostPadding is added to a large allocation that grows the heap. Once it is freed, another of its size then still fits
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
	if allocateAfterCollecting(size, allocate) {
		return nil
	}
	return fmt.Errorf("%w, under this process's limit (ulimit -d or -v)", refusal(size))
}

func allocateByGrowing(size int64, allocate func(padding int)) bool {
	admission.RLock()
	defer admission.RUnlock()

	var padding int64
	if size > smallReserve {
		padding = min(size/4, mostPadding)
	}
	total := pending.Add(size + padding)
	defer pending.Add(-size - padding)

	if !canGrow(total) {
		return false
	}
	allocate(int(padding))
	return true
}

func allocateAfterCollecting(size int64, allocate func(padding int)) bool {
	admission.Lock()
	defer admission.Unlock()

	runtime.GC()
	if !canGrow(size) {
		if size < checkInterval || !hasFreeRange(size) {
			return false
		}
		runtime.GC() // frees the probes
	}
	allocate(0)
	return true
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

// hasFreeRange reports whether the heap has size free bytes in one piece. The runtime tells only their total. It hands out
// the lowest address that fits, however, so that probes which are allocated in turn lie side by side in a free range.
func hasFreeRange(size int64) bool {
	room, _ := headroom()
	mapped, free := heapSizes()
	if size+runtimeReserve+smallReserve > room+free {
		return false
	}
	// A probe that fits nowhere grows the heap. The less room there is for that, the sooner the search stops.
	untouchable := max(0, runtimeReserve-room)
	wanted := size + probeSize

	var probes []*[probeSize]byte
	var length int64
	var end uintptr
	for length < wanted && length+free-untouchable >= wanted {
		probe := new([probeSize]byte)
		probes = append(probes, probe)

		start := uintptr(unsafe.Pointer(probe))
		if start != end {
			length = 0
		}
		length += probeSize
		end = start + probeSize

		var nowMapped int64
		nowMapped, free = heapSizes()
		if nowMapped >= mapped+4*probeSize {
			break
		}
	}
	runtime.KeepAlive(probes)
	return length >= wanted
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
	wanted := min(collector.chosen, capacity-min(capacity/4, 2*runtimeReserve+smallReserve))
	if max(wanted-current, current-wanted) > runtimeReserve/4 { // each change stops the world
		debug.SetMemoryLimit(wanted)
		collector.applied = wanted
	}
}

var turn = make(chan struct{}, 1)

// InTurn calls a function that makes several allocations, all of which its caller needs. Under a resource limit such
// functions take turns, or each might get its first allocation and none its last.
func InTurn(ctx context.Context, allocate func() error) error {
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
