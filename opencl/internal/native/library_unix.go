//go:build !noopencl && ((darwin && !ios) || (android && cgo) || (linux && !android && (386 || amd64 || arm || arm64 || loong64 || riscv64)))

package native

import (
	"runtime"

	"github.com/ebitengine/purego"
)

// Available says whether this build can load a library.
const Available = true

// OpenFlags binds every symbol at once, since a lazy binding that fails ends the process, and keeps them private, since
// all drivers export the same names. The values differ on 32-bit Android.
const OpenFlags = purego.RTLD_NOW | purego.RTLD_LOCAL

// Open loads a library by absolute path, or by name through the system's linker.
func Open(name string) (Library, error) {
	runtime.LockOSThread() // dlerror belongs to the thread
	defer runtime.UnlockOSThread()
	handle, err := purego.Dlopen(name, OpenFlags)
	return Library(handle), err
}

// Symbol returns the address of an export, or 0.
func (l Library) Symbol(name string) uintptr {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	address, _ := purego.Dlsym(uintptr(l), name)
	return address
}

// Call calls a C function. It allocates nothing when the arguments are already on the heap.
func Call(function uintptr, arguments []uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, arguments...)
	return result
}
