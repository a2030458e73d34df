package ops

import "github.com/anylane/anylane/internal/ir"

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

// Flops implements ir.FlopCounter. A line takes its length times the sum of that length's prime factors.
func (d DFT) Flops(in []ir.Info, out ir.Shape) float64 {
	_, length, _ := d.Signal(in)
	sum := 0.0
	for length > 1 && out.Len() > 0 { // only an empty signal can be so long that this takes time
		factor := SmallestFactor(length)
		sum += float64(factor)
		length /= factor
	}
	return 4 * float64(out.Len()) * sum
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
