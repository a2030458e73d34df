package ref

import (
	"context"
	"math"
	"math/bits"
	"math/cmplx"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// dft takes the factors of a window, or nil.
func dft(op ops.DFT, window []float64, c *call) {
	axis, length, _ := op.Signal(c.infos)
	x, out := ir.ToFloat64(c.in[0]), pages.Make[float64](c.out[0].Len())
	shape := c.out[0].Shape()
	outer, given, inner := splitAtAxis(c.infos[0].Shape[:len(shape)-1], axis)
	partsIn, partsOut := c.infos[0].Dim(-1), shape[len(shape)-1]

	signal, spectrum := pages.Make[complex128](length), pages.Make[complex128](length)
	transform := newTransform(c.ctx, length, pick(op.Inverse, 1.0, -1.0))

	// The inverse of a one-sided spectrum first restores the other half, which is its conjugate.
	mirrored := op.Inverse && op.OneSided
	for line := 0; line < outer*inner && c.ctx.Err() == nil; line++ {
		clear(signal)
		for j := range min(given, pick(mirrored, length/2+1, length)) {
			parts := x[((line/inner*given+j)*inner+line%inner)*partsIn:][:partsIn]
			signal[j] = complex(parts[0], pick(partsIn == 2, parts[partsIn-1], 0))
			if window != nil {
				signal[j] = complex(window[j]*real(signal[j]), window[j]*imag(signal[j]))
			}
			if mirrored && j > 0 {
				signal[length-j] = cmplx.Conj(signal[j])
			}
		}
		transform(spectrum, signal)
		for j, v := range spectrum[:shape[axis]] {
			scale := pick(op.Inverse, float64(length), 1)
			parts := out[((line/inner*shape[axis]+j)*inner+line%inner)*partsOut:][:partsOut]
			copy(parts, []float64{real(v) / scale, imag(v) / scale})
		}
	}
	store(c.out[0], out)
}

// largestRadix bounds the prime factors that fft is given. Each costs as many operations for each element.
const largestRadix = 61

// isSmooth reports whether n has no prime factor above largestRadix.
func isSmooth(n int) bool {
	for factor := 2; factor <= largestRadix; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n == 1
}

// dftElements returns what dft allocates for its line in progress, in units of elementBytes, given the elements that it makes.
func dftElements(op ops.DFT, in []ir.Info, made float64) float64 {
	if made == 0 {
		return 0
	}
	_, length, _ := op.Signal(in)
	// Three lists of complex128 have the length, and for Bluestein's method four more have up to four times that.
	return float64(length) * pick(isSmooth(length), 3.0, 19.0) * 16 / elementBytes
}

// newTransform returns the function that sets out[k] to the sum of signal[j]·exp(sign·2πi·jk/n).
func newTransform(ctx context.Context, n int, sign float64) func(out, signal []complex128) {
	if !isSmooth(n) {
		return newBluestein(ctx, n, sign)
	}
	roots := pages.Make[complex128](n) // of unity: the twiddle factors
	for i := range roots {
		roots[i] = cmplx.Rect(1, sign*2*math.Pi*float64(i)/float64(n))
	}
	return func(out, signal []complex128) { fft(ctx, out, signal, roots) }
}

// newBluestein is newTransform by Bluestein's (1970) method. Since 2jk = j² + k² − (k − j)², a transform is a convolution with
// a chirp, which transforms of a power of two can compute.
func newBluestein(ctx context.Context, n int, sign float64) func(out, signal []complex128) {
	size := 1 << bits.Len(uint(2*n-2))
	transform := newTransform(ctx, size, -1)
	chirp, padded := pages.Make[complex128](n), pages.Make[complex128](size)
	for j := range chirp {
		square := int64(j) * int64(j) % (2 * int64(n))
		chirp[j] = cmplx.Rect(1, sign*math.Pi*float64(square)/float64(n))
		padded[j], padded[(size-j)%size] = cmplx.Conj(chirp[j]), cmplx.Conj(chirp[j])
	}
	response, spectrum := pages.Make[complex128](size), pages.Make[complex128](size)
	transform(response, padded)

	return func(out, signal []complex128) {
		clear(padded)
		for j, v := range signal {
			padded[j] = v * chirp[j]
		}
		transform(spectrum, padded)
		for k := range spectrum {
			spectrum[k] *= response[k] / complex(float64(size), 0)
		}
		transform(padded, spectrum) // which is the inverse, backwards
		for k := range out {
			out[k] = padded[(size-k)%size] * chirp[k]
		}
	}
}

// fft is Cooley and Tukey's (1965) mixed-radix FFT. It reads every len(roots)/len(out)-th element of signal.
func fft(ctx context.Context, out, signal, roots []complex128) {
	if len(out) == 1 {
		out[0] = signal[0]
		return
	}
	stride, radix := len(roots)/len(out), ops.SmallestFactor(len(out))
	rest := len(out) / radix
	if rest > 1<<10 && ctx.Err() != nil {
		return
	}
	for r := range radix {
		fft(ctx, out[r*rest:][:rest], signal[r*stride:], roots)
	}

	parts := make([]complex128, 0, 8)
	for k := range rest {
		parts = parts[:0]
		for r := range radix {
			parts = append(parts, out[r*rest+k])
		}
		for at := k; at < len(out); at += rest {
			sum, root := complex128(0), 0
			for _, v := range parts {
				sum += v * roots[root]
				root = (root + at*stride) % len(roots)
			}
			out[at] = sum
		}
	}
}
