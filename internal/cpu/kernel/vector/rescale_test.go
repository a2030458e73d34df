package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/testing/guarded"
)

func TestRescale(t *testing.T) {
	edges := []int32{0, 1, math.MinInt32, math.MaxInt32}
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for round := range 4000 {
			n := 1 + r.IntN(5*s.Lanes)
			// Short numbers and mantissas of few bits make ties.
			operand := func() []int32 {
				values, shift := guarded.Bits[int32](r, n), r.IntN(32)
				for i := range values {
					values[i] >>= shift
				}
				values[r.IntN(n)] = edges[r.IntN(len(edges))]
				return values
			}
			k := &Rescaling{Out: guarded.Make[int32](n), A: operand(), B: operand(), C: operand(), Low: math.MinInt32, High: math.MaxInt32}
			k.By = fixedpoint.Multiplier{Mantissa: r.Int32() &^ (1<<r.IntN(31) - 1), Exponent: round%63 - 31, TiesUp: r.IntN(2) == 0}
			if r.IntN(4) == 0 {
				k.Out, k.Low, k.High = k.C, -r.Int32N(1000), r.Int32N(1000)
			}

			multiplies, want := round%2 == 0, make([]int32, n)
			for i := range want {
				x := k.A[i] + k.B[i]
				if multiplies {
					x = k.A[i] * k.B[i]
				}
				want[i] = min(max(k.By.Apply(x)+k.C[i], k.Low), k.High)
			}
			if multiplies {
				s.RescaleProducts(k)
			} else {
				s.RescaleSums(k)
			}
			if !slices.Equal(k.Out, want) {
				t.Fatalf("%v and %v by %v: got %v, want %v", k.A, k.B, k.By, k.Out, want)
			}
		}

		short := &Rescaling{Out: make([]int32, 3), A: make([]int32, 3), B: make([]int32, 2), C: make([]int32, 3)}
		guarded.MustPanic(t, "a short operand", func() { s.RescaleSums(short) })
	})
}
