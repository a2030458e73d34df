package imaging

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel/pixel"
	"github.com/anylane/anylane/internal/ir/imageops"
)

// A linear filter takes one pass over all its taps or, if it is separable, a vertical pass and then a horizontal one.
// Weights that are small fractions become integers over one divisor, whose sums are exact in 16 bits.

// A filterPass is one of those passes.
type filterPass struct {
	pixel.FilterPass
	taps []tap
}

// addLinearFilter adds a filter. If it has several kernels, their results are added with saturation.
func (p *pipeline) addLinearFilter(op imageops.Filter2D) {
	size, margins := p.longestSpan(op.Neighbourhood)
	var kernels [][]filterPass
	var partials []int // where in the scratch the result of each kernel goes, if there are several
	cost := 0
	for _, weights := range op.Kernels {
		passes := planPasses(op, weights, p.channels)
		kernels = append(kernels, passes)
		for _, pass := range passes {
			cost += pass.SumSize() * (1 + len(pass.taps))
		}
		if len(op.Kernels) > 1 {
			partials = append(partials, p.reserve(size))
		}
	}
	sums := p.reserve(4 * (size + margins))

	p.addStencil(op.Neighbourhood, cost, func(b *lineBuffer, out []byte, window [][]byte) {
		for i, passes := range kernels {
			rows, to := window, out
			if partials != nil {
				to = b.scratch[partials[i]:]
			}
			if len(passes) == 2 {
				first := &passes[0]
				p.kernels.Filter(b.tapOperands(b.scratch[sums:], len(out)+margins, rows, first.taps), &first.FilterPass)
				rows = [][]byte{b.scratch[sums:]}
			}
			last := &passes[len(passes)-1]
			p.kernels.Filter(b.tapOperands(to, len(out), rows, last.taps), &last.FilterPass)
		}

		if partials != nil {
			r := b.operands(out, len(out))
			for _, offset := range partials {
				r.In = append(r.In, b.scratch[offset:])
			}
			p.kernels.Reduce(r, pixel.SaturatingSum)
		}
	})
}

// planPasses returns the cheapest passes for a kernel. Storing and loading the sums between two costs about two taps.
func planPasses(op imageops.Filter2D, weights []float64, channels int) []filterPass {
	column, row, separable := imageops.SeparateKernel(weights, op.Width)
	separate := separable && countTaps(column)+countTaps(row)+2 <= countTaps(weights)
	if passes := planInt16Passes(op, weights, separate, channels); passes != nil {
		return passes
	}

	inFloat32 := func(pass pixel.Pass, weights []float64, width, step int) filterPass {
		weights, taps := nonZeroTaps(weights, width, step)
		return filterPass{pixel.NewFloat32Pass(pass, weights, op.Offset, op.Absolute), taps}
	}
	if separate {
		return []filterPass{
			inFloat32(pixel.FirstPass, column, 1, 0),
			inFloat32(pixel.SecondPass, row, op.Width, 4*channels),
		}
	}
	return []filterPass{inFloat32(pixel.OnlyPass, weights, op.Width, channels)}
}

func countTaps(weights []float64) int {
	kept, _ := nonZeroTaps(weights, 1, 0)
	return len(kept)
}

// planInt16Passes returns the passes of a kernel whose sums are exact in 16 bits, or nil.
func planInt16Passes(op imageops.Filter2D, weights []float64, separate bool, channels int) []filterPass {
	numerators, divisor := commonDenominator(append(slices.Clip(weights), op.Offset))
	if numerators == nil {
		return nil
	}
	scaling := pixel.Scaling{Offset: numerators[len(weights)], Divisor: divisor, Absolute: op.Absolute}
	numerators = numerators[:len(weights)]
	for _, n := range numerators {
		scaling.Low += 255 * min(n, 0)
		scaling.High += 255 * max(n, 0)
	}

	var passes []filterPass
	allExact := true
	add := func(pass pixel.Pass, weights []int, width, step int) {
		weights, taps := nonZeroTaps(weights, width, step)
		f, exact := pixel.NewInt16Pass(pass, weights, scaling)
		passes = append(passes, filterPass{f, taps})
		allExact = allExact && exact
	}
	// Small weights cost half as much in one pass, which then wins up to 3×3.
	onePassWins := len(numerators) <= 9 && max(-scaling.Low, scaling.High) <= 255*pixel.MaxPairedWeight
	column, row := separateIntegers(numerators, op.Width)
	if separate && !onePassWins && column != nil {
		add(pixel.FirstPass, column, 1, 0)
		add(pixel.SecondPass, row, op.Width, 2*channels)
	} else {
		add(pixel.OnlyPass, numerators, op.Width, channels)
	}
	if !allExact {
		return nil
	}
	return passes
}

// maxDivisor is that of a 5×5 Gaussian. With more, the sum of a white window would not fit 16 bits.
const maxDivisor = 256

// commonDenominator returns values as int16 over the least divisor that serves, or nil.
func commonDenominator(values []float64) (numerators []int, divisor int) {
	for divisor = 1; divisor <= maxDivisor; divisor++ {
		notInt16 := func(v float64) bool {
			n := v * float64(divisor)
			return math.Abs(n-math.Round(n)) > 1e-6 || math.Abs(n) > math.MaxInt16
		}
		if slices.ContainsFunc(values, notInt16) {
			continue
		}
		for _, v := range values {
			numerators = append(numerators, int(math.Round(v*float64(divisor))))
		}
		return numerators, divisor
	}
	return nil, 0
}

// separateIntegers returns a column and a row of integers whose outer product is a kernel, or nil.
func separateIntegers(weights []int, width int) (column, row []int) {
	pivot := slices.IndexFunc(weights, func(w int) bool { return w != 0 })
	if pivot < 0 {
		return nil, nil
	}

	row = slices.Clone(weights[pivot-pivot%width:][:width])
	gcd := 0
	for _, w := range row {
		for w != 0 {
			gcd, w = w, gcd%w
		}
	}
	for i := range row {
		row[i] /= gcd
	}

	for i, w := range weights {
		if i%width == 0 {
			column = append(column, weights[i+pivot%width]/row[pivot%width])
		}
		if w != column[i/width]*row[i%width] {
			return nil, nil
		}
	}
	return column, row
}
