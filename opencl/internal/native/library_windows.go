//go:build !noopencl

package native

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// Available says whether this build can load a library.
const Available = true

// OpenFlags keeps the working directory, the program's folder and PATH out of the search.
const OpenFlags = windows.LOAD_LIBRARY_SEARCH_SYSTEM32

// Open loads a library by absolute path, or by name from System32.
func Open(name string) (Library, error) {
	flags := uintptr(OpenFlags)
	if filepath.IsAbs(name) {
		flags |= windows.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR
	}
	handle, err := windows.LoadLibraryEx(name, 0, flags)
	switch {
	case errors.Is(err, windows.ERROR_MOD_NOT_FOUND):
		return 0, fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	case errors.Is(err, windows.ERROR_BAD_EXE_FORMAT):
		return 0, fmt.Errorf("incompatible architecture: %w", err)
	}
	return Library(handle), err
}

// Symbol returns the address of an export, or 0.
func (l Library) Symbol(name string) uintptr {
	address, _ := windows.GetProcAddress(windows.Handle(l), name)
	return address
}

// Call calls a C function. It allocates nothing when the arguments are already on the heap.
func Call(function uintptr, arguments []uintptr) uintptr {
	result, _, _ := syscall.SyscallN(function, arguments...)
	return result
}
