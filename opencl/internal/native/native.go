// Package native opens shared libraries and calls C functions without a C compiler, and keeps the process's signal
// handlers safe from them.
//
// library_*.go load and call on each system. signals.go saves and restores the handlers, signals_*.go give each
// system's sigaction, and owner.go tells a driver's handler from the program's.
package native

import (
	"runtime"
	"slices"
	"unsafe"
)

// Library is a loaded shared library. None is ever unloaded: drivers leave threads and exit handlers behind.
type Library uintptr

// Pointer turns an address in memory that C owns into a pointer.
func Pointer(address uintptr) unsafe.Pointer {
	return *(*unsafe.Pointer)(unsafe.Pointer(&address))
}

// CallWithName calls a C function whose parameters are the leading words, a string and the trailing words.
func CallWithName(function uintptr, leading []uintptr, name string, trailing ...uintptr) uintptr {
	text := append([]byte(name), 0)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&text[0])
	return Call(function, slices.Concat(leading, []uintptr{uintptr(unsafe.Pointer(&text[0]))}, trailing))
}
