package pages

import (
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"
)

// ErrNoMemory matches the error for an allocation that the system would refuse. Go's runtime ends the process when that
// happens, so every allocation whose size a model or an input decides goes through this file.
var ErrNoMemory = errors.New("out of memory")

const (
	// leastRefused is the smallest allocation that can fail. Below it are the runtime's small objects, of which a program
	// makes many unchecked.
	leastRefused = 32 << 10
	// checkInterval is the bytes of small allocations between two checks, so that they cost no system call each.
	checkInterval = 1 << 20
	// leastProbed is the smallest size that is put to a system with no resource limit. One that refuses less is about to
	// end the process.
	leastProbed = 256 << 20
)

// unchecked counts the bytes of small allocations since the last check.
var unchecked atomic.Int64

// Allocate is make([]T, n), but fails with ErrNoMemory where make would end the process.
func Allocate[T any](n int) ([]T, error) {
	width := max(1, int(unsafe.Sizeof(*new(T))))
	if n < 0 || n > (math.MaxInt-mostPadding)/width {
		return nil, fmt.Errorf("%w: %d elements cannot be addressed", ErrNoMemory, n)
	}

	if n*width < leastRefused {
		unchecked.Add(int64(n * width))
		return make([]T, n), nil
	}

	var made []T
	err := admit(int64(n*width), func(padding int) { made = make([]T, n+padding/width)[:n:n] })
	return made, err
}

// Make is Allocate for code under a public function that recovers. It panics with the error.
func Make[T any](n int) []T {
	made, err := Allocate[T](n)
	if err != nil {
		panic(err)
	}
	return made
}

// Append is the built-in append, and panics as Make does.
func Append[T any](list []T, added ...T) []T {
	isLarge := len(list)+len(added) >= leastRefused/max(1, int(unsafe.Sizeof(*new(T))))
	if isLarge && len(added) > cap(list)-len(list) {
		grown := Make[T](len(list) + max(len(added), len(list)/2))
		list = grown[:copy(grown, list)]
	}
	return append(list, added...)
}

// Require comes before memory that Make cannot allocate, such as many small objects or a library's buffer. It panics as
// Make does. Nothing is held for the caller, so another goroutine may take the memory first.
func Require(size int64) {
	if err := admit(size, func(int) {}); err != nil {
		panic(err)
	}
}

// Recover, when deferred, turns a panic of Make or Require into an error. It passes any other on.
func Recover(err *error) {
	fault := recover()
	if refused, ok := fault.(error); ok && errors.Is(refused, ErrNoMemory) {
		*err = refused
	} else if fault != nil {
		panic(fault)
	}
}

// admit calls allocate if the heap can take size bytes. The allocation should be longer by padding bytes.
func admit(size int64, allocate func(padding int)) error {
	if size < 0 || size > math.MaxInt {
		return refusal(size)
	}
	if size < checkInterval {
		if unchecked.Add(size) < checkInterval {
			allocate(0)
			return nil
		}
		unchecked.Store(0)
	}

	if size >= leastProbed && exceedsMachine(size) {
		return refusal(size)
	}
	if room, limited := headroom(); limited {
		limitCollector(room)
		return admitWithinLimit(size, allocate)
	}
	if size >= leastProbed && !obtainable(int(size)) {
		return refusal(size)
	}
	allocate(0)
	return nil
}

func refusal(size int64) error {
	return fmt.Errorf("%w: the system refuses %d bytes", ErrNoMemory, size)
}
