//go:build cgo

package native

// #include <signal.h>
// #include <stdint.h>
//
// static uintptr_t handler_of(struct sigaction *a) { return (uintptr_t)a->sa_handler; }
import "C"

import "syscall"

const (
	onStack = C.SA_ONSTACK
	oneShot = 0x80000000 // SA_RESETHAND
)

// action goes through the C library. In an app, Android's runtime keeps the kernel's handlers for itself and chains
// those that others install, so that the kernel would show no sign of a driver's.
type action struct {
	handler, flags uintptr
	whole          C.struct_sigaction
}

func sigaction(number syscall.Signal, set, get *action) {
	if set != nil {
		set.whole.sa_flags = C.int(set.flags)
		C.sigaction(C.int(number), &set.whole, nil)
	}
	if get != nil {
		C.sigaction(C.int(number), nil, &get.whole)
		get.handler, get.flags = uintptr(C.handler_of(&get.whole)), uintptr(uint32(get.whole.sa_flags))
	}
}
