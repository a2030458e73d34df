//go:build !(android && cgo)

package native

import (
	"syscall"
	"unsafe"
)

const (
	onStack = 0x08000000 // SA_ONSTACK
	oneShot = 0x80000000 // SA_RESETHAND
)

// action is the kernel's struct sigaction, which unlike the C library's is the same under glibc, musl and Bionic.
type action struct {
	handler, flags uintptr
	_              [4]uintptr // the restorer, where there is one, and the mask
}

func sigaction(number syscall.Signal, set, get *action) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(number),
		uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get)), maskBytes, 0, 0)
}
