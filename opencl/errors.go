package opencl

import (
	"errors"
	"fmt"
	"strings"
)

// Errors to test for with [errors.Is].
var (
	// ErrNoDevice matches every [NotFoundError].
	ErrNoDevice = errors.New("opencl: no device")
	// ErrNotInBuild matches the [NotFoundError] of a build that cannot load a library.
	ErrNotInBuild = errors.New("opencl: not available in this build")
	// ErrOutOfMemory matches an [Error] that reports exhausted memory or resources, on the device or the host.
	ErrOutOfMemory = errors.New("opencl: out of memory")
	// ErrClosed is returned for an object that is closed, nil or was never made.
	ErrClosed = errors.New("opencl: use of a closed or nil object")
)

// Error is a failure that the driver reported.
type Error struct {
	// Function is the OpenCL function that failed, such as "clCreateBuffer".
	Function string
	// Code is its negative status.
	Code int
}

func (e *Error) Error() string {
	name, known := statusNames[e.Code]
	if !known {
		return fmt.Sprintf("opencl: %s: status %d", e.Function, e.Code)
	}
	return fmt.Sprintf("opencl: %s: CL_%s (%d)", e.Function, name, e.Code)
}

// Is matches [ErrOutOfMemory].
func (e *Error) Is(target error) bool {
	return target == ErrOutOfMemory && e.Code <= statusAllocationFailure && e.Code >= statusOutOfHostMemory
}

// UnsupportedError reports a feature that a device lacks, or an entry point that its driver lacks. It matches
// [errors.ErrUnsupported].
type UnsupportedError struct {
	Device, Feature string
}

func (e *UnsupportedError) Error() string {
	return fmt.Sprintf("opencl: %s does not support %s", e.Device, e.Feature)
}

// Unwrap returns [errors.ErrUnsupported].
func (e *UnsupportedError) Unwrap() error { return errors.ErrUnsupported }

// BuildError reports a program that did not build.
type BuildError struct {
	Device string
	// Log is the compiler's output.
	Log string
	// Err is the driver's own error.
	Err error
}

func (e *BuildError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%v on %s\n%s", e.Err, e.Device, e.Log))
}

// Unwrap returns Err.
func (e *BuildError) Unwrap() error { return e.Err }

// NotFoundError reports that no device, or no GPU, was found. Its message is one line that says why, what was tried and
// what to do.
type NotFoundError struct {
	// Reason is a short phrase, such as "no OpenCL driver is installed".
	Reason string
	// Remedy says what to do, in whole sentences.
	Remedy string
	// Candidates holds every library that was considered.
	Candidates []Candidate

	notInBuild bool
}

func (e *NotFoundError) Error() string {
	var tried, absent []string
	for _, c := range e.Candidates {
		if c.Fate == Absent {
			absent = append(absent, c.Name)
		} else {
			tried = append(tried, fmt.Sprintf("%s (%s)", c.Name, c.Fate))
		}
	}
	if len(absent) > 0 {
		tried = append(tried, strings.Join(absent, ", ")+" (absent)")
	}
	if len(tried) == 0 {
		return fmt.Sprintf("opencl: %s. %s", e.Reason, e.Remedy)
	}
	return fmt.Sprintf("opencl: %s. %s Tried %s", e.Reason, e.Remedy, strings.Join(tried, "; "))
}

// Is matches [ErrNoDevice], and [ErrNotInBuild] where that is the cause.
func (e *NotFoundError) Is(target error) bool {
	return target == ErrNoDevice || target == ErrNotInBuild && e.notInBuild
}

func invalid(format string, values ...any) error {
	return fmt.Errorf("opencl: "+format, values...)
}
