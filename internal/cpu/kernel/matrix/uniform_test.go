package matrix

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// testUniform compares exactly. Its floating-point operands are small whole numbers, and its integers wrap round.
func testUniform[T uniformElement](t *testing.T, k *Kernel, r *rand.Rand) {
	random := func(n int) []T {
		values := guarded.Make[T](n)
		for i := range values {
			values[i] = T(r.Uint64())
			if k.C == F32 || k.C == F64 {
				values[i] = T(r.IntN(200) - 100)
			}
		}
		return values
	}

	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 13} {
		for columns := 1; columns <= 2*k.NR+1; columns++ {
			c, elements := randomCall(r, k, rows, columns)
			a, b, size, pitch := random(elements), random(c.B.Depth*k.Padded(columns)), k.C.Size(), columns+r.IntN(3)
			out, residual := random((rows-1)*pitch+columns), random(rows*columns)
			c.A, c.B.Data, c.Bias = kernel.As[byte](a), kernel.As[byte](b), make([]byte, biasSize*k.Padded(columns))
			c.C = kernel.Bytes{Data: kernel.As[byte](out), Pitch: size * pitch}
			if r.IntN(2) == 0 {
				c.Residual = kernel.Bytes{Data: kernel.As[byte](residual), Pitch: size * columns}
			} else {
				clear(residual)
			}

			want := slices.Clone(out)
			for at, sum := range residual {
				i, j := at/columns, at%columns
				for term := range len(c.Taps) * c.Depth {
					tap, depth := term/c.Depth, term%c.Depth
					x, y := a[(c.Starts[i]+c.Taps[tap])/size+depth], b[placeInB(k, c, tap, depth, j)]
					if k.Format == Distances32 || k.Format == Distances64 {
						x, y = x-y, x-y
					}
					sum += x * y
				}
				want[i*pitch+j] = sum
			}

			k.Multiply(c)
			if !slices.Equal(out, want) {
				t.Fatalf("%d×%d×%d: got %v, want %v", rows, columns, c.Depth, out, want)
			}
		}
	}
}
