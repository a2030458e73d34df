package main

// #include "exports.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"unsafe"

	"github.com/anylane/anylane/tensor"
)

func checkRank(name string, shape []int) error {
	if len(shape) > C.ANYLANE_MAX_RANK {
		return fmt.Errorf("%q has %d dimensions, and more than %d are %w", name, len(shape), C.ANYLANE_MAX_RANK,
			errors.ErrUnsupported)
	}
	return nil
}

// setShape relies on the header numbering the types as package tensor does.
func setShape(t *C.anylane_tensor, typ tensor.Type, shape []int) {
	t._type, t.rank = C.int32_t(typ), C.int32_t(len(shape))
	clear(t.shape[:])
	for i, d := range shape {
		t.shape[i] = C.int64_t(d)
	}
}

func typeOf(number C.int32_t) (tensor.Type, error) {
	if number < C.ANYLANE_FLOAT32 || number > C.ANYLANE_BFLOAT16 {
		return 0, badArgument("%d is not an element type", number)
	}
	return tensor.Type(number), nil
}

// borrowInput returns a tensor that shares the caller's memory.
func borrowInput(t *C.anylane_tensor) (*tensor.Tensor, error) {
	if t.rank < 0 || t.rank > C.ANYLANE_MAX_RANK {
		return nil, fmt.Errorf("the rank is %d, expected 0 to %d", t.rank, C.ANYLANE_MAX_RANK)
	}
	shape := make([]int, t.rank)
	for i, d := range t.shape[:t.rank] {
		if shape[i] = int(d); C.int64_t(shape[i]) != d {
			return nil, fmt.Errorf("a dimension of %d is too large to address", d)
		}
	}
	typ, typeErr := typeOf(t._type)
	size, sizeErr := tensor.Size(typ, shape...)
	data, dataErr := borrow("its data", (*byte)(t.data), min(t.size, C.size_t(size)))
	input := tensor.OfBytes(typ, data, shape...)
	return input, cmp.Or(typeErr, sizeErr, dataErr, input.Err())
}

// A result is a tensor to compute into. It starts in the caller's buffer, and leaves it if that does not suit.
type result struct {
	*tensor.Tensor
	name   string
	out    *C.anylane_tensor
	buffer []byte
}

func newResult(name string, out *C.anylane_tensor) (r result, err error) {
	r = result{name: name, out: out}
	if out.data != nil {
		r.buffer, err = borrow(name, (*byte)(out.data), out.size)
	}
	r.Tensor = tensor.OfBytes(tensor.Uint8, r.buffer, len(r.buffer))
	return r, err
}

// deliver hands the results over, or else none of them.
func deliver(results ...result) error {
	if err := describeResults(results); err != nil {
		return err
	}
	if err := allocateResults(results); err != nil {
		return err
	}

	for _, r := range results {
		start := unsafe.SliceData(r.buffer)
		if start == unsafe.SliceData(r.Bytes()) {
			continue // it was computed in place
		}
		copy(r.buffer, r.Bytes())
		if r.out.data == nil {
			r.out.data, r.out.size = unsafe.Pointer(start), C.size_t(len(r.buffer))
		}
	}
	return nil
}

// describeResults sets every type and shape, even if a buffer is too small, so that the caller can make larger ones.
func describeResults(results []result) (err error) {
	for _, r := range results {
		if err := checkRank(r.name, r.Shape()); err != nil {
			return err
		}
		setShape(r.out, r.Type(), r.Shape())

		tooSmall := r.out.data != nil && len(r.Bytes()) > len(r.buffer)
		if tooSmall && err == nil {
			err = failure{fmt.Errorf("%q is %v and needs %d bytes, but its buffer has %d",
				r.name, r.Tensor, len(r.Bytes()), len(r.buffer)), C.ANYLANE_TOO_SMALL}
		}
	}
	return err
}

// allocateResults gives C memory to each result for which the caller gave none. If that fails, it frees them all.
func allocateResults(results []result) error {
	err := recovered(func() error {
		for i, r := range results {
			if r.out.data == nil {
				results[i].buffer = allocate[byte](len(r.Bytes()))
			}
		}
		return nil
	})
	if err == nil {
		return nil
	}

	for _, r := range results {
		if r.out.data == nil {
			C.free(unsafe.Pointer(unsafe.SliceData(r.buffer)))
		}
	}
	return err
}
