package native

import (
	"runtime"
	"sync"
	"syscall"
	"unsafe"
)

const (
	onStack = 1 // SA_ONSTACK
	oneShot = 4 // SA_RESETHAND
)

// action is the C library's struct sigaction.
type action struct {
	handler uintptr
	_       uint32 // the mask
	flags   int32
}

var sigactionAddress = sync.OnceValue(func() uintptr {
	system, err := Open("/usr/lib/libSystem.B.dylib")
	if err != nil {
		return 0
	}
	return system.Symbol("sigaction")
})

func sigaction(number syscall.Signal, set, get *action) {
	function := sigactionAddress()
	if function == 0 {
		return
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(set)
	pinner.Pin(get)
	Call(function, []uintptr{uintptr(number), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(get))})
}
