package vector

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/testing/guarded"
)

func TestOverlap(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		whole := func() float32 { return float32(r.IntN(30)) }
		randomBox := func() Box {
			top, left := whole()-20, whole()-20
			return Box{top, top + whole(), left, left + whole(), -20 * whole()}
		}
		for count := 1; count <= 3*s.Lanes; count++ {
			boxes, box, want := &Boxes{Data: guarded.Normal(r, s.BoxFloats(count))}, randomBox(), float32(math.Inf(-1))
			for i := range count {
				other := randomBox()
				s.SetBox(boxes, i, other)
				height, width := min(box.Bottom, other.Bottom)-max(box.Top, other.Top), min(box.Right, other.Right)-max(box.Left, other.Left)
				want = max(want, max(height, 0)*max(width, 0)+other.Bias+box.Bias)
			}
			if s.overlap == nil {
				want = float32(math.NaN())
			}
			if got := s.Overlap(boxes, count, box); !sameNumbers([]float32{got}, []float32{want}) {
				t.Fatalf("with %d boxes: got %v, want %v", count, got, want)
			}
		}
	})
}
