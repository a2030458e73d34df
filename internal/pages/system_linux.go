package pages

import (
	"bytes"
	"math"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// heapArena is the unit in which the runtime reserves address space on a 64-bit system.
	heapArena = 64 << 20
	// arenaMetadata is address space that the runtime takes beside its arenas.
	arenaMetadata = 8 << 20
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

	arenas := (addressLimit - used(0) - arenaMetadata) / heapArena
	return max(0, min(dataLimit-used(5), arenas*heapArena, math.MaxInt64/2)), true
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
	return uint64(size) > (uint64(machine.Totalram)+uint64(machine.Totalswap))*uint64(machine.Unit)
}
