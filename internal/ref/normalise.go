package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// alongAxis lets change rewrite each line of the first input along an axis, and stores the result.
func alongAxis[T wide](c *call, axis int, change func(line []T)) {
	x := load[T](c.in[0])
	outer, length, inner := splitAtAxis(c.infos[0].Shape, axis)
	line := pages.Make[T](length)
	for i := range outer * inner {
		start := i/inner*length*inner + i%inner
		for j := range line {
			line[j] = x[start+j*inner]
		}
		change(line)
		for j, v := range line {
			x[start+j*inner] = v
		}
	}
	store(c.out[0], x)
}

func softmax(op ops.Softmax, c *call) {
	alongAxis(c, op.Axis, func(line []float64) {
		// The term of the largest element, which is 1, is kept apart so that a logarithm near 0 keeps its precision.
		largest := slices.Max(line)
		rest := 0.0
		top := slices.Index(line, largest)
		for i, v := range line {
			if i != top || math.IsInf(v, 0) {
				rest += math.Exp(v - largest)
			}
		}
		for i, v := range line {
			if op.Log {
				line[i] = v - largest - math.Log1p(rest)
			} else {
				line[i] = math.Exp(v-largest) / (1 + rest)
			}
		}
	})
}

func norm(op ops.Norm, c *call) {
	affine := affineOf(c)
	alongAxis(c, -1, func(line []float64) {
		standardise(op, line)
		for i, v := range line {
			line[i] = affine(v, i)
		}
	})
}

func groupNorm(op ops.GroupNorm, c *call) {
	x, shape, affine := load[float64](c.in[0]), c.infos[0].Shape, affineOf(c)
	if len(x) == 0 {
		return
	}
	channels := shape.Dim(-1)
	width, group := channels/op.Groups, pages.Make[float64](len(x)/shape[0]/op.Groups)
	for image := range slices.Chunk(x, len(x)/shape[0]) {
		for first := 0; first < channels; first += width {
			for i := range group {
				group[i] = image[i/width*channels+first+i%width]
			}
			standardise(ops.Norm{Epsilon: op.Epsilon}, group)
			for i, v := range group {
				image[i/width*channels+first+i%width] = affine(v, first+i%width)
			}
		}
	}
	store(c.out[0], x)
}

func standardise(op ops.Norm, line []float64) {
	var mean, variance float64
	if !op.RMS {
		mean = meanOf(line, float64(len(line)))
	}
	for _, v := range line {
		variance += (v - mean) * (v - mean) / float64(len(line))
	}
	for i, v := range line {
		line[i] = (v - mean) / math.Sqrt(variance+op.Epsilon)
	}
}

// affineOf returns what applies a norm's scale and bias to an element of a channel.
func affineOf(c *call) func(v float64, channel int) float64 {
	scale, bias := load[float64](c.input(1)), load[float64](c.input(2))
	return func(v float64, channel int) float64 {
		if scale != nil {
			v *= scale[channel]
		}
		if bias != nil {
			v += bias[channel]
		}
		return v
	}
}
