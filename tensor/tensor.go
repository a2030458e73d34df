// Package tensor holds the typed, many-dimensional arrays that models take and return.
//
//	in := tensor.Of(pixels, 1, 3, 224, 224) // shares the slice
//	scores, err := tensor.Data[float32](out) // shares the tensor's memory
//
// A tensor is dense, in row-major order, and lives in ordinary Go memory. [Of] wraps a slice, [OfBytes] raw bytes, and
// [New] allocates zeros. With no dimensions a tensor is a scalar, and with a dimension of 0 it is empty.
//
// Making one never fails on the spot: a mistake such as data of the wrong length, or a size for which the system has no
// memory, is kept in the tensor. It comes back as an error from whatever uses the tensor, or from [Tensor.Err]. Many
// goroutines may read a tensor while none changes it.
package tensor

// tensor.go has the Tensor, type.go and bfloat16.go the element types, and size.go the check on a shape's size.

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/anylane/anylane/internal/pages"
)

// A Tensor is an array with an element type and a shape. The zero Tensor holds nothing until it is Reset.
type Tensor struct {
	typ   Type
	shape []int
	data  []byte
	err   error
}

// Of returns a tensor that shares its memory with data. With no dimensions it is a scalar.
func Of[T Element](data []T, shape ...int) *Tensor {
	typ := typeOf[T]()
	raw := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(data))), len(data)*(typ.Bits()/8))
	t := &Tensor{typ: typ, shape: slices.Clone(shape)}
	size, err := Size(typ, shape...)
	switch {
	case err != nil:
		t.err = err
	case size != len(raw):
		t.err = fmt.Errorf("shape %v needs %d elements, got %d", t.shape, size/(typ.Bits()/8), len(data))
	default:
		t.data = raw
	}
	return t
}

// OfBytes returns a tensor of the little-endian elements in data. It shares its memory with data, unless data is not
// aligned for the type and has to be copied.
func OfBytes(typ Type, data []byte, shape ...int) *Tensor {
	t := &Tensor{typ: typ, shape: slices.Clone(shape)}
	size, err := Size(typ, shape...)
	switch {
	case err != nil:
		t.err = err
	case size != len(data):
		t.err = fmt.Errorf("%v needs %d bytes, got %d", t, size, len(data))
	case typ == Bool && slices.ContainsFunc(data, func(b byte) bool { return b > 1 }):
		t.err = errors.New("the bytes of a bool tensor must be 0 or 1")
	case aligned(data, typ):
		t.data = slices.Clip(data)
	default:
		t.data, t.err = allocate(size)
		copy(t.data, data)
	}
	return t
}

// New returns a tensor of zeros. If the type or the shape is not valid, or the system refuses the memory, the tensor
// has no elements and [Tensor.Err] says why.
func New(typ Type, shape ...int) *Tensor {
	t := new(Tensor)
	t.Reset(typ, shape...)
	return t
}

// Reset gives t a new type and shape and leaves its elements unspecified. It allocates only when the memory that t
// already has is too small. It fails as [New] does, and does nothing to a nil tensor.
func (t *Tensor) Reset(typ Type, shape ...int) {
	if t == nil {
		return
	}
	t.typ = typ
	t.shape = append(t.shape[:0], shape...)

	var size int
	size, t.err = Size(typ, shape...)
	if t.err == nil && (size > cap(t.data) || !aligned(t.data, typ)) {
		t.data = nil // so that the collector can reuse it
		t.data, t.err = allocate(size)
		return
	}
	t.data = t.data[:size]
}

// Data returns the elements of t, not a copy of them. It fails when they are not of type T.
func Data[T Element](t *Tensor) ([]T, error) {
	if err := t.Err(); err != nil {
		return nil, err
	}
	if want := typeOf[T](); t.typ != want {
		return nil, fmt.Errorf("the tensor holds %v, not %v", t.typ, want)
	}
	if len(t.data) == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.data))), t.Len()), nil
}

// Err returns the reason why t could not be made, if any. A nil tensor has one.
func (t *Tensor) Err() error {
	switch {
	case t == nil:
		return errors.New("the tensor is nil")
	case t.err == nil && t.typ == 0:
		return errors.New("the tensor has no type; make it with tensor.Of or tensor.New")
	}
	return t.err
}

// Type returns the type of the elements.
func (t *Tensor) Type() Type {
	if t == nil {
		return 0
	}
	return t.typ
}

// Shape returns the dimensions, which the caller must not change. Reset overwrites them, as does a run into t.
func (t *Tensor) Shape() []int {
	if t == nil {
		return nil
	}
	return slices.Clip(t.shape)
}

// Len returns the number of elements.
func (t *Tensor) Len() int {
	return len(t.Bytes()) / max(1, t.Type().Bits()/8)
}

// Bytes returns the memory of the elements, not a copy of it. Its capacity is what Reset can reuse.
func (t *Tensor) Bytes() []byte {
	if t == nil {
		return nil
	}
	return t.data
}

// Clone returns a copy of t that shares no memory with it.
func (t *Tensor) Clone() *Tensor {
	if err := t.Err(); err != nil {
		return &Tensor{err: err}
	}
	c := New(t.typ, t.shape...)
	copy(c.data, t.data)
	return c
}

// String gives the type and shape, as in "float32[1 3 224 224]".
func (t *Tensor) String() string {
	return fmt.Sprintf("%v%v", t.Type(), t.Shape())
}

// allocate returns memory that is aligned for every element type.
func allocate(size int) ([]byte, error) {
	words, err := pages.Allocate[uint64]((size + 7) / 8)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*8)[:size], nil
}

func aligned(data []byte, typ Type) bool {
	alignment := min(uintptr(typ.Bits()/8), unsafe.Alignof(uint64(0))) // 4 for 64 bits on a 32-bit system
	return uintptr(unsafe.Pointer(unsafe.SliceData(data)))%alignment == 0
}
