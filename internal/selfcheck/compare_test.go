package selfcheck

import (
	"math"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/tensor"
)

func TestAMaskHidesNoError(t *testing.T) {
	for _, mask := range []float32{0, -1e4, -1e9, -math.MaxFloat32, float32(math.Inf(-1))} {
		for _, precision := range []backend.Precision{backend.F32, backend.F16} {
			want := append([]float32{0.5, -2, 0, 17}, slices.Repeat([]float32{mask}, 96)...)
			for offset, isWrong := range map[float32]bool{1e-4: false, 1: true} {
				got := slices.Clone(want)
				got[2] += offset
				if err := Compare(tensor.Of(got, 100), tensor.Of(want, 100), precision); (err != nil) != isWrong {
					t.Errorf("with a mask of %g in %v, an error of %g gives %v", mask, precision, offset, err)
				}
			}
		}
	}
}

func TestLargeValuesAreNoMask(t *testing.T) {
	want, got := []float32{0, 3e6, -5e6, 4e5}, []float32{2, 3e6, -5e6, 4e5}
	if err := Compare(tensor.Of(got, 4), tensor.Of(want, 4), backend.F32); err != nil {
		t.Error(err)
	}
}
