package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/anylane/anylane/internal/testing/guarded"
)

// randomSparse returns a product whose last tap reads the end of its input, which has ties and a few special values.
func randomSparse(r *rand.Rand, rows, columns int) *Sparse {
	p := &Sparse{Out: guarded.Matrix(r, rows, columns), In: guarded.Normal(r, columns+20), Rows: rows, Columns: columns}
	for i, v := range p.In {
		p.In[i] = float32(math.Round(2 * float64(v)))
	}
	for _, special := range []float64{math.NaN(), math.Inf(-1), math.Inf(1)} {
		p.In[r.IntN(len(p.In))] = float32(special)
	}

	taps := 0
	if r.IntN(2) == 0 {
		p.Counts = []int{1 + r.IntN(4)}
		taps = rows * p.Counts[0]
	}
	for taps == 0 {
		p.Counts = nil
		for range rows {
			p.Counts = append(p.Counts, r.IntN(5))
			taps += p.Counts[len(p.Counts)-1]
		}
	}
	p.Starts, p.Weights = guarded.Make[int](taps), guarded.Normal(r, taps)
	for i := range p.Starts {
		p.Starts[i] = r.IntN(20)
	}
	p.Starts[taps-1] = 20
	return p
}

// expectedSparse returns an element of the result.
func expectedSparse(p *Sparse, row, column int) float64 {
	first := 0
	for i := range row {
		first += p.Counts[i%len(p.Counts)]
	}
	sum, largestProduct, largest, label := 0.0, math.Inf(-1), math.Inf(-1), 0.0
	for t := first; t < first+p.Counts[row%len(p.Counts)]; t++ {
		x, weight := float64(p.In[p.Starts[t]+column]), float64(p.Weights[t])
		sum, largestProduct = sum+x*weight, max(largestProduct, x*weight)
		if math.IsNaN(x) || x >= largest {
			largest, label = x, weight
		}
	}
	results := [...]float64{WeightedSum: sum, WeightedMax: largestProduct, LastLargest: label}
	return results[p.Kind]
}

func TestSparse(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for kind := range sparseKinds {
			for columns := 1; columns <= 8*s.Lanes+1; columns++ {
				p := randomSparse(r, 1+r.IntN(4), columns)
				p.Kind = kind
				guarded.Check(t, fmt.Sprintf("kind %d of %d columns", kind, columns), p.Out, p.Rows, columns,
					func(i, j int) float64 { return expectedSparse(p, i, j) }, func() { s.Sparse(p) })
			}
		}

		p := randomSparse(r, 3, 2*s.Lanes)
		p.In = p.In[1:]
		guarded.MustPanic(t, "a sparse product", func() { s.Sparse(p) })
	})
}

func TestDouble(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 4*s.Lanes+1; columns++ {
			p := &Sparse{Out: guarded.Matrix(r, 3, 2*columns), In: guarded.Normal(r, columns+9), Rows: 3, Columns: columns}
			p.Starts = []int{r.IntN(9), 9, 0}
			guarded.Check(t, fmt.Sprint(columns, " columns"), p.Out, p.Rows, 2*columns,
				func(i, j int) float64 { return float64(p.In[p.Starts[i]+j/2]) }, func() { s.Double(p) })
		}
	})
}
