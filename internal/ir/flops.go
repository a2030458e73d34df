package ir

// A FlopCounter op does more than a few operations for each element of its output.
type FlopCounter interface {
	// Flops counts the operations of the plain algorithm, with a multiply-add as two, for whole shapes.
	Flops(in []Info, out Shape) float64
}

// A DataMovement op copies elements and computes nothing.
type DataMovement interface {
	DataMovement()
}

// Flops estimates the arithmetic of op on whole shapes. Moving elements counts as none.
func Flops(op Op, in []Info, out Shape) float64 {
	switch op := op.(type) {
	case FlopCounter:
		return op.Flops(in, out)
	case Viewer, DataMovement, ShapeOf, ShapeCheck:
		return 0
	}
	return float64(max(out.Len(), InputAt(in, 0).Len()))
}

// Flops implements FlopCounter.
func (c Chain) Flops(_ []Info, out Shape) float64 { return float64(out.Len()) * float64(len(c.Links)) }

// Flops implements FlopCounter.
func (f Fused) Flops(in []Info, out Shape) float64 {
	return Flops(f.Anchor, in[:f.AnchorInputs], out) + f.Epilogue.Flops(nil, out)
}
