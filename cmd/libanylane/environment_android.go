package main

// #include <stdlib.h>
import "C"

import (
	"os"
	"unsafe"
)

// On Android, Go starts a shared library with an empty environment.
func init() {
	for _, name := range []string{"ANYLANE_OPENCL", "ANYLANE_ISA", "ANYLANE_CACHE", "HOME", "PREFIX"} {
		key := newText(name)
		if value := C.getenv(key); value != nil {
			_ = os.Setenv(name, textOf(value))
		}
		C.free(unsafe.Pointer(key))
	}
}
