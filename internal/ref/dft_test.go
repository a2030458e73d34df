package ref

import (
	"math"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func TestTheFFTAgreesWithTheDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 3, 12, 61, 64, 67, 134, 257, 360} {
		signal := make([]float64, 2*n)
		for i := range signal {
			signal[i] = random.NormFloat64()
		}
		for _, inverse := range []bool{false, true} {
			out, err := Eval(t.Context(), ops.DFT{Inverse: inverse}, tensor.Of(signal, n, 2), nil, ir.Ints(0).Const)
			if err != nil {
				t.Fatal(err)
			}
			got := ir.Elements[float64](out[0])
			for k := range n {
				var want complex128
				for j := range n {
					angle := pick(inverse, 2.0, -2.0) * math.Pi * float64(j*k%n) / float64(n)
					want += complex(signal[2*j], signal[2*j+1]) * cmplx.Rect(pick(inverse, 1/float64(n), 1), angle)
				}
				if !(cmplx.Abs(complex(got[2*k], got[2*k+1])-want) < 1e-12) {
					t.Fatalf("length %d, inverse %v: element %d is %v, want %v", n, inverse, k, got[2*k:2*k+2], want)
				}
			}
		}
	}
}

func TestFrames(t *testing.T) {
	signal := tensor.Of([]int32{0, 1, 2, 3, 4, 5, 6, 7}, 8)
	for _, c := range []struct {
		length, step int
		want         []int32 // nil for an error
	}{
		{3, 2, []int32{0, 1, 2, 2, 3, 4, 4, 5, 6}},
		{2, 5, []int32{0, 1, 5, 6}},
		{2, math.MaxInt, []int32{0, 1}},
		{9, 1, nil}, {2, 0, nil}, {2, -1, nil}, {-1, 1, nil},
	} {
		out, err := Eval(t.Context(), ops.Frames{}, signal, ir.Ints(c.length).Const, ir.Ints(c.step).Const)
		if (err != nil) != (c.want == nil) || err == nil && !slices.Equal(ir.Elements[int32](out[0]), c.want) {
			t.Errorf("%+v: got %v, %v", c, out, err)
		}
	}
}
