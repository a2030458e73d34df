// Package kernel has the operands that the CPU's micro-kernels share. The kernels are in its sub-packages:
//
//	isa        the processor's features, and its treatment of denormal numbers
//	matrix     GEMM micro-kernels for each number format, and requantisation
//	vector     float32 functions, reductions, pooling, depthwise convolution and Winograd's transforms
//	pointwise  the other element-wise functions, in every type, and casts
//	pixel      8-bit image functions
//	asmgen     the generator that writes their assembly
//
// Every kernel has a Go fallback. It takes a struct of slices and counts, checks them before any assembly sees them, and
// touches no memory outside those slices. The structs escape to the heap, so a caller that must not allocate keeps one
// and fills it again.
package kernel

//go:generate go run ./asmgen

import (
	"math"
	"unsafe"
)

// A Matrix is rows of float32 that start Pitch elements apart. A Pitch of 0 repeats one row.
type Matrix struct {
	Data  []float32
	Pitch int
}

// From returns the part of m that starts at a row and a column. An empty Matrix stays empty.
func (m Matrix) From(row, column int) Matrix {
	if m.Data != nil {
		m.Data = m.Data[row*m.Pitch+column:]
	}
	return m
}

// Row returns the first n elements of a row.
func (m Matrix) Row(row, n int) []float32 { return m.Data[row*m.Pitch : row*m.Pitch+n : len(m.Data)] }

// Bytes returns the same memory without its type.
func (m Matrix) Bytes() Bytes { return Bytes{As[byte](m.Data), 4 * m.Pitch} }

// Address returns where m starts. It panics unless m holds the rows and columns, of which there must be some.
func (m Matrix) Address(rows, columns int) uintptr {
	if m.Pitch < 0 || rows < 1 || columns < 1 || (rows-1)*m.Pitch+columns > len(m.Data) {
		panic("kernel: a matrix is smaller than its use")
	}
	return Address(m.Data)
}

// Bytes is a matrix of any element type, whose rows start Pitch bytes apart.
type Bytes struct {
	Data  []byte
	Pitch int
}

// From returns the part of b that starts at a row.
func (b Bytes) From(row int) Bytes { return Bytes{b.Data[row*b.Pitch:], b.Pitch} }

// Floats returns the same memory as float32.
func (b Bytes) Floats() Matrix { return Matrix{As[float32](b.Data), b.Pitch / 4} }

// Address returns where b starts. It panics unless b holds so many rows of a length in bytes.
func (b Bytes) Address(rows, length int) uintptr {
	if b.Pitch < 0 || rows < 1 || length < 1 || (rows-1)*b.Pitch+length > len(b.Data) {
		panic("kernel: a matrix is smaller than its use")
	}
	return Address(b.Data)
}

// Address is for the arguments of assembly. That moves its pointers past the ends of slices, where the garbage collector
// must not see them. The struct beside the arguments keeps the slices alive and on the heap.
func Address[T any](s []T) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(s))) }

// End returns the address after the last element of s.
func End[T any](s []T) uintptr { return Address(s) + uintptr(len(s))*unsafe.Sizeof(*new(T)) }

// As reinterprets memory, which must be aligned for the new type. It returns nil if that holds no element.
func As[To, From any](s []From) []To {
	n := len(s) * int(unsafe.Sizeof(*new(From))) / int(unsafe.Sizeof(*new(To)))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), n)
}

// A Clamp is the activation that a kernel applies in registers, such as ReLU or ReLU6. A NaN passes through it.
type Clamp struct {
	Enabled   bool
	Low, High float32
}

// Apply is the clamp in Go.
func (c Clamp) Apply(v float32) float32 {
	if !c.Enabled {
		return v
	}
	return min(max(v, c.Low), c.High)
}

// Flags returns 1 for each bound that assembly has to apply. A ReLU has no upper bound, and on some cores a comparison
// takes the place of a multiply-add.
func (c Clamp) Flags() (hasLow, hasHigh int) {
	switch {
	case !c.Enabled:
		return 0, 0
	case c.High > math.MaxFloat32:
		return 1, 0
	}
	return 1, 1
}

// A TileRun is Count tiles of one Height, which one call of a kernel computes.
type TileRun struct{ Count, Height int }

// CoverRows divides rows among tiles no higher than most. The result is a part of runs.
//
// A tile of less than half that height has too few accumulators to hide the latency of a multiply-add. Such a remainder
// therefore shares the rows of the last whole tile.
func CoverRows(rows, most int, runs *[3]TileRun) []TileRun {
	whole, rest := rows/most, rows%most
	shares := whole > 0 && rest > 0 && rest < most/2
	if shares {
		whole, rest = whole-1, rest+most
	}

	cover := runs[:0]
	if whole > 0 {
		cover = append(cover, TileRun{whole, most})
	}
	if shares {
		cover = append(cover, TileRun{1, rest / 2})
		rest -= rest / 2
	}
	if rest > 0 {
		cover = append(cover, TileRun{1, rest})
	}
	return cover
}

// IsFinite reports whether v is neither infinite nor NaN.
func IsFinite(v float32) bool { return math.Abs(float64(v)) <= math.MaxFloat32 }

// SignBits returns the bits that turn four int8 into uint8 or back, or 0 for bytes that are unsigned already.
func SignBits(signed bool) uint32 {
	if signed {
		return 0x80808080
	}
	return 0
}
