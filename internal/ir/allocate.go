package ir

import (
	"errors"

	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// NodeBytes is about what a stage of loading or planning allocates for one node, in objects too small to check one by one.
const NodeBytes = 1 << 10

// Zeros is tensor.New for code that goes on to use the elements. See Allocated.
func Zeros(typ tensor.Type, shape ...int) *tensor.Tensor { return Allocated(tensor.New(typ, shape...)) }

// Allocated returns t, or panics as pages.Make does if the system refused its memory. Such a tensor has no elements, so
// that copying to it or from it would silently do nothing.
func Allocated(t *tensor.Tensor) *tensor.Tensor {
	if t.Len() == 0 && errors.Is(t.Err(), pages.ErrNoMemory) {
		panic(t.Err())
	}
	return t
}
