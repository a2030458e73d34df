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
	case Viewer, Concat, Pad, Gather, ShapeOf:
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
