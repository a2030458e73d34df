package ir

import (
	"math"
	"runtime"
	"slices"
	"unsafe"

	"github.com/x448/float16"

	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// Code that serves every element type widens its inputs to float64 or int64, computes, and narrows its results.

// ToFloat64 returns a copy of the elements of t as float64.
func ToFloat64(t *tensor.Tensor) []float64 { return widen[float64](t) }

// ToInt64 returns a copy of the elements of t as int64. A uint64 keeps its bits, and a bool is 0 or 1.
func ToInt64(t *tensor.Tensor) []int64 { return widen[int64](t) }

// Elements returns the elements of a tensor that is known to hold T, not a copy of them.
func Elements[T tensor.Element](t *tensor.Tensor) []T {
	data, _ := tensor.Data[T](t)
	return data
}

// HasDenormal reports whether t, which may be nil, is float32 with a denormal number in it.
func HasDenormal(t *tensor.Tensor) bool {
	const leastNormal = 0x1p-126
	isDenormal := func(v float32) bool { return v != 0 && -leastNormal < v && v < leastNormal }
	return t != nil && slices.ContainsFunc(Elements[float32](t), isDenormal)
}

// Borrow is tensor.OfBytes, but leaves float32, float16 and bfloat16 where they are on processors that need no alignment.
// Most weights in a file have none.
func Borrow(typ tensor.Type, data []byte, shape ...int) *tensor.Tensor {
	if len(data) > 0 && (runtime.GOARCH == "amd64" || runtime.GOARCH == "arm64") {
		start := unsafe.Pointer(&data[0])
		switch {
		case typ == tensor.Float32 && len(data)%4 == 0:
			return tensor.Of(unsafe.Slice((*float32)(start), len(data)/4), shape...)
		case typ == tensor.Float16 && len(data)%2 == 0:
			return tensor.Of(unsafe.Slice((*float16.Float16)(start), len(data)/2), shape...)
		case typ == tensor.BFloat16 && len(data)%2 == 0:
			return tensor.Of(unsafe.Slice((*tensor.BF16)(start), len(data)/2), shape...)
		}
	}
	return Allocated(tensor.OfBytes(typ, data, shape...))
}

// StoreFloats narrows values into t. For an integer type it drops the fraction and wraps round, with NaN as 0.
func StoreFloats(t *tensor.Tensor, values []float64) {
	if !IsInteger(t.Type()) {
		narrow(t, values)
		return
	}
	whole := pages.Make[int64](len(values))
	for i, v := range values {
		whole[i] = Truncate(v, t.Type() == tensor.Uint64)
	}
	narrow(t, whole)
}

// StoreIntegers narrows values into t, wrapping round.
func StoreIntegers(t *tensor.Tensor, values []int64) { narrow(t, values) }

// Truncate drops the fraction. It gives one answer on every processor, where Go's conversion out of range does not.
func Truncate(v float64, unsigned bool) int64 {
	switch {
	case math.IsNaN(v):
		return 0
	case unsigned && v >= 1<<64:
		return -1
	case unsigned && v >= 1<<63:
		return int64(uint64(v))
	case v >= 1<<63:
		return math.MaxInt64
	case v < -(1 << 63):
		return math.MinInt64
	}
	return int64(v)
}

type number interface {
	float32 | float64 | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

func convert[To, From number](to []To, from []From) {
	for i, v := range from {
		to[i] = To(v)
	}
}

func widen[T float64 | int64](t *tensor.Tensor) []T {
	out := pages.Make[T](t.Len())
	switch t.Type() {
	case tensor.Float32:
		convert(out, Elements[float32](t))
	case tensor.Float64:
		convert(out, Elements[float64](t))
	case tensor.Float16:
		for i, v := range Elements[float16.Float16](t) {
			out[i] = T(v.Float32())
		}
	case tensor.BFloat16:
		for i, v := range Elements[tensor.BF16](t) {
			out[i] = T(v.Float32())
		}
	case tensor.Int8:
		convert(out, Elements[int8](t))
	case tensor.Int16:
		convert(out, Elements[int16](t))
	case tensor.Int32:
		convert(out, Elements[int32](t))
	case tensor.Int64:
		convert(out, Elements[int64](t))
	case tensor.Uint8, tensor.Bool:
		convert(out, t.Bytes())
	case tensor.Uint16:
		convert(out, Elements[uint16](t))
	case tensor.Uint32:
		convert(out, Elements[uint32](t))
	case tensor.Uint64:
		convert(out, Elements[uint64](t))
	}
	return out
}

func narrow[T float64 | int64](t *tensor.Tensor, values []T) {
	switch t.Type() {
	case tensor.Float32:
		convert(Elements[float32](t), values)
	case tensor.Float64:
		convert(Elements[float64](t), values)
	case tensor.Float16:
		out := Elements[float16.Float16](t)
		for i, v := range values {
			out[i] = float16.Fromfloat32(float32(v))
		}
	case tensor.BFloat16:
		out := Elements[tensor.BF16](t)
		for i, v := range values {
			out[i] = tensor.ToBF16(float32(v))
		}
	case tensor.Int8:
		convert(Elements[int8](t), values)
	case tensor.Int16:
		convert(Elements[int16](t), values)
	case tensor.Int32:
		convert(Elements[int32](t), values)
	case tensor.Int64:
		convert(Elements[int64](t), values)
	case tensor.Uint8:
		convert(t.Bytes(), values)
	case tensor.Uint16:
		convert(Elements[uint16](t), values)
	case tensor.Uint32:
		convert(Elements[uint32](t), values)
	case tensor.Uint64:
		convert(Elements[uint64](t), values)
	case tensor.Bool:
		out := Elements[bool](t)
		for i, v := range values {
			out[i] = v != 0
		}
	}
}
