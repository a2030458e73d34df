package tensor

import (
	"fmt"
	"math"
	"slices"
)

// maxBytes is within what the Go runtime can be asked for without a panic. Where an int has 32 bits it is 1 GiB, so
// that a dimension with its padding, or the sum of two, cannot overflow.
const maxBytes = min(math.MaxInt/2, 1<<46)

// Size returns the bytes that a tensor of this type and shape takes. It fails for a type that is not valid, a negative
// dimension, and a size too large to address, even when another dimension is zero.
func Size(t Type, shape ...int) (int, error) {
	size := t.Bits() / 8
	if size == 0 {
		return 0, fmt.Errorf("%v is not an element type", t)
	}

	// The clones in the errors keep the caller's shape off the heap.
	empty := false
	for _, n := range shape {
		switch {
		case n < 0:
			return 0, fmt.Errorf("shape %v has a negative dimension", slices.Clone(shape))
		case n == 0:
			empty = true
		case size > int(maxBytes)/n:
			return 0, fmt.Errorf("a %v tensor of shape %v is too large to address", t, slices.Clone(shape))
		default:
			size *= n
		}
	}
	if empty {
		return 0, nil
	}
	return size, nil
}
