package matrix

import (
	"unsafe"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// In the uniform formats, from Float64 on, A, B and C have one type. Their kernels start each sum from zero, and not from the
// bias. They add the residual, but do not clamp. Integers wrap round, and so may be signed or unsigned.

type uniformElement interface {
	uint32 | uint64 | float32 | float64
}

// IsVectorised reports whether a kernel is in assembly.
func (k *Kernel) IsVectorised() bool { return k.fallback == nil }

// eachUniformTile has add sum the terms of each tap, for one row and one panel at a time.
func eachUniformTile[T uniformElement](c *Call, add func(sums [fallbackNR]T, a, b []T) [fallbackNR]T) {
	a, b, size := kernel.As[T](c.A), kernel.As[T](c.B.Data), int(unsafe.Sizeof(T(0)))
	for column := 0; column < c.Columns; column += fallbackNR {
		for row, start := range c.Starts {
			var sums [fallbackNR]T
			weights := b[column*c.B.Depth+fallbackNR*c.Skip:]
			for t, tap := range c.Taps {
				sums = add(sums, a[(start+tap)/size:][:c.Depth], weights[fallbackNR*t*c.Depth:])
			}

			out := kernel.As[T](c.C.Data[row*c.C.Pitch:])[column:]
			for j, sum := range sums[:min(fallbackNR, c.Columns-column)] {
				if c.Residual.Data != nil {
					sum += kernel.As[T](c.Residual.Data[row*c.Residual.Pitch:])[column+j]
				}
				out[j] = sum
			}
		}
	}
}

func multiplyUniform[T uniformElement](c *Call) {
	eachUniformTile(c, func(sums [fallbackNR]T, a, b []T) [fallbackNR]T {
		p, q, r, s := sums[0], sums[1], sums[2], sums[3]
		for k, x := range a {
			w := (*[fallbackNR]T)(b[fallbackNR*k : fallbackNR*k+fallbackNR])
			p, q, r, s = p+x*w[0], q+x*w[1], r+x*w[2], s+x*w[3]
		}
		return [fallbackNR]T{p, q, r, s}
	})
}

func sumSquaredDifferences[T float32 | float64](c *Call) {
	eachUniformTile(c, func(sums [fallbackNR]T, a, b []T) [fallbackNR]T {
		p, q, r, s := sums[0], sums[1], sums[2], sums[3]
		for k, x := range a {
			w := (*[fallbackNR]T)(b[fallbackNR*k : fallbackNR*k+fallbackNR])
			p += (x - w[0]) * (x - w[0])
			q += (x - w[1]) * (x - w[1])
			r += (x - w[2]) * (x - w[2])
			s += (x - w[3]) * (x - w[3])
		}
		return [fallbackNR]T{p, q, r, s}
	})
}
