package fourier

import (
	"iter"
	"math"
	"math/bits"

	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/pages"
)

// largestRadix is about where Bluestein's method becomes faster than a butterfly, whatever the other factors are.
const largestRadix = 61

// isSmooth reports whether n has no prime factor above a bound.
func isSmooth(n, bound int) bool {
	for factor := 2; factor <= bound; factor++ {
		for n%factor == 0 {
			n /= factor
		}
	}
	return n == 1
}

// radices yields those of a smooth length, in the order of their passes. With the odd ones first, no twiddle factor rounds the
// element in the middle of a spectrum, which for a real signal is then exactly real.
func radices(length int) iter.Seq[int] {
	return func(yield func(int) bool) {
		twos := bits.TrailingZeros(uint(length))
		for odd, radix := length>>twos, 3; odd > 1; radix += 2 {
			for ; odd%radix == 0; odd /= radix {
				if !yield(radix) {
					return
				}
			}
		}
		if twos%2 == 1 && !yield(2) {
			return
		}
		for range twos / 2 {
			if !yield(4) {
				return
			}
		}
	}
}

// mixedRadix returns the operation that transforms the first elements of a panel. An inverse is not divided by the length.
func mixedRadix[T vector.Real](length int, inverse bool) operation[T] {
	var passes []vector.Pass[T]
	roots, stride := newRoots(length, inverse), 1
	for radix := range radices(length) {
		pass := vector.Pass[T]{Radix: radix, Groups: length / stride / radix, Stride: stride, Inverse: inverse}
		pass.Twiddles = pages.Make[T](2 * (pass.Groups - 1) * (radix - 1))[:0]
		for g := 1; g < pass.Groups; g++ {
			for k := 1; k < radix; k++ {
				w := roots.at(g * k * stride)
				pass.Twiddles = append(pass.Twiddles, T(real(w)), T(imag(w)))
			}
		}
		if radix%2 == 1 {
			pass.Roots = butterflyRoots[T](radix)
		}
		passes = append(passes, pass)
		stride *= radix
	}

	return func(x *panel[T]) {
		for i := range passes {
			x.Butterflies(&passes[i], x.spare, x.data)
			x.swap()
		}
	}
}

// butterflyRoots returns vector.Pass.Roots.
func butterflyRoots[T vector.Real](radix int) (table []T) {
	var roots [largestRadix][2]T
	for j := 1; j <= radix/2; j++ {
		sin, cos := math.Sincos(2 * math.Pi * float64(j) / float64(radix))
		roots[j], roots[radix-j] = [2]T{T(cos), T(sin)}, [2]T{T(cos), T(-sin)}
	}
	for k := 1; k <= radix/2; k++ {
		for j := 1; j <= radix/2; j++ {
			table = append(table, roots[j*k%radix][:]...)
		}
	}
	return table
}
