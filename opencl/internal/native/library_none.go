//go:build noopencl || !(windows || (darwin && !ios) || (android && cgo) || (linux && !android && (386 || amd64 || arm || arm64 || loong64 || riscv64)))

package native

import "errors"

// Available says whether this build can load a library.
const Available = false

// OpenFlags has no use in this build.
const OpenFlags = 0

// Open always fails.
func Open(string) (Library, error) { return 0, errors.ErrUnsupported }

// Symbol finds nothing.
func (Library) Symbol(string) uintptr { return 0 }

// Call is never reached, because there is no way to learn a function's address.
func Call(uintptr, []uintptr) uintptr { return 0 }
