package tensor

import (
	"fmt"

	"github.com/x448/float16"
)

// Type is the type of a tensor's elements.
type Type uint8

// The element types. The zero Type is not valid.
const (
	Float32 Type = iota + 1
	Float64
	Float16
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Bool
	BFloat16
)

// Element is the set of Go types that a tensor can hold. A Float16 tensor holds float16.Float16, and a BFloat16 one [BF16].
type Element interface {
	float32 | float64 | float16.Float16 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | bool | BF16
}

var types = [...]struct {
	name string
	bits int
}{
	Float32: {"float32", 32}, Float64: {"float64", 64}, Float16: {"float16", 16},
	Int8: {"int8", 8}, Int16: {"int16", 16}, Int32: {"int32", 32}, Int64: {"int64", 64},
	Uint8: {"uint8", 8}, Uint16: {"uint16", 16}, Uint32: {"uint32", 32}, Uint64: {"uint64", 64},
	Bool: {"bool", 8}, BFloat16: {"bfloat16", 16},
}

// Bits returns the storage that one element takes, or 0 for a type that is not valid.
func (t Type) Bits() int {
	if int(t) >= len(types) {
		return 0
	}
	return types[t].bits
}

// String returns the name of the type, such as "float32".
func (t Type) String() string {
	if t.Bits() == 0 {
		return fmt.Sprintf("Type(%d)", uint8(t))
	}
	return types[t].name
}

// typeOf returns the Type of tensors that hold T.
func typeOf[T Element]() Type {
	switch any((*T)(nil)).(type) {
	case *float32:
		return Float32
	case *float64:
		return Float64
	case *float16.Float16:
		return Float16
	case *BF16:
		return BFloat16
	case *int8:
		return Int8
	case *int16:
		return Int16
	case *int32:
		return Int32
	case *int64:
		return Int64
	case *uint8:
		return Uint8
	case *uint16:
		return Uint16
	case *uint32:
		return Uint32
	case *uint64:
		return Uint64
	}
	return Bool
}
