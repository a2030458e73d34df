// Package guarded gives the tests of kernels random operands that end at a page which faults when it is touched. The memory
// of an operand is reused after 16 more have been made.
package guarded

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Make returns n elements with any contents.
func Make[T any](n int) []T {
	size := int(unsafe.Sizeof(*new(T)))
	memory := beforeGuard(max(n, 1) * size)
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n)
}

// Bits returns n elements whose bits are random.
func Bits[T byte | int32 | uint32](r *rand.Rand, n int) []T {
	values := Make[T](n)
	for i := range values {
		values[i] = T(r.Uint32())
	}
	return values
}

// Normal returns n numbers from the normal distribution.
func Normal(r *rand.Rand, n int) []float32 {
	values := Make[float32](n)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

// Matrix is Normal for a matrix, which may have gaps between its rows.
func Matrix(r *rand.Rand, rows, columns int) kernel.Matrix {
	pitch := columns + r.IntN(3)
	return kernel.Matrix{Data: Normal(r, (rows-1)*pitch+columns), Pitch: pitch}
}

// Bytes is Bits for rows of a length, which may have gaps of a few units between them.
func Bytes(r *rand.Rand, rows, length, unit int) kernel.Bytes {
	pitch := length + unit*r.IntN(3)
	return kernel.Bytes{Data: Bits[byte](r, (rows-1)*pitch+length), Pitch: pitch}
}

// Check runs a kernel, and compares its output with what is wanted. The gaps between the rows must stay as they were.
func Check(t *testing.T, what string, out kernel.Matrix, rows, columns int, want func(i, j int) float64, run func()) {
	t.Helper()
	expected := make([]float64, len(out.Data))
	for at, v := range out.Data {
		expected[at] = float64(v)
		if at%out.Pitch < columns && at/out.Pitch < rows {
			expected[at] = want(at/out.Pitch, at%out.Pitch)
		}
	}

	run()
	for at, v := range out.Data {
		got, want := float64(v), expected[at]
		if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 2e-5*max(1, math.Abs(want)) {
			t.Fatalf("%s: row %d, column %d is %v, want %v", what, at/out.Pitch, at%out.Pitch, got, want)
		}
	}
}

// Epilogue returns a residual, which may be empty, and a clamp, which may be off. The function applies both to a sum.
func Epilogue(r *rand.Rand, rows, columns int) (kernel.Matrix, kernel.Clamp, func(sum float64, i, j int) float64) {
	var residual kernel.Matrix
	clamp := kernel.Clamp{Enabled: r.IntN(2) == 0, Low: -1, High: 2}
	if r.IntN(2) == 0 {
		residual = Matrix(r, rows, columns)
	}
	return residual, clamp, func(sum float64, i, j int) float64 {
		if residual.Data != nil {
			sum += float64(residual.Data[i*residual.Pitch+j])
		}
		if clamp.Enabled {
			return min(max(sum, -1), 2)
		}
		return sum
	}
}

// MustPanic checks that a kernel refuses operands that are too short.
func MustPanic(t *testing.T, what string, run func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Errorf("%s accepted a short slice", what)
		}
	}()
	run()
}
