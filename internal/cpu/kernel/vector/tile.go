package vector

import "github.com/anylane/anylane/internal/cpu/kernel"

// An Epilogue is what a kernel does to its sums while they are still in registers.
type Epilogue struct {
	Residual kernel.Matrix // added first, unless it is empty; it may be the output itself
	Clamp    kernel.Clamp
}

func (e *Epilogue) apply(sum float32, row, column int) float32 {
	if e.Residual.Data != nil {
		sum += e.Residual.Data[row*e.Residual.Pitch+column]
	}
	return e.Clamp.Apply(sum)
}

// tileArgs is what the assembly of windows and transforms reads, with distances in bytes. It moves in, out and residual on
// as it goes, so that a call for the next pixels need only set the number of tiles and the steps.
type tileArgs struct {
	tiles                 int
	in, scratch           uintptr
	inPitch, inStep       int
	inGap, weightGap      int // between the taps of a run
	taps, tapsEnd         uintptr
	unrolled, rest        int // the bytes of the channels in whole tiles, and in whole vectors
	tail                  int // lanes in the last vector, or 0 for all
	weights, bias         uintptr
	out, residual         uintptr
	pitch, residualPitch  int
	outStep, residualStep int
	hasLow, hasHigh       int
	low, high, divisor    float32
}

// aimOutput checks the output and the residual, and points the arguments at them.
func (p *tileArgs) aimOutput(out kernel.Matrix, e *Epilogue, rows, columns int) {
	p.out, p.pitch = out.Address(rows, columns), 4*out.Pitch
	p.residual, p.residualPitch = 0, 0
	if e.Residual.Data != nil {
		p.residual, p.residualPitch = e.Residual.Address(rows, columns), 4*e.Residual.Pitch
	}
	p.hasLow, p.hasHigh = e.Clamp.Flags()
	p.low, p.high = e.Clamp.Low, e.Clamp.High
}

// run calls a kernel for the next tiles, of which there is at least one.
func (p *tileArgs) run(tiles, height int, assembly func(*tileArgs)) {
	p.tiles, p.inStep = tiles, height*p.inPitch
	p.outStep, p.residualStep = height*p.pitch, height*p.residualPitch
	assembly(p)
}
