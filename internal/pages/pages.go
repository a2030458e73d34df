// Package pages asks the system for what makes large weights cheap: files that are mapped and not copied, scratch memory
// that goes back at once, and huge pages. It also turns an allocation that the system would refuse into an error.
//
//	file.go       mapped files, and evicting the pages that have been read
//	scratch.go    a load's memory outside the Go heap
//	discard.go    freeing a block of it while it is read for the last time
//	allocate.go   checked allocation on the heap
//	rlimit.go     keeping the heap within a resource limit
//	await.go      cancelling the wait for a long allocation
//	scavenge.go   returning garbage to the system
//	pages_*.go    mmap and madvise
//	system_*.go   the limits of the process and the machine
//	probe_*.go    trial mappings
package pages

import "unsafe"

func address(data []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(data))) }
