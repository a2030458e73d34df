package ops

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// Flops implements ir.FlopCounter.
func (Conv) Flops(in []ir.Info, out ir.Shape) float64 {
	return 2 * float64(out.Len()) * float64(in[1].Shape[1:].Len())
}

// Flops implements ir.FlopCounter.
func (MatMul) Flops(in []ir.Info, out ir.Shape) float64 {
	return 2 * float64(out.Len()) * float64(in[0].Dim(-1))
}

// Flops implements ir.FlopCounter.
func (p Pool) Flops(_ []ir.Info, out ir.Shape) float64 {
	flops := float64(out.Len())
	for _, size := range p.Size {
		flops *= float64(size)
	}
	return flops
}

// Flops implements ir.FlopCounter.
func (c ConvTranspose) Flops(in []ir.Info, _ ir.Shape) float64 {
	return 2 * float64(in[0].Len()) * float64(in[1].Shape[:in[1].Rank()-1].Len()/c.Groups)
}

// Flops implements ir.FlopCounter.
func (p MaxPoolIndices) Flops(in []ir.Info, out ir.Shape) float64 {
	return Pool{Window: p.Window}.Flops(in, out)
}

// Flops implements ir.FlopCounter.
func (Recurrent) Flops(in []ir.Info, out ir.Shape) float64 {
	return recurrentFlops(out, in[RecurrentWeights], ir.InputAt(in, RecurrentProjection))
}

// recurrentFlops counts a multiply-add for each weight in each step of each sequence.
func recurrentFlops(out ir.Shape, weights ...ir.Info) (flops float64) {
	for _, w := range weights {
		if !w.Absent() {
			flops += 2 * float64(out[:2].Len()) * float64(w.Len())
		}
	}
	return flops
}

// Flops implements ir.FlopCounter. It takes the customary 5n·log₂n for each line, whatever the factors of n.
func (d DFT) Flops(in []ir.Info, out ir.Shape) float64 {
	axis, length, _ := d.Signal(in)
	if out.Len() == 0 {
		return 0
	}
	lines := out.Len() / out[axis] / out[len(out)-1]
	return 5 * float64(lines) * float64(length) * max(1, math.Log2(float64(length)))
}

// Flops implements ir.FlopCounter.
func (w WindowedDFT) Flops(in []ir.Info, out ir.Shape) float64 {
	return float64(in[0].Len()) + w.Transform().Flops(in[:3], out)
}

// Flops implements ir.FlopCounter.
func (Determinant) Flops(in []ir.Info, _ ir.Shape) float64 {
	return 2.0 / 3 * float64(in[0].Len()) * float64(in[0].Dim(-1))
}

// Flops implements ir.FlopCounter. Where the samples depend on the regions, it takes the usual 2 by 2.
func (r RoiAlign) Flops(_ []ir.Info, out ir.Shape) float64 {
	return 8 * float64(out.Len()) * float64(max(r.SamplingRatio*r.SamplingRatio, 4))
}

// Flops implements ir.FlopCounter.
func (g GridSample) Flops(in []ir.Info, out ir.Shape) float64 {
	taps := 1 << (int(g.Interpolation) * (in[0].Rank() - 2)) // 1, 2 or 4 along each spatial axis
	return 2 * float64(out.Len()) * float64(taps)
}
