package pretrained

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// negligible is how far below the best logit, after division by the temperature, a token is left out before sorting. A vocabulary of
// 250,000 such tokens has less than 10⁻⁵ of the probability.
const negligible = 24

// ErrNotFinite is the error for logits from which no token can be chosen.
var ErrNotFinite = errors.New("the model's logits are not finite; at a lower precision, try F32")

// A Sampler chooses tokens. The zero Sampler is greedy.
type Sampler struct {
	Temperature float64
	TopK        int     // 0 for all
	TopP        float64 // 0 for all; the nucleus of Holtzman et al., "The curious case of neural text degeneration" (2020)
	Random      *rand.Rand

	candidates []candidate
}

type candidate struct {
	token  int
	weight float64
}

// Choose returns a token. A logit of -Inf rules its token out.
func (s *Sampler) Choose(logits []float32) (int, error) {
	best := ArgMax(logits)
	if best < 0 || math.IsInf(float64(logits[best]), 0) {
		return 0, ErrNotFinite
	}
	if s.Temperature == 0 {
		return best, nil
	}

	s.candidates = s.candidates[:0]
	for token, logit := range logits {
		if exponent := float64(logit-logits[best]) / s.Temperature; exponent > -negligible {
			s.candidates = append(s.candidates, candidate{token, math.Exp(exponent)})
		}
	}
	kept := s.likeliest()
	return kept[reach(kept, s.Random.Float64()*totalWeight(kept))].token, nil
}

// likeliest applies TopK and then TopP, in transformers' order.
func (s *Sampler) likeliest() []candidate {
	kept := s.candidates
	if s.TopK == 0 && s.TopP == 0 {
		return kept
	}
	slices.SortFunc(kept, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.weight, a.weight), a.token-b.token) })
	if s.TopK > 0 {
		kept = kept[:min(s.TopK, len(kept))]
	}
	if s.TopP > 0 {
		kept = kept[:reach(kept, s.TopP*totalWeight(kept))+1]
	}
	return kept
}

func totalWeight(candidates []candidate) (sum float64) {
	for _, c := range candidates {
		sum += c.weight
	}
	return sum
}

// reach returns the index at which the running sum of the weights gets to an amount.
func reach(candidates []candidate, amount float64) int {
	for i, c := range candidates {
		amount -= c.weight
		if amount <= 0 {
			return i
		}
	}
	return len(candidates) - 1
}

// ArgMax returns the index of the first greatest value, or -1 if there is none or any is NaN.
func ArgMax(values []float32) int {
	best, greatest := min(len(values)-1, 0), float32(math.Inf(-1))
	for i, v := range values {
		if v <= greatest {
			continue
		}
		if math.IsNaN(float64(v)) {
			return -1
		}
		best, greatest = i, v
	}
	return best
}

// LogSumExp returns the logarithm of the denominator of a softmax.
func LogSumExp(values []float32) float64 {
	best := ArgMax(values)
	if best < 0 {
		return math.NaN()
	}
	sum := 0.0
	for _, v := range values {
		if exponent := v - values[best]; exponent > -negligible {
			sum += math.Exp(float64(exponent))
		}
	}
	return float64(values[best]) + math.Log(sum)
}
