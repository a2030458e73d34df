package ref

import (
	"context"
	"math"
	"math/cmplx"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

func dft(op ops.DFT, c *call) {
	axis, length, _ := op.Signal(c.infos)
	x, out := ir.ToFloat64(c.in[0]), pages.Make[float64](c.out[0].Len())
	shape := c.out[0].Shape()
	outer, given, inner := splitAtAxis(c.infos[0].Shape[:len(shape)-1], axis)
	partsIn, partsOut := c.infos[0].Dim(-1), shape[len(shape)-1]

	signal, spectrum := pages.Make[complex128](length), pages.Make[complex128](length)
	roots := pages.Make[complex128](length) // of unity: the twiddle factors
	for i := range roots {
		roots[i] = cmplx.Rect(1, pick(op.Inverse, 2.0, -2.0)*math.Pi*float64(i)/float64(length))
	}

	// The inverse of a one-sided spectrum first restores the other half, which is its conjugate.
	mirrored := op.Inverse && op.OneSided
	for line := 0; line < outer*inner && c.ctx.Err() == nil; line++ {
		clear(signal)
		for j := range min(given, pick(mirrored, length/2+1, length)) {
			parts := x[((line/inner*given+j)*inner+line%inner)*partsIn:][:partsIn]
			signal[j] = complex(parts[0], pick(partsIn == 2, parts[partsIn-1], 0))
			if mirrored && j > 0 {
				signal[length-j] = cmplx.Conj(signal[j])
			}
		}
		fft(c.ctx, spectrum, signal, roots)
		for j, v := range spectrum[:shape[axis]] {
			scale := pick(op.Inverse, float64(length), 1)
			parts := out[((line/inner*shape[axis]+j)*inner+line%inner)*partsOut:][:partsOut]
			copy(parts, []float64{real(v) / scale, imag(v) / scale})
		}
	}
	store(c.out[0], out)
}

// fft is Cooley and Tukey's (1965) mixed-radix FFT. It reads every len(roots)/len(out)-th element of signal.
func fft(ctx context.Context, out, signal, roots []complex128) {
	if len(out) == 1 {
		out[0] = signal[0]
		return
	}
	stride, radix := len(roots)/len(out), ops.SmallestFactor(len(out))
	rest := len(out) / radix
	for r := range radix {
		fft(ctx, out[r*rest:][:rest], signal[r*stride:], roots)
	}

	var small [8]complex128
	for k := range rest {
		parts := small[:0]
		for r := range radix {
			parts = append(parts, out[r*rest+k])
		}
		for at := k; at < len(out) && (radix <= len(small) || ctx.Err() == nil); at += rest {
			sum, root := complex128(0), 0
			for _, v := range parts {
				sum += v * roots[root]
				root = (root + at*stride) % len(roots)
			}
			out[at] = sum
		}
	}
}
