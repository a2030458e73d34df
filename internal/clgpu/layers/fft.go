package layers

import (
	"context"
	"fmt"
	"math"
	"math/cmplx"
	"sync/atomic"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// An FFT copies its lines into dense complex numbers, takes a launch for each factor of the length, and copies the result out.
// An inverse is the conjugate of the transform of the conjugate.
//
// A length with a prime factor above 7 becomes a convolution with a chirp, which takes two transforms of at least twice the
// length (Bluestein, "A linear filtering approach to the computation of discrete Fourier transform", 1970).

// radices are those of fft_pass.cl, in the order in which they are tried.
var radices = []int{8, 4, 2, 3, 5, 7}

// factorise returns the radices whose product is n, if there are such.
func factorise(n int) (factors []int, ok bool) {
	for _, radix := range radices {
		for ; n%radix == 0; n /= radix {
			factors = append(factors, radix)
		}
	}
	return factors, n == 1
}

// passLength returns the length of the passes for a transform of length n.
func passLength(n int) int {
	if _, ok := factorise(n); ok {
		return n
	}
	for padded := 2*n - 1; ; padded++ {
		if _, ok := factorise(padded); ok {
			return padded
		}
	}
}

// fftTables hold complex numbers as float32 [count, 2].
type fftTables struct {
	length int
	roots  *tensor.Tensor // of unity, for the passes
	// For Bluestein's method, the chirp is exp(−πij² / length), and the filter is the transform of its conjugate.
	chirp, filter *tensor.Tensor
}

// complexTable returns [count, 2] with the numbers that a function gives.
func complexTable[T float32 | float64](typ tensor.Type, count int, at func(j int) complex128) *tensor.Tensor {
	t := ir.Zeros(typ, count, 2)
	parts := ir.Elements[T](t)
	for j := range count {
		v := at(j)
		parts[2*j], parts[2*j+1] = T(real(v)), T(imag(v))
	}
	return t
}

// newFFTTables computes in float64, so that each entry is rounded once.
func newFFTTables(n int) (*fftTables, error) {
	padded := passLength(n)
	t := &fftTables{length: n}
	t.roots = complexTable[float32](tensor.Float32, padded, func(j int) complex128 {
		return cmplx.Rect(1, -2*math.Pi*float64(j)/float64(padded))
	})
	if padded == n {
		return t, nil
	}

	chirp := func(j int) complex128 {
		return cmplx.Rect(1, -math.Pi*float64(int64(j)*int64(j)%int64(2*n))/float64(n))
	}
	t.chirp = complexTable[float32](tensor.Float32, n, chirp)
	taps := complexTable[float64](tensor.Float64, padded, func(j int) complex128 {
		if distance := min(j, padded-j); distance < n {
			return cmplx.Conj(chirp(distance))
		}
		return 0
	})
	spectrum, err := ref.Eval(context.Background(), ops.DFT{}, taps, nil, tensor.Of([]int64{0}))
	if err != nil {
		return nil, err
	}
	t.filter = ir.Zeros(tensor.Float32, padded, 2)
	ir.StoreFloats(t.filter, ir.Elements[float64](spectrum[0]))
	return t, nil
}

// An fftMove is the arguments of fft_move.cl. Its operands are [outer, positions, inner, parts].
type fftMove struct {
	length                                     int
	mirrors, conjugatesBefore, conjugatesAfter bool
	scale                                      float64
	factors                                    backend.Operand
}

func (m fftMove) emit(e *clruntime.Engine, b backend.Builder, y, x backend.Operand) {
	l := e.NewGridLaunch(kernels.Spec{Kernel: "fft_move"}, y.Shape[1], y.Shape[2], y.Shape[0])
	addStrides := func(o backend.Operand) { l.Vector(o.Strides[1], o.Strides[2], o.Strides[0], o.Shape[3]-1) }
	l.Ints(m.length, x.Shape[1], kernels.Flag(m.mirrors), kernels.Flag(m.conjugatesBefore), kernels.Flag(m.conjugatesAfter))
	l.Float(m.scale)
	l.Ints(kernels.Flag(isGiven(m.factors)))
	l.Operand(m.factors)
	addStrides(x)
	addFloats(l, x)
	addStrides(y)
	l.Operand(y)
	l.Prebuild = append(l.Prebuild, e.Program(kernels.Spec{Kernel: "fft_pass"})) // a length of 1 has no pass
	b.Emit("fft_move", l)
}

// fftLines are the two buffers between which the passes alternate. The first holds the lines.
type fftLines [2]backend.Operand

func newFFTLines(b backend.Builder, outer, length, inner int) (lines fftLines) {
	for i := range lines {
		dense := b.Temporary(tensor.Float32, ir.Shape{outer, inner, length, 2})
		lines[i] = dense.With(dense.Permute([]int{0, 2, 1, 3}))
	}
	return lines
}

func (f *fftLines) swap() { f[0], f[1] = f[1], f[0] }

func (f *fftLines) transform(e *clruntime.Engine, b backend.Builder, roots backend.Operand) {
	length, lines := f[0].Shape[1], f[0].Shape[0]*f[0].Shape[2]
	factors, _ := factorise(length)
	done := 1
	for _, radix := range factors {
		l := e.NewGridLaunch(kernels.Spec{Kernel: "fft_pass"}, length/radix, lines, 1)
		l.Ints(radix, done, length/radix/done)
		addOperands(l, roots, f[0], f[1])
		b.Emit("fft_pass", l)
		f.swap()
		done *= radix
	}
}

// asLines returns the input or the result of a transform as [outer, positions, inner, parts].
func asLines(o backend.Operand, axis int) backend.Operand {
	last := len(o.Shape) - 1
	outer, length, inner := strided.SplitAtAxis(o.Shape[:last], axis)
	return reshaped(o, outer, length, inner, o.Shape[last])
}

func lowerDFT(op ops.DFT) clruntime.Preparer {
	var latest atomic.Pointer[fftTables] // most nodes have one length, whatever their other sizes
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		axis, n, err := op.Signal(backend.Infos(in))
		if err != nil {
			return err
		}
		const complexBytes = 8
		if n > e.MaxAllocation()/complexBytes {
			return fmt.Errorf("%w: a transform of length %d", backend.ErrTooLarge, n)
		}

		tables := latest.Load()
		if tables == nil || tables.length != n {
			if tables, err = newFFTTables(n); err != nil {
				return err
			}
			latest.Store(tables)
		}
		e.ChooseStorage(out[0], false)
		emitFFT(e, b, op, tables, asLines(out[0], axis), asLines(in[0], axis))
		return nil
	})
}

func emitFFT(e *clruntime.Engine, b backend.Builder, op ops.DFT, tables *fftTables, y, x backend.Operand) {
	n, padded := tables.length, tables.roots.Len()/2
	first := fftMove{length: n, mirrors: op.Inverse && op.OneSided, conjugatesBefore: op.Inverse, scale: 1}
	last := fftMove{length: n, conjugatesAfter: op.Inverse, scale: 1}
	if op.Inverse {
		last.scale = 1 / float64(n)
	}
	if tables.chirp != nil {
		first.factors = b.Constant(tables.chirp)
		last.factors, last.conjugatesBefore = first.factors, true
	}

	lines, roots := newFFTLines(b, y.Shape[0], padded, y.Shape[2]), b.Constant(tables.roots)
	first.emit(e, b, lines[0], x)
	lines.transform(e, b, roots)
	if tables.chirp != nil {
		filtering := fftMove{length: padded, conjugatesAfter: true, scale: 1 / float64(padded), factors: b.Constant(tables.filter)}
		filtering.emit(e, b, lines[1], lines[0])
		lines.swap()
		lines.transform(e, b, roots)
	}
	last.emit(e, b, y, lines[0])
}
