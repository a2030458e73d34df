package kernel

import "math"

// An Epilogue is what a product or a window does to its sums while they are still in registers.
type Epilogue struct {
	Residual  Matrix // added, unless it is empty; it may be the output itself
	Clamps    bool   // then the result is held between Low and High; a NaN stays one
	Low, High float32
}

func (e *Epilogue) apply(sum float32, row, column int) float32 {
	if e.Residual.Data != nil {
		sum += e.Residual.Data[row*e.Residual.Pitch+column]
	}
	if e.Clamps {
		sum = min(max(sum, e.Low), e.High)
	}
	return sum
}

// tileArgs is what the assembly of products and windows reads, with distances in bytes. It moves in, out, residual,
// starts and ahead on as it goes, so that a call for the next rows need only set the number of tiles and the steps.
type tileArgs struct {
	tiles                 int
	in, starts            uintptr
	inPitch, inStep       int
	inGap, weightGap      int // between the taps of a run
	taps, tapsEnd         uintptr
	unrolled, rest        int // of the inner loop, and what that leaves
	tail                  int // lanes in the last vector, or 0 for all
	weights, bias, ahead  uintptr
	aheadStep             int
	out, residual         uintptr
	pitch, residualPitch  int
	outStep, residualStep int
	hasLow, hasHigh       int
	low, high, divisor    float32
}

// aim checks the output and the residual, and points the arguments at them.
func (p *tileArgs) aim(out Matrix, e *Epilogue, rows, columns int) {
	p.out, p.pitch = out.address(rows, columns), 4*out.Pitch
	p.residual, p.residualPitch, p.hasLow, p.hasHigh = 0, 0, 0, 0
	if e.Residual.Data != nil {
		p.residual, p.residualPitch = e.Residual.address(rows, columns), 4*e.Residual.Pitch
	}
	if e.Clamps {
		// A ReLU has no upper bound, and on some cores a comparison takes the place of a multiply-add.
		if p.hasLow, p.low, p.high = 1, e.Low, e.High; e.High <= math.MaxFloat32 {
			p.hasHigh = 1
		}
	}
}

// cover runs a kernel over all rows, given the kernel for each height of tile. A tile of one or two rows has too few
// sums to keep the core busy, so that such a remainder shares the rows of the last whole tile.
func (p *tileArgs) cover(rows int, kernel func(height int) func(*tileArgs)) {
	whole, rest := rows/TileRows, rows%TileRows
	if whole > 0 && rest > 0 && rest < TileRows/2 {
		whole, rest = whole-1, rest+TileRows
	}
	if whole > 0 {
		p.repeat(whole, TileRows, kernel(TileRows))
	}
	if rest > TileRows {
		p.repeat(1, rest/2, kernel(rest/2))
		rest -= rest / 2
	}
	if rest > 0 {
		p.repeat(1, rest, kernel(rest))
	}
}

// repeat runs a kernel on the next tiles, of which there is at least one.
func (p *tileArgs) repeat(tiles, height int, kernel func(*tileArgs)) {
	p.tiles, p.inStep = tiles, height*p.inPitch
	p.outStep, p.residualStep = height*p.pitch, height*p.residualPitch
	kernel(p)
}
