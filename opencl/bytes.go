package opencl

import "unsafe"

// Number is any element type that host and device can share. Half-precision values travel as uint16.
type Number interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// Bytes returns the memory of values, without a copy.
func Bytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// View returns memory as a slice of as many whole values as it holds, without a copy. The memory should start at a
// multiple of the size of T, as a whole mapped buffer does.
func View[T Number](memory []byte) []T {
	count := len(memory) / int(unsafe.Sizeof(T(0)))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), count)
}
