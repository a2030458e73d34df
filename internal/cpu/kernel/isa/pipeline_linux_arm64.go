//go:build !noasm

package isa

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// ThisCore returns the pipeline of the core that the calling thread is on. It costs about as much as a system call.
func ThisCore() Pipeline {
	if cpu.ARM64.HasCPUID {
		return readMIDR().pipeline()
	}
	return listedPipeline()
}

// readMIDR traps to Linux, which answers for the current core from version 4.11 on.
func readMIDR() coreID

// listed has 1 more than the pipeline of each core that has been looked up. No phone has more cores, and servers have newer
// kernels.
var listed [64]atomic.Uint32

// listedPipeline reads /proc/cpuinfo when a thread is first seen on a core that was offline at any earlier reading.
func listedPipeline() Pipeline {
	var core uint32
	_, _, errno := unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&core)), 0, 0)
	if errno != 0 || core >= uint32(len(listed)) {
		return OutOfOrder
	}

	if listed[core].Load() == 0 {
		text, _ := os.ReadFile("/proc/cpuinfo") // without it, no core is known to be in order
		for number, id := range parseCPUInfo(string(text)) {
			if number < len(listed) {
				listed[number].Store(1 + uint32(id.pipeline()))
			}
		}
		listed[core].CompareAndSwap(0, 1+uint32(OutOfOrder))
	}
	return Pipeline(listed[core].Load() - 1)
}
