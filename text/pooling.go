package text

import (
	"math"
	"slices"
)

// A pooling makes one vector of those of a text's tokens, which have a width. The result may share their memory.
type pooling func(states []float32, width int) []float32

type poolingMode struct {
	name, flag string // in the newer and the older files of sentence-transformers
	pool       pooling
}

// poolingModes are in the order in which the older files join their results.
var poolingModes = []poolingMode{
	{"cls", "pooling_mode_cls_token", func(states []float32, width int) []float32 { return states[:width] }},
	{"max", "pooling_mode_max_tokens", maxPooling},
	{"mean", "pooling_mode_mean_tokens", meanPooling},
	{"mean_sqrt_len_tokens", "pooling_mode_mean_sqrt_len_tokens", weighted(func(_, n float64) float64 { return 1 / math.Sqrt(n) })},
	{"weightedmean", "pooling_mode_weightedmean_tokens", weighted(func(i, n float64) float64 { return 2 * (i + 1) / (n * (n + 1)) })},
	{"lasttoken", "pooling_mode_lasttoken", func(states []float32, width int) []float32 { return states[len(states)-width:] }},
}

var meanPooling = weighted(func(_, n float64) float64 { return 1 / n })

// weighted sums the vectors, each with the weight of token i of n.
func weighted(weight func(i, n float64) float64) pooling {
	return func(states []float32, width int) []float32 {
		sum, tokens := make([]float32, width), len(states)/width
		for token := range tokens {
			w := float32(weight(float64(token), float64(tokens)))
			for i, v := range states[token*width:][:len(sum)] {
				sum[i] += w * v
			}
		}
		return sum
	}
}

func maxPooling(states []float32, width int) []float32 {
	greatest := slices.Clone(states[:width])
	for state := range slices.Chunk(states, width) {
		for i, v := range state {
			greatest[i] = max(greatest[i], v)
		}
	}
	return greatest
}

// normalise scales a vector to length 1, and leaves one of zeros as it is.
func normalise(vector []float32) {
	squares := 0.0
	for _, v := range vector {
		squares += float64(v) * float64(v)
	}
	scale := 1 / max(math.Sqrt(squares), 1e-12)
	for i, v := range vector {
		vector[i] = float32(float64(v) * scale)
	}
}
