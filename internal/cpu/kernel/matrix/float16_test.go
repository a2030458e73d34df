package matrix

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/x448/float16"
)

// smallHalves returns whole numbers from -3 to 3, so that every sum here is exact.
func smallHalves(r *rand.Rand, n int) []float16.Float16 {
	halves := kernel.As[float16.Float16](guarded.Bits[byte](r, 2*n))
	for i := range halves {
		halves[i] = float16.Fromfloat32(float32(r.IntN(7) - 3))
	}
	return halves
}

func testFloat16(t *testing.T, k *Kernel, r *rand.Rand) {
	for _, rows := range slices.Repeat([]int{1, 2, 3, 4, 5, 6, 7, 13}, 40) {
		toTotals, columns := r.IntN(2) == 0, 1+r.IntN(2*k.NR+2)
		if !toTotals {
			columns += columns % 2
		}
		c, elements := randomCall(r, k, rows, columns)
		deeper := 8 * r.IntN(3) * r.IntN(4)
		c.Depth, c.B.Depth = c.Depth+deeper, c.B.Depth+deeper*len(c.Taps)
		a, b := smallHalves(r, elements+deeper), smallHalves(r, c.B.Depth*k.Padded(columns))
		bias, pitch := guarded.Normal(r, k.Padded(columns)), columns+r.IntN(3)
		for j := range bias {
			bias[j] = float32(r.IntN(7) - 3)
			if toTotals {
				bias[j] += 0x1p-12 // which a half would lose
			}
		}
		c.A, c.B.Data, c.Bias = kernel.As[byte](a), kernel.As[byte](b), kernel.As[byte](bias)

		out, residual := smallHalves(r, (rows-1)*pitch+columns), smallHalves(r, rows*columns)
		want := slices.Clone(out)
		if toTotals {
			c.Totals = guarded.Matrix(r, rows, k.Padded(columns))
		} else {
			c.C = kernel.Bytes{Data: kernel.As[byte](out), Pitch: 2 * pitch}
			c.Clamp = kernel.Clamp{Enabled: r.IntN(2) == 0, Low: -5, High: 9}
			if r.IntN(2) == 0 {
				c.Clamp.High = float32(math.Inf(1))
			}
			if r.IntN(2) == 0 {
				c.Residual = kernel.Bytes{Data: kernel.As[byte](residual), Pitch: 2 * columns}
			}
		}

		k.Multiply(c)
		for at := range rows * columns {
			i, j := at/columns, at%columns
			sum := bias[j]
			for n, tap := range c.Taps {
				for depth := range c.Depth {
					sum += a[(c.Starts[i]+tap)/2+depth].Float32() * b[placeInB(k, c, n, depth, j)].Float32()
				}
			}
			if toTotals && c.Totals.Row(i, columns)[j] != sum {
				t.Fatalf("%d×%d×%d: total %d, %d is %v, want %v", rows, columns, c.Depth, i, j, c.Totals.Row(i, columns)[j], sum)
			}
			if c.Residual.Data != nil {
				sum += residual[at].Float32()
			}
			if !toTotals {
				want[i*pitch+j] = float16.Fromfloat32(c.Clamp.Apply(sum))
			}
		}
		if !slices.EqualFunc(out, want, func(a, b float16.Float16) bool { return a.Float32() == b.Float32() }) {
			t.Fatalf("%d×%d×%d: got %x, want %x", rows, columns, c.Depth, out, want)
		}
	}
	checkLongSumsOfHalves(t, k)
}

// checkLongSumsOfHalves has terms of which HalfRun fit in a half, and one more does not.
func checkLongSumsOfHalves(t *testing.T, k *Kernel) {
	const term = 2016
	filled := func(v float32, n int) []byte {
		return kernel.As[byte](slices.Repeat([]float16.Float16{float16.Fromfloat32(v)}, n))
	}
	for _, depth := range []int{3, 8, 11, 32, 33, 100} {
		taps := make([]int, 23)
		c := &Call{
			A: filled(term, depth), Starts: make([]int, k.MR), Taps: taps, Depth: depth, Columns: k.NR,
			B: Panels{filled(1, len(taps)*depth*k.NR), len(taps) * depth}, Bias: make([]byte, 4*k.NR),
			Totals: kernel.Matrix{Data: make([]float32, k.MR*k.NR), Pitch: k.NR},
		}
		k.Multiply(c)
		if want := float32(term * len(taps) * depth); slices.Min(c.Totals.Data) != want || slices.Max(c.Totals.Data) != want {
			t.Errorf("taps of %d: the totals are %v, want %v", depth, c.Totals.Data, want)
		}
	}
}
