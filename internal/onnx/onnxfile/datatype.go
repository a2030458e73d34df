package onnxfile

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// A DataType is a value of ONNX's TensorProto.DataType.
type DataType int64

// String is the type of text, which no tensor holds.
const String DataType = 8

// dataTypes is indexed by DataType.
var dataTypes = [...]struct {
	name       string
	bits       int
	tensorType tensor.Type // zero for a type that tensors cannot hold
}{
	{"undefined", 0, 0}, {"float32", 32, tensor.Float32}, {"uint8", 8, tensor.Uint8}, {"int8", 8, tensor.Int8},
	{"uint16", 16, tensor.Uint16}, {"int16", 16, tensor.Int16}, {"int32", 32, tensor.Int32},
	{"int64", 64, tensor.Int64}, {"string", 0, 0}, {"bool", 8, tensor.Bool}, {"float16", 16, tensor.Float16},
	{"float64", 64, tensor.Float64}, {"uint32", 32, tensor.Uint32}, {"uint64", 64, tensor.Uint64},
	{"complex64", 64, 0}, {"complex128", 128, 0}, {"bfloat16", 16, tensor.BFloat16}, {"float8e4m3fn", 8, 0},
	{"float8e4m3fnuz", 8, 0}, {"float8e5m2", 8, 0}, {"float8e5m2fnuz", 8, 0}, {"uint4", 4, 0}, {"int4", 4, 0},
	{"float4e2m1", 4, 0}, {"float8e8m0", 8, 0}, {"uint2", 2, 0}, {"int2", 2, 0}, {"float6e2m3", 6, 0},
	{"float6e3m2", 6, 0},
}

// The narrow types, which no tensor holds, but which a model may use inside.
const (
	Float8E4M3FN DataType = iota + 17
	Float8E4M3FNUZ
	Float8E5M2
	Float8E5M2FNUZ
	Uint4
	Int4
	Float4E2M1
	Float8E8M0
	Uint2
	Int2
	Float6E2M3
	Float6E3M2
)

// IsNarrow reports whether e is one of the narrow types.
func (e DataType) IsNarrow() bool { return e >= Float8E4M3FN && e <= Float6E3M2 }

// ByteType returns the type that holds the elements of a narrow type, one to a byte.
func (e DataType) ByteType() tensor.Type {
	if e == Int4 || e == Int2 {
		return tensor.Int8
	}
	return tensor.Uint8
}

func (e DataType) String() string {
	if !e.isKnown() {
		return fmt.Sprintf("element type %d", e)
	}
	return dataTypes[e].name
}

func (e DataType) isKnown() bool { return e >= 0 && e < DataType(len(dataTypes)) }

// Bits returns the size of an element in a file, or 0 if that is not fixed or known.
func (e DataType) Bits() int {
	if !e.isKnown() {
		return 0
	}
	return dataTypes[e].bits
}

// TensorType returns the type of the tensors that hold such elements, or an Unsupported error.
func (e DataType) TensorType() (tensor.Type, error) {
	switch {
	case !e.isKnown():
		return 0, Unsupported(fmt.Sprintf("%v is not supported", e))
	case dataTypes[e].tensorType == 0:
		return 0, Unsupported(fmt.Sprintf("%v tensors are not supported", e))
	}
	return dataTypes[e].tensorType, nil
}

// An Unsupported error says that a type or a node is valid, but cannot run.
type Unsupported string

func (r Unsupported) Error() string { return string(r) }

func (Unsupported) Is(target error) bool { return target == errors.ErrUnsupported }
