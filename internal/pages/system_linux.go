package pages

import (
	"bytes"
	"math"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// heapArena is the unit in which the runtime reserves address space on a 64-bit system.
	heapArena = 64 << 20
	// arenaMetadata is address space that the runtime takes beside its arenas.
	arenaMetadata = 8 << 20
	// spareThreads is how many threads the runtime usually has beyond GOMAXPROCS.
	spareThreads = 4
	// mallocArena is the address space that glibc reserves for a new thread's allocations.
	mallocArena = 64 << 20
	// usualStack is a thread's stack where no limit decides its size.
	usualStack = 8 << 20
)

// headroom returns the bytes by which the heap can grow, if the process has a limit on its data or its address space.
// It is calculated, since a trial mapping would for a moment take the very room that another thread may need.
func headroom() (room int64, limited bool) {
	dataLimit, addressLimit := resourceLimit(unix.RLIMIT_DATA), resourceLimit(unix.RLIMIT_AS)
	if min(dataLimit, addressLimit) == math.MaxInt64 {
		return math.MaxInt64 / 2, false
	}

	// The first field is the whole address space and the sixth the data, in pages.
	statm, _ := os.ReadFile("/proc/self/statm")
	fields := bytes.Fields(statm)
	if len(fields) < 6 {
		return math.MaxInt64 / 2, false
	}
	used := func(field int) int64 {
		count, _ := strconv.ParseInt(string(fields[field]), 10, 64)
		return count * int64(os.Getpagesize())
	}

	threads, stack := threadsToCome()
	data := dataLimit - used(5) - threads*stack
	addresses := addressLimit - used(0) - threads*(stack+mallocArena) - arenaMetadata
	return max(0, min(data, addresses/heapArena*heapArena, math.MaxInt64/2)), true
}

// threadsToCome returns how many threads the C library may yet have to start, and the bytes of the stack of each. The
// runtime ends the process if it cannot. A program without that library takes small stacks from the heap.
func threadsToCome() (threads, stack int64) {
	if runtime.NumCgoCall() == 0 { // the runtime itself makes one when it starts with the library
		return 0, 0
	}
	started := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	metrics.Read(started)
	threads = int64(runtime.GOMAXPROCS(0)) + spareThreads - int64(started[0].Value.Uint64())

	stack = resourceLimit(unix.RLIMIT_STACK)
	if stack > math.MaxInt32 {
		stack = usualStack
	}
	return max(0, threads), stack
}

func resourceLimit(resource int) int64 {
	var limit unix.Rlimit
	if err := unix.Getrlimit(resource, &limit); err != nil {
		return math.MaxInt64
	}
	return int64(min(limit.Cur, math.MaxInt64))
}

// exceedsMachine reports whether size is more than memory and swap together. A system that overcommits would map it.
func exceedsMachine(size int64) bool {
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return false
	}
	return float64(size) > (float64(machine.Totalram)+float64(machine.Totalswap))*float64(machine.Unit)
}
