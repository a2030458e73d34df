package vector

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// The transforms are those of Lavin and Gray (2016). F(4,3) interpolates at 0, ±1/√2, ±√2 and infinity, which rounds less
// than their 0, ±1, ±2 and infinity. Package layers has the convolution itself.

// A TransformKind is one of the matrices of Winograd's convolution with a 3×3 filter, for output tiles of 2×2 or 4×4.
type TransformKind uint8

// The transforms. Of an input tile d and a filter g, the output tile is Output(Input(d) ⊙ Filter(g)).
const (
	Input2 TransformKind = iota
	Filter2
	Output2
	Input4
	Filter4
	Output4
	transformKinds
)

const r2 = math.Sqrt2 // short, for the tables

var transformMatrices = [transformKinds][][]float32{
	Input2:  {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
	Filter2: {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}},
	Output2: {{1, 1, 1, 0}, {0, 1, -1, -1}},
	Input4: {
		{1, 0, -2.5, 0, 1, 0}, {0, -r2, -2, r2 / 2, 1, 0}, {0, r2, -2, -r2 / 2, 1, 0},
		{0, -r2 / 2, -0.5, r2, 1, 0}, {0, r2 / 2, -0.5, -r2, 1, 0}, {0, 1, 0, -2.5, 0, 1},
	},
	Filter4: {
		{1, 0, 0}, {-2.0 / 3, -r2 / 3, -1.0 / 3}, {-2.0 / 3, r2 / 3, -1.0 / 3},
		{1.0 / 6, r2 / 6, 1.0 / 3}, {1.0 / 6, -r2 / 6, 1.0 / 3}, {0, 0, 1},
	},
	Output4: {
		{1, 1, 1, 1, 1, 0}, {0, r2 / 2, -r2 / 2, r2, -r2, 0},
		{0, 0.5, 0.5, 2, 2, 0}, {0, r2 / 4, -r2 / 4, 2 * r2, -2 * r2, 1},
	},
}

// An Image is a grid of pixels. Its Matrix is the first line of them, and the next starts Step elements further on.
type Image struct {
	kernel.Matrix
	Step int
}

// TransformScratch is the float32 that a Transform needs between its two passes.
const TransformScratch = 36 * 16

// A Transform sets Out to T·In·Tᵀ in each channel, for the matrix T of a kind. For the Output kinds it then adds the
// bias and applies the epilogue, and stores only the first Rows and Columns.
type Transform struct {
	In, Out       Image
	Channels      int
	Rows, Columns int
	Bias          []float32 // padded to whole vectors
	Epilogue
	ResidualStep int
	Scratch      []float32
	args         tileArgs
}

// Transform computes t, which has at least one channel. For an Output kind it reports whether the results were finite
// before the bias; it may deny that of results near the largest number.
func (s *Set) Transform(kind TransformKind, t *Transform) (finite bool) {
	factors := transformMatrices[kind]
	side, rows, columns, epilogue := len(factors[0]), len(factors), len(factors), &Epilogue{}
	isOutput := rows < side
	if isOutput {
		rows, columns, epilogue = min(rows, t.Rows), min(columns, t.Columns), &t.Epilogue
	}

	if s.transforms[kind][columns-1] == nil {
		return kernel.IsFinite(t.fallback(factors, rows, columns, isOutput))
	}
	if min(t.In.Step, t.Out.Step, t.ResidualStep, rows-1, t.Channels-1) < 0 || len(t.Scratch) < TransformScratch ||
		isOutput && len(t.Bias) < s.Padded(t.Channels) {
		panic("vector: the operands of a transform are smaller than their use")
	}

	p := &t.args
	p.aimOutput(t.Out.Matrix, epilogue, columns, t.Channels)
	t.Out.Address(columns, (rows-1)*t.Out.Step+t.Channels)
	p.residualStep = 0
	if p.residual != 0 {
		t.Residual.Address(columns, (rows-1)*t.ResidualStep+t.Channels)
		p.residualStep = 4 * t.ResidualStep
	}
	p.in, p.inPitch, p.inStep = t.In.Address(side, (side-1)*t.In.Step+t.Channels), 4*t.In.Pitch, 4*t.In.Step
	p.tiles, p.outStep, p.scratch, p.bias = rows, 4*t.Out.Step, kernel.Address(t.Scratch), kernel.Address(t.Bias)
	p.unrolled, p.tail = 4*(t.Channels&^(s.Lanes-1)), t.Channels&(s.Lanes-1)
	s.transforms[kind][columns-1](p)
	return kernel.IsFinite(t.Scratch[0])
}

// fallback returns the sum of the results before the bias.
func (t *Transform) fallback(factors [][]float32, rows, columns int, isOutput bool) (checksum float32) {
	for c := range t.Channels {
		for i, left := range factors[:rows] {
			var between [6]float32
			for y, factor := range left {
				for x := 0; x < len(left) && factor != 0; x++ {
					between[x] += factor * t.In.Data[y*t.In.Step+x*t.In.Pitch+c]
				}
			}
			for j, right := range factors[:columns] {
				var sum float32
				for x, factor := range right {
					sum += factor * between[x]
				}
				checksum += sum
				if isOutput {
					sum = t.apply(sum+t.Bias[c], j, i*t.ResidualStep+c)
				}
				t.Out.Data[i*t.Out.Step+j*t.Out.Pitch+c] = sum
			}
		}
	}
	return checksum
}
