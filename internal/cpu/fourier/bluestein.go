package fourier

import (
	"math/cmplx"

	"github.com/anylane/anylane/internal/pages"
)

// Since 2jk = j² + k² − (k − j)², a transform of any length n is a product by the chirp exp(∓πi·j²/n), a convolution with its
// conjugate, and another product by it (Bluestein, "A linear filtering approach to the computation of discrete Fourier
// transform", 1970). Mixed-radix transforms of a padded size do the convolution. That size need only hold the elements that are
// given and those that are wanted, so that half of a spectrum costs less than the whole.

// chirp returns the function that gives its elements.
func (p *planner[T]) chirp() func(j int) complex128 {
	period := 2 * p.sizes().length
	roots := newRoots(period, p.inverse)
	return func(j int) complex128 { return roots.at(int(int64(j) * int64(j) % int64(period))) }
}

// response returns the function that gives the spectrum of what the signal is convolved with, over the size.
func (p *planner[T]) response(size int) func(k int) complex128 {
	x := &panel[T]{data: pages.Make[T](2 * size), spare: pages.Make[T](2 * size)}
	x.Lanes = 1
	sizes, chirp := p.sizes(), p.chirp()
	for j := 1 - sizes.given; j < sizes.wanted; j++ {
		at, v := 2*((j+size)%size), cmplx.Conj(chirp(j))
		x.data[at], x.data[at+1] = T(real(v)), T(imag(v))
	}
	mixedRadix[T](size, false)(x)

	return func(k int) complex128 {
		return complex(float64(x.data[2*k])/float64(size), float64(x.data[2*k+1])/float64(size))
	}
}

// bluestein returns the operation that transforms a panel by way of a padded size.
func (p *planner[T]) bluestein(size int) operation[T] {
	sizes := p.sizes()
	chirp, response := p.table(max(sizes.given, sizes.wanted), p.chirp()), p.table(size, p.response(size))
	forward, inverse := mixedRadix[T](size, false), mixedRadix[T](size, true)
	return func(x *panel[T]) {
		x.Multiply(x.data, x.memory(chirp)[:2*sizes.given])
		clear(x.elements(sizes.given, size))
		forward(x)
		x.Multiply(x.data, x.memory(response))
		inverse(x)
		x.Multiply(x.data, x.memory(chirp)[:2*sizes.wanted])
	}
}

// emitLongBluestein is emitFourStep by way of a padded size. The rows of the matrix finish the first transform and start the
// inverse in one sweep.
func (p *planner[T]) emitLongBluestein(to, from lines, m method) {
	f := p.newFourStep(m, lines{})
	in, out := from.columns(f.columns), to.columns(f.columns)

	value := p.chirp()
	timesChirp := p.timesLanes(f.columns, max(in.count, out.count), func(column, row int) complex128 {
		return value(row*f.columns + column)
	})
	spectrum := p.response(m.size)
	timesResponse := p.timesLanes(f.rows, f.columns, func(row, k int) complex128 { return spectrum(row + f.rows*k) })

	p.emit("fft columns", f.downColumns(f.byColumns, in, timesChirp, mixedRadix[T](f.rows, false)))

	convolve := f.alongRows(f.byRows, p.twiddling(f, false), mixedRadix[T](f.columns, false), timesResponse,
		mixedRadix[T](f.columns, true), p.twiddling(f, true))
	convolve.transforms = 2
	p.emit("fft rows", convolve)

	last := f.downColumns(out, f.byColumns, mixedRadix[T](f.rows, true), timesChirp)
	p.emit("fft columns", p.finishing(last))
}
