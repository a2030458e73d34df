package clruntime

import (
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// cpuClaims are the processors on which the threads of one copy run. In a virtual machine, Linux may take idle
// processors for busy ones and wake each helper on that of its waker, where they all take turns. A thread that has been
// moved once is woken where it was.
type cpuClaims [1024]atomic.Bool

func processor() int {
	var number uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&number)), 0, 0)
	return int(number % uint32(len(cpuClaims{})))
}

// claim claims the calling thread's processor, or moves it to another if that is taken. Its affinity stays as it was.
func (s *cpuClaims) claim() {
	if !s[processor()].Swap(true) {
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}

	free := allowed
	for i := range s {
		if s[i].Load() {
			free.Clear(i)
		}
	}

	if free.Count() > 0 && unix.SchedSetaffinity(0, &free) == nil {
		s[processor()].Store(true)
		_ = unix.SchedSetaffinity(0, &allowed)
	}
}
