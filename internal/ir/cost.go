package ir

// A Costly op does more than a few operations for each element of its output.
type Costly interface {
	// Flops counts the operations of the plain algorithm, with a multiply-add as two, for whole shapes.
	Flops(in []Info, out Shape) float64
}

// Flops estimates the arithmetic of op on whole shapes. Moving elements counts as none.
func Flops(op Op, in []Info, out Shape) float64 {
	switch op := op.(type) {
	case Costly:
		return op.Flops(in, out)
	case Viewer, Concat, Pad, Spread, Gather, GatherElements, GatherND, ShapeOf, ShapeCheck:
		return 0
	}
	return float64(max(out.Len(), At(in, 0).Len()))
}

// Flops implements Costly.
func (Conv) Flops(in []Info, out Shape) float64 {
	return 2 * float64(out.Len()) * float64(in[1].Shape[1:].Len())
}

// Flops implements Costly.
func (MatMul) Flops(in []Info, out Shape) float64 {
	return 2 * float64(out.Len()) * float64(in[0].Dim(-1))
}

// Flops implements Costly.
func (p Pool) Flops(_ []Info, out Shape) float64 {
	flops := float64(out.Len())
	for _, size := range p.Size {
		flops *= float64(size)
	}
	return flops
}

// Flops implements Costly.
func (c Chain) Flops(_ []Info, out Shape) float64 { return float64(out.Len()) * float64(len(c.Links)) }

// Flops implements Costly.
func (f Fused) Flops(in []Info, out Shape) float64 {
	return Flops(f.Head, in[:f.Split], out) + f.Tail.Flops(nil, out)
}

// Flops implements Costly.
func (c ConvTranspose) Flops(in []Info, _ Shape) float64 {
	return 2 * float64(in[0].Len()) * float64(in[1].Shape[:in[1].Rank()-1].Len()/c.Groups)
}

// Flops implements Costly.
func (p PoolPlaces) Flops(in []Info, out Shape) float64 { return Pool{Window: p.Window}.Flops(in, out) }

// Flops implements Costly.
func (Recurrent) Flops(in []Info, _ Shape) float64 {
	return 2 * float64(in[RecurrentInput].Len()) * float64(in[RecurrentWeights].Dim(0))
}

// Flops implements Costly. A line takes its length times the sum of that length's prime factors.
func (d DFT) Flops(in []Info, out Shape) float64 {
	_, length, _ := d.Signal(in)
	sum := 0.0
	for length > 1 && out.Len() > 0 { // only an empty signal can be so long that this takes time
		factor := SmallestFactor(length)
		sum, length = sum+float64(factor), length/factor
	}
	return 4 * float64(out.Len()) * sum
}

// Flops implements Costly.
func (Determinant) Flops(in []Info, _ Shape) float64 {
	return 2.0 / 3 * float64(in[0].Len()) * float64(in[0].Dim(-1))
}

// Flops implements Costly. Where the samples depend on the regions, it takes the usual 2 by 2.
func (r RoiAlign) Flops(_ []Info, out Shape) float64 {
	return 8 * float64(out.Len()) * float64(max(r.Samples*r.Samples, 4))
}

// Flops implements Costly.
func (g GridSample) Flops(in []Info, out Shape) float64 {
	return 2 * float64(out.Len()) * float64(int(1)<<(int(g.Interpolation)*(in[0].Rank()-2)))
}
