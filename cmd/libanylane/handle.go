package main

// #include "exports.h"
import "C"

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// An entry is what a handle stands for. Its lock is shared by the calls that use it, and taken whole to close it.
type entry struct {
	sync.RWMutex
	object io.Closer // nil once closed
}

var (
	entries    sync.Map // by handle
	lastHandle atomic.Uint64
)

func newHandle(object io.Closer) C.anylane_handle {
	handle := C.anylane_handle(lastHandle.Add(1))
	entries.Store(handle, &entry{object: object})
	return handle
}

func badHandle(handle C.anylane_handle, kind string) error {
	return failure{fmt.Errorf("handle %d is not an open %s", handle, kind), C.ANYLANE_BAD_HANDLE}
}

// with calls use on the object behind a handle, which stays open meanwhile.
func with[T io.Closer](handle C.anylane_handle, kind string, use func(T) error) error {
	if found, ok := entries.Load(handle); ok {
		e := found.(*entry)
		e.RLock()
		defer e.RUnlock()
		if object, ok := e.object.(T); ok {
			return use(object)
		}
	}
	return badHandle(handle, kind)
}

//export anylane_close
func anylane_close(handle C.anylane_handle, message **C.char) C.anylane_status {
	return guard(message, func() error {
		found, ok := entries.LoadAndDelete(handle)
		if !ok {
			return badHandle(handle, "model, stream or converter")
		}
		e := found.(*entry)
		e.Lock()
		defer e.Unlock()
		object := e.object
		e.object = nil
		return object.Close()
	})
}
