// Libanylane is anylane as a shared library for C. The file anylane.h is its manual.
//
//	go build -buildmode=c-shared -o libanylane.so ./cmd/libanylane
//
// The files:
//
//	main.go        memory that crosses to and from C
//	status.go      turns errors and panics into a status and a message
//	handle.go      the table of open handles
//	devices.go     lists and diagnoses devices
//	load.go        chooses a device and loads a model
//	descriptor.go  loads one from a file descriptor
//	model.go       describes and runs a model
//	stream.go      runs a model with state
//	tensor.go      converts inputs, and hands results over
//	converter.go   turns camera frames into tensors
//	frame.go       views Android's YUV_420_888 as an image
package main

// #include "exports.h"
import "C"

import (
	"math"
	"unsafe"

	"github.com/anylane/anylane/internal/pages"
)

func main() {}

//export anylane_version
func anylane_version() C.int32_t { return C.ANYLANE_VERSION }

//export anylane_free
func anylane_free(memory unsafe.Pointer) { C.free(memory) }

// allocate returns n zeros that the caller releases with anylane_free. Unlike C.malloc, it does not abort.
func allocate[T any](n int) []T {
	memory := C.calloc(C.size_t(n)+1, C.size_t(unsafe.Sizeof(*new(T))))
	if memory == nil {
		panic(pages.ErrNoMemory)
	}
	return unsafe.Slice((*T)(memory), n+1)[:n]
}

// newText returns a copy of text that the caller releases with anylane_free.
func newText(text string) *C.char {
	bytes := allocate[byte](len(text))
	copy(bytes, text)
	return (*C.char)(unsafe.Pointer(unsafe.SliceData(bytes)))
}

// textOf copies a C string. C.GoString reads whole vectors, which memory tagging stops at the end of an allocation.
func textOf(text *C.char) string { return C.GoStringN(text, C.int(C.strlen(text))) }

// wipe zeroes a variable of the caller's, and must come before any pointer is stored there, even nil. During a collection
// such a store hands the old value to the collector, and a variable that was never set may hold a stale address in Go's
// heap, left on the stack by an earlier call. Bytes are written without that.
func wipe[T any](variable *T) {
	clear(unsafe.Slice((*byte)(unsafe.Pointer(variable)), unsafe.Sizeof(*variable)))
}

// borrow returns the caller's memory as a slice, for the length of a call.
func borrow[T any](name string, first *T, count C.size_t) ([]T, error) {
	switch {
	case first == nil && count > 0:
		return nil, badArgument("%s is NULL", name)
	case uint64(count) > min(math.MaxInt, 1<<46)/uint64(unsafe.Sizeof(*first)):
		return nil, badArgument("%s has a length of %d, which cannot be addressed", name, count)
	}
	return unsafe.Slice(first, count), nil
}
