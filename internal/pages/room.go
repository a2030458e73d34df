package pages

import (
	"errors"
	"fmt"
)

// ErrNoMemory is what Require panics with.
var ErrNoMemory = errors.New("out of memory")

// leastChecked spares ordinary allocations two system calls. A system that refuses less is about to end the process.
const leastChecked = 256 << 20

// Require comes before an allocation whose size a model or an input decides. If the system would refuse that many
// bytes it panics, which can be recovered from; the allocation itself would end the process.
func Require(size int64) {
	if size < 0 || size >= leastChecked && (int64(int(size)) != size || !obtainable(int(size))) {
		panic(fmt.Errorf("%w: the system refuses %d bytes", ErrNoMemory, size))
	}
}
