package vector

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// LineOutputs is the length of an output tile of a LineVariant.
const LineOutputs = 4

// A LineVariant is Winograd's convolution in one dimension, which is the Toom-Cook algorithm.
type LineVariant uint8

// The variants, by the taps of their filters.
const (
	ThreeTaps LineVariant = iota // F(4,3)
	FourTaps                     // F(4,4)
	lineVariants
)

// lineMatrices are the three transforms. Of an input tile d and a filter g, the output tile is output·(input·d ⊙ filter·g).
type lineMatrices struct{ input, filter, output [][]float32 }

// The points are those of the square F(4,3). Of the numbers that could join them, 3 gives the least rounding error, which is
// then that of the square.
var lineTransforms = [lineVariants]lineMatrices{
	ThreeTaps: interpolating(0, r2/2, -r2/2, r2, -r2),
	FourTaps:  interpolating(0, r2/2, -r2/2, r2, -r2, 3),
}

// interpolating returns the transforms for some points, followed by infinity, from Lagrange's formula.
func interpolating(points ...float64) (m lineMatrices) {
	size := len(points) + 1
	taps := size - LineOutputs + 1
	m.output = make([][]float32, LineOutputs)
	for i, p := range points {
		others := slices.Delete(slices.Clone(points), i, i+1)
		m.input = append(m.input, polynomialWithRoots(others, size))

		atPoint := 1.0
		for _, q := range others {
			atPoint *= p - q
		}
		m.filter = append(m.filter, make([]float32, taps))
		for tap := range taps {
			m.filter[i][tap] = float32(math.Pow(p, float64(tap)) / atPoint)
		}
		for j := range m.output {
			m.output[j] = append(m.output[j], float32(math.Pow(p, float64(j))))
		}
	}

	// At infinity a polynomial counts as its leading coefficient.
	m.input, m.filter = append(m.input, polynomialWithRoots(points, size)), append(m.filter, make([]float32, taps))
	for j := range m.output {
		m.output[j] = append(m.output[j], 0)
	}
	m.filter[size-1][taps-1], m.output[LineOutputs-1][size-1] = 1, 1
	return m
}

// polynomialWithRoots returns so many coefficients of a monic polynomial, from the constant one up.
func polynomialWithRoots(roots []float64, size int) []float32 {
	exact := make([]float64, size)
	exact[0] = 1
	for _, root := range roots {
		for i := size - 1; i > 0; i-- {
			exact[i] = exact[i-1] - root*exact[i]
		}
		exact[0] *= -root
	}
	coefficients := make([]float32, size)
	for i, c := range exact {
		coefficients[i] = float32(c)
	}
	return coefficients
}

// Points returns how many a tile has, which is also the length of its input.
func (v LineVariant) Points() int { return len(lineTransforms[v].input) }

// Filter returns the factor of each tap at a point.
func (v LineVariant) Filter(point int) []float32 { return lineTransforms[v].filter[point] }

// A LineTransform is a run of at least one tile and channel. In its images, a line is a tile.
type LineTransform struct {
	In, Out         Image
	Tiles, Channels int

	// These are for the output transform.
	Bias []float32 // padded to whole vectors
	Epilogue
	ResidualStep int

	checksum [1]float32
	args     tileArgs
}

// TransformInputs applies the input transform.
func (s *Set) TransformInputs(v LineVariant, t *LineTransform) {
	s.transformLines(s.lineInputs[v], lineTransforms[v].input, t, false)
}

// TransformOutputs applies the output transform, the bias and the epilogue. It reports whether the results were finite before
// the bias; it may deny that of results near the largest number.
func (s *Set) TransformOutputs(v LineVariant, t *LineTransform) (finite bool) {
	s.transformLines(s.lineOutputs[v], lineTransforms[v].output, t, true)
	return kernel.IsFinite(t.checksum[0])
}

func (s *Set) transformLines(assembly func(*tileArgs), factors [][]float32, t *LineTransform, isOutput bool) {
	if assembly == nil {
		t.fallback(factors, isOutput)
		return
	}
	if min(t.In.Step, t.Out.Step, t.ResidualStep, t.Tiles-1, t.Channels-1) < 0 || isOutput && len(t.Bias) < s.Padded(t.Channels) {
		panic("vector: the operands of a transform are smaller than their use")
	}

	p, epilogue := &t.args, &Epilogue{}
	if isOutput {
		epilogue = &t.Epilogue
	}
	p.aimOutput(t.Out.Matrix, epilogue, len(factors), t.Channels)
	t.Out.Address(len(factors), (t.Tiles-1)*t.Out.Step+t.Channels)
	p.residualStep = 0
	if p.residual != 0 {
		t.Residual.Address(len(factors), (t.Tiles-1)*t.ResidualStep+t.Channels)
		p.residualStep = 4 * t.ResidualStep
	}
	p.in, p.inPitch, p.inStep = t.In.Address(len(factors[0]), (t.Tiles-1)*t.In.Step+t.Channels), 4*t.In.Pitch, 4*t.In.Step
	p.tiles, p.outStep, p.scratch, p.bias = t.Tiles, 4*t.Out.Step, kernel.Address(t.checksum[:]), kernel.Address(t.Bias)
	p.unrolled, p.tail = 4*(t.Channels&^(s.Lanes-1)), t.Channels&(s.Lanes-1)
	assembly(p)
}

func (t *LineTransform) fallback(factors [][]float32, isOutput bool) {
	t.checksum[0] = 0
	for tile := range t.Tiles {
		for i, row := range factors {
			out := t.Out.Data[tile*t.Out.Step+i*t.Out.Pitch:][:t.Channels]
			clear(out)
			for j, factor := range row {
				for c, v := range t.In.Data[tile*t.In.Step+j*t.In.Pitch:][:t.Channels] {
					out[c] += factor * v
				}
			}
			for c := 0; isOutput && c < len(out); c++ {
				t.checksum[0] += out[c]
				out[c] = t.apply(out[c]+t.Bias[c], i, tile*t.ResidualStep+c)
			}
		}
	}
}
