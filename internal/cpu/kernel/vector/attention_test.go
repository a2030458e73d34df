package vector

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
	"github.com/x448/float16"
)

// randomCache fills in the cache of a product, and returns its elements.
func randomCache(r *rand.Rand, c *CacheProduct) func(key, i int) float64 {
	c.Next = make([]byte, r.IntN(3)*1000)
	if !c.IsHalves {
		floats := guarded.Matrix(r, c.Keys, c.Size)
		c.Cache = floats.Bytes()
		return func(key, i int) float64 { return float64(floats.Row(key, c.Size)[i]) }
	}

	c.Cache = guarded.Bytes(r, c.Keys, 2*c.Size, 2)
	halves := kernel.As[float16.Float16](c.Cache.Data)
	for i := range halves {
		halves[i] = float16.Fromfloat32(float32(r.NormFloat64()))
	}
	return func(key, i int) float64 { return float64(halves[key*c.Cache.Pitch/2+i].Float32()) }
}

func eachCacheProduct(t *testing.T, test func(t *testing.T, s *Set, r *rand.Rand, c *CacheProduct, what string)) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for rows := 1; rows <= 9; rows++ {
			for vectors := 1; vectors <= 9; vectors++ {
				for _, isHalves := range []bool{false, true} {
					c := &CacheProduct{Rows: rows, Keys: 1 + r.IntN(14), Size: vectors * s.Lanes, IsHalves: isHalves}
					test(t, s, r, c, fmt.Sprintf("%d rows, %d keys of %d, halves %t", rows, c.Keys, c.Size, isHalves))
				}
			}
		}
	})
}

func TestScoreKeys(t *testing.T) {
	eachCacheProduct(t, func(t *testing.T, s *Set, r *rand.Rand, c *CacheProduct, what string) {
		cached := randomCache(r, c)
		c.Factors, c.Out = guarded.Matrix(r, c.Rows, c.Size), guarded.Matrix(r, c.Rows, c.Keys+ScoreSlack)
		guarded.Check(t, what, c.Out, c.Rows, c.Keys+ScoreSlack, func(row, key int) (sum float64) {
			for i := 0; i < c.Size && key < c.Keys; i++ {
				sum += float64(c.Factors.Row(row, c.Size)[i]) * cached(key, i)
			}
			return sum
		}, func() {
			s.ScoreKeys(c)
			for row := range c.Rows {
				clear(c.Out.Row(row, c.Keys+ScoreSlack)[c.Keys:])
			}
		})
	})
}

func TestSumValues(t *testing.T) {
	eachCacheProduct(t, func(t *testing.T, s *Set, r *rand.Rand, c *CacheProduct, what string) {
		cached := randomCache(r, c)
		c.Factors, c.Out = guarded.Matrix(r, c.Rows, c.Keys), guarded.Matrix(r, c.Rows, c.Size)
		guarded.Check(t, what, c.Out, c.Rows, c.Size, func(row, i int) (sum float64) {
			for key, weight := range c.Factors.Row(row, c.Keys) {
				sum += float64(weight) * cached(key, i)
			}
			return sum
		}, func() { s.SumValues(c) })
	})
}

func TestExponentiate(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 10*s.Lanes; columns++ {
			p := &SoftmaxPiece{Scores: guarded.Matrix(r, 3, columns), Scale: float32(r.NormFloat64()), Columns: columns}
			p.States = guarded.Make[SoftmaxState](3)
			before := []SoftmaxState{EmptySoftmax, {Peak: 0.25, Total: 3}, {Peak: 9, Total: 1.5}}
			copy(p.States, before)
			if columns%3 > 0 {
				p.Mask = guarded.Matrix(r, 3, columns)
				p.Mask.Data[r.IntN(len(p.Mask.Data))] = float32(math.Inf(-1))
			}

			var weights [3][]float64
			var want [3][3]float64 // the peak, the total and the factor
			for row, state := range before {
				scores := make([]float64, columns)
				for i, score := range p.Scores.Row(row, columns) {
					scores[i] = float64(score) * float64(p.Scale)
					if p.Mask.Data != nil {
						scores[i] += float64(p.Mask.Row(row, columns)[i])
					}
				}
				peak := max(slices.Max(scores), float64(state.Peak))
				factor := math.Exp(float64(state.Peak) - peak)
				total := factor * float64(state.Total)
				for i := range scores {
					scores[i] = math.Exp(scores[i] - peak)
					total += scores[i]
				}
				weights[row], want[row] = scores, [3]float64{peak, total, factor}
			}

			states, what := kernel.Matrix{Data: kernel.As[float32](p.States), Pitch: 3}, fmt.Sprint(columns, " columns")
			guarded.Check(t, what+", the states", states, 3, 3, func(row, i int) float64 { return want[row][i] }, func() {
				guarded.Check(t, what, p.Scores, 3, columns, func(row, i int) float64 { return weights[row][i] }, func() { s.Exponentiate(p) })
			})
		}
	})
}

func TestAPieceThatIsMaskedWholeHasNoWeightUnlessItHoldsNaN(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 6*s.Lanes; columns++ {
			scores := kernel.Matrix{Data: slices.Repeat([]float32{float32(math.Inf(-1))}, 2*columns), Pitch: columns}
			scores.Row(1, columns)[r.IntN(columns)] = float32(math.NaN())
			p := &SoftmaxPiece{Scores: scores, Scale: 1, States: []SoftmaxState{EmptySoftmax, EmptySoftmax}, Columns: columns}
			s.Exponentiate(p)
			if slices.Max(scores.Row(0, columns)) != 0 || p.States[0].Total != 0 || !math.IsNaN(float64(p.States[1].Total)) {
				t.Fatalf("%d columns give %v and the states %v", columns, scores.Data, p.States)
			}
		}
	})
}

func TestScaleRows(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for columns := 1; columns <= 6*s.Lanes; columns++ {
			job := &Rows{Out: guarded.Matrix(r, 3, columns), Rows: 3, Columns: columns}
			job.In[0] = guarded.Matrix(r, 3, columns)
			states := kernel.As[SoftmaxState](guarded.Normal(r, 9))
			guarded.Check(t, fmt.Sprint(columns, " columns"), job.Out, 3, columns, func(row, i int) float64 {
				return float64(job.In[0].Row(row, columns)[i]) * float64(states[row].Factor)
			}, func() { s.ScaleRows(job, states) })
		}
	})
}

func TestRotations(t *testing.T) {
	eachSet(t, func(t *testing.T, s *Set, r *rand.Rand) {
		for pairs := 1; pairs <= 4*s.Lanes; pairs++ {
			job := &Rows{Out: guarded.Matrix(r, 3, 2*pairs), Rows: 3, Columns: 2 * pairs}
			at := func(operand, row, i int) float64 { return float64(job.In[operand].Row(row, i+1)[i]) }

			job.In = [3]kernel.Matrix{guarded.Matrix(r, 3, 2*pairs), guarded.Matrix(r, 3, pairs), guarded.Matrix(r, 3, pairs)}
			guarded.Check(t, fmt.Sprint(pairs, " pairs apart"), job.Out, 3, 2*pairs, func(row, i int) float64 {
				x, y, cos, sin := at(0, row, i%pairs), at(0, row, pairs+i%pairs), at(1, row, i%pairs), at(2, row, i%pairs)
				if i < pairs {
					return x*cos - y*sin
				}
				return x*sin + y*cos
			}, func() { s.RotateApart(job) })

			job.In[1], job.In[2] = guarded.Matrix(r, 3, 2*pairs), guarded.Matrix(r, 3, 2*pairs)
			guarded.Check(t, fmt.Sprint(pairs, " interleaved pairs"), job.Out, 3, 2*pairs, func(row, i int) float64 {
				return at(0, row, i)*at(1, row, i) + at(0, row, i^1)*at(2, row, i)
			}, func() { s.RotateInterleaved(job) })
		}
	})
}
