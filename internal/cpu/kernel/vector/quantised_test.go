package vector

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

// checkQuantised runs a kernel on random bytes. The gaps between the rows of its output must stay as they were.
func checkQuantised(t *testing.T, r *rand.Rand, columns int, want func(a, b byte) byte, run func(*Quantised)) {
	t.Helper()
	const rows = 3
	q := &Quantised{Out: guarded.Bytes(r, rows, columns, 1), Rows: rows, Columns: columns}
	q.In = [2]kernel.Bytes{guarded.Bytes(r, rows, columns, 1), guarded.Bytes(r, rows, columns, 1)}
	expected := slices.Clone(q.Out.Data)
	for i := range rows {
		for j := range columns {
			expected[i*q.Out.Pitch+j] = want(q.In[0].Data[i*q.In[0].Pitch+j], q.In[1].Data[i*q.In[1].Pitch+j])
		}
	}

	run(q)
	if !slices.Equal(q.Out.Data, expected) {
		t.Fatalf("%d columns: got %v, want %v", columns, q.Out.Data, expected)
	}
}

// The scales have few bits, so that the arithmetic is exact and has ties.
func TestMapPair(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for round := range 16 * s.Lanes {
			f := &QuantisedPair{
				IsProduct: round%2 == 0, SignedIn: r.IntN(2) == 0, SignedOut: r.IntN(2) == 0,
				ZeroPoints: [2]int{r.IntN(256), r.IntN(256)}, Scales: [2]float32{float32(1+r.IntN(8)) / 8, float32(1+r.IntN(8)) / 4},
				ZeroPoint: r.IntN(256), Low: r.IntN(2) * 20, High: 255 - r.IntN(2)*20,
			}
			if f.IsProduct {
				f.Scales[0] /= 32
			}
			want := func(first, second byte) byte {
				flip := byte(kernel.SignBits(f.SignedIn))
				a, b := float64(int(first^flip)-f.ZeroPoints[0]), float64(int(second^flip)-f.ZeroPoints[1])
				y := a*float64(f.Scales[0]) + b*float64(f.Scales[1])
				if f.IsProduct {
					y = a * b * float64(f.Scales[0])
				}
				return byte(min(max(int(math.RoundToEven(y))+f.ZeroPoint, f.Low), f.High)) ^ byte(kernel.SignBits(f.SignedOut))
			}
			checkQuantised(t, r, 1+round/2, want, func(q *Quantised) { s.MapPair(f, q) })
		}
	})
}

func TestLookUp(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		entries := [256]byte(guarded.Bits[byte](r, 256))
		table := s.NewByteTable(entries)
		for columns := 1; columns <= 32*s.Lanes; columns += 1 + r.IntN(7) {
			checkQuantised(t, r, columns, func(a, _ byte) byte { return entries[a] }, func(q *Quantised) { s.LookUp(table, q) })
		}
	})
}
