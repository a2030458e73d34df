package matrix

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/anylane/anylane/tensor"
)

// wholeNumbers are small, so that their sums of products are exact in any order.
func wholeNumbers(r *rand.Rand, count int) []float32 {
	numbers := make([]float32, count)
	for i := range numbers {
		numbers[i] = float32(1+r.IntN(99)) * float32(2*r.IntN(2)-1)
	}
	return numbers
}

func fillWithPairs(r *rand.Rand, operands ...[]byte) {
	for _, data := range operands {
		for i, v := range wholeNumbers(r, len(data)/2) {
			kernel.As[tensor.BF16](data)[i] = tensor.ToBF16(v)
		}
	}
}

func dotOfPair(a, b []byte) (sum float64) {
	for i, x := range kernel.As[tensor.BF16](a)[:2] {
		sum += float64(x.Float32()) * float64(kernel.As[tensor.BF16](b)[i].Float32())
	}
	return sum
}

func testBFloat16(t *testing.T, k *Kernel, r *rand.Rand) {
	for _, rows := range []int{1, 2, 3, 4, 5, 6, 7, 13, 17} {
		for columns := 1; columns <= 2*k.NR+1 || rows == 1 && columns <= 9*k.NR; columns += 1 + r.IntN(3) {
			c, elements := randomCall(r, k, rows, columns)
			c.A, c.B.Data = guarded.Make[byte](4*elements), guarded.Make[byte](4*c.B.Depth*k.Padded(columns))
			fillWithPairs(r, c.A, c.B.Data)
			bias, out := guarded.Make[float32](k.Padded(columns)), guarded.Matrix(r, rows, columns)
			copy(bias, wholeNumbers(r, len(bias)))
			residual, clamp, epilogue := guarded.Epilogue(r, rows, columns)
			c.Bias, c.C, c.Residual, c.Clamp = kernel.As[byte](bias), out.Bytes(), residual.Bytes(), clamp

			guarded.Check(t, fmt.Sprintf("%d×%d×%d", rows, columns, c.Depth), out, rows, columns, func(i, j int) float64 {
				sum := float64(bias[j])
				for n, tap := range c.Taps {
					for depth := range c.Depth {
						sum += dotOfPair(c.A[c.Starts[i]+tap+4*depth:], c.B.Data[4*placeInB(k, c, n, depth, j):])
					}
				}
				return epilogue(sum, i, j)
			}, func() { k.Multiply(c) })
		}
	}
}

func TestRoundingToBFloat16(t *testing.T) {
	edges := []float32{1 + 0x1p-8, 1 + 0x3p-8, math.MaxFloat32, float32(math.Inf(-1)), math.Float32frombits(0x7f800001)}
	test := func(t *testing.T, k *Kernel, r *rand.Rand) {
		for columns := 1; columns <= 150; columns++ {
			c := &Rounding{Rows: 1 + r.IntN(3), Columns: columns}
			c.In, c.Out = guarded.Matrix(r, c.Rows, columns), guarded.Bytes(r, c.Rows, RoundedSize(columns), 2)
			c.In.Data[r.IntN(columns)] = edges[columns%len(edges)]
			k.RoundToBFloat16(c)

			step := 2 * k.KR
			for i := range c.Rows {
				want := append(c.In.Row(i, columns)[:columns:columns], make([]float32, (step-columns%step)%step)...)
				for j, v := range want {
					got, rounded := kernel.As[tensor.BF16](c.Out.From(i).Data)[j].Float32(), tensor.ToBF16(v).Float32()
					if got != rounded && (got == got || v == v) {
						t.Fatalf("element %d of %d is %v for %v", j, columns, got, v)
					}
				}
			}
		}
	}
	eachKernel(t, BFloat16, test)
	eachKernel(t, BFloat16AMX, test)
}
