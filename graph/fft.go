package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// FFT returns the discrete Fourier transform of the complex x [..., 2] along an axis other than the last, which holds
// the real and the imaginary part. Any length will do; one with small factors is fastest. For two dimensions, apply it
// twice.
func (g *Graph) FFT(x Value, axis int) Value { return g.dft(ops.DFT{}, x, g.wrap(nil), axis) }

// InverseFFT undoes FFT, and so divides by the length.
func (g *Graph) InverseFFT(x Value, axis int) Value {
	return g.dft(ops.DFT{Inverse: true}, x, g.wrap(nil), axis)
}

// RealFFT transforms the real x [..., n] along its last axis, and returns the half of the spectrum that determines the
// rest: [..., n/2 + 1, 2].
func (g *Graph) RealFFT(x Value) Value {
	return g.apply(ops.DFT{OneSided: true}, g.Unsqueeze(x, -1), g.wrap(nil), g.ints(-2))
}

// InverseRealFFT undoes RealFFT, for a signal of the given length.
func (g *Graph) InverseRealFFT(x Value, length int) Value {
	return g.Squeeze(g.dft(ops.DFT{Inverse: true, OneSided: true}, x, g.ints(length), -2), -1)
}

func (g *Graph) dft(op ops.DFT, x, length Value, axis int) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		lower.Require(b, lower.Dim(b, in[0], -1), ir.Matches, ir.Ints(2),
			"the input has shape %v, expected a last dimension of 2 for complex numbers", lower.Shape(b, in[0]))
		return b.Add(op, in...)
	}, x, length, g.ints(axis))
}
