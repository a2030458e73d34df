package matrix

// This file turns the int32 accumulators of an integer product into its results. The scheme is the affine one of Jacob et
// al. (2018), with the scale applied in float32, as in XNNPACK's fp32 requantisation.

import "github.com/anylane/anylane/internal/cpu/kernel"

// An Output is what becomes of an accumulator.
type Output uint8

// The outputs. Each builds on the one before.
const (
	// Accumulated is int32: the accumulator, less ZeroPoints[j] · RowSums[i] if there are zero points.
	Accumulated Output = iota
	// Dequantised is float32: that · Scale[j] + Shift[j].
	Dequantised
	// Requantised is a byte: that, clamped between Low and High and rounded to even.
	Requantised
	// RequantisedSum is a byte: that, put through the QuantisedAdd.
	RequantisedSum
	outputs
)

// A Quantiser has the constants of the outputs that are bytes. Its bounds are whole numbers from 0 to 255.
type Quantiser struct {
	Low, High float32
	Add       QuantisedAdd
	Signed    bool // the result is stored as int8, 128 less
}

// A QuantisedAdd adds a quantised residual r to a quantised value q, and requantises the sum: it gives
// q · Scale + r · ResidualScale + Shift, clamped between Low and High and rounded to even.
type QuantisedAdd struct {
	Scale, ResidualScale, Shift float32
	Low, High                   float32
}

// A Requantisation is the operands for turning accumulators into an Output.
type Requantisation struct {
	Output        Output
	Rows, Columns int
	Accumulators  []int32 // padded as a panel is, as are ZeroPoints, Scale and Shift
	Pitch         int

	ZeroPoints   []int32 // of the weights; nil if they are all 0
	RowSums      []int32 // of A, less its zero point
	RowSumsPitch int

	Scale, Shift []float32
	Quantiser
	Out      kernel.Bytes // may be the accumulators themselves, if it is as wide
	Residual kernel.Bytes // uint8

	args requantiseArgs
}

// requantiseArgs is what the assembly reads and moves on, with distances in bytes.
type requantiseArgs struct {
	out, in, residual, rowSums                     uintptr
	outPitch, inPitch, residualPitch, rowSumsPitch int
	scale, shift, zeroPoints                       uintptr
	rows, vectors, tail                            int
	low, high                                      float32
	sumScale, residualScale, sumShift              float32
	sumLow, sumHigh                                float32
	flip                                           uint32
}

// requantisers are the assembly of one instruction set, by output.
type requantisers struct {
	lanes                 int
	symmetric, asymmetric [outputs]func(*requantiseArgs) // for weights without and with zero points
}

// Requantise computes r, which has at least one row and column.
func (k *Kernel) Requantise(r *Requantisation) {
	r.check(k.Padded(r.Columns))
	p, length := &r.args, 4*r.Columns
	if r.Output >= Requantised {
		length = r.Columns
	}
	p.out, p.outPitch = r.Out.Address(r.Rows, length), r.Out.Pitch
	if r.Output == RequantisedSum {
		p.residual, p.residualPitch = r.Residual.Address(r.Rows, r.Columns), r.Residual.Pitch
	}
	if k.requantisers == nil {
		r.fallback()
		return
	}

	lanes := k.requantisers.lanes
	p.rows, p.vectors, p.tail = r.Rows, int(uint32(r.Columns)/uint32(lanes)), r.Columns&(lanes-1)
	p.in, p.inPitch = kernel.Address(r.Accumulators), 4*r.Pitch
	p.scale, p.shift = kernel.Address(r.Scale), kernel.Address(r.Shift)
	p.low, p.high, p.flip = r.Low, r.High, kernel.SignBits(r.Signed)
	p.sumScale, p.residualScale, p.sumShift = r.Add.Scale, r.Add.ResidualScale, r.Add.Shift
	p.sumLow, p.sumHigh = r.Add.Low, r.Add.High
	if r.ZeroPoints == nil {
		k.requantisers.symmetric[r.Output](p)
		return
	}
	p.zeroPoints, p.rowSums, p.rowSumsPitch = kernel.Address(r.ZeroPoints), kernel.Address(r.RowSums), 4*r.RowSumsPitch
	k.requantisers.asymmetric[r.Output](p)
}

// check panics unless the inputs hold rows of a padded width.
func (r *Requantisation) check(width int) {
	holdsAccumulators := r.Pitch >= 0 && len(r.Accumulators) >= (r.Rows-1)*r.Pitch+width
	if !holdsAccumulators || !r.holdsParameters(r.Rows, width) {
		panic("matrix: the accumulators or their parameters are smaller than their use")
	}
}

func (r *Requantisation) holdsParameters(rows, width int) bool {
	holdsScales := r.Output == Accumulated || min(len(r.Scale), len(r.Shift)) >= width
	holdsZeroPoints := r.ZeroPoints == nil ||
		len(r.ZeroPoints) >= width && r.RowSumsPitch >= 0 && len(r.RowSums) > (rows-1)*r.RowSumsPitch
	return holdsScales && holdsZeroPoints
}

func (r *Requantisation) fallback() {
	flip := byte(kernel.SignBits(r.Signed))
	for i := range r.Rows {
		out := r.Out.Data[i*r.Out.Pitch:]
		for j, sum := range r.Accumulators[i*r.Pitch:][:r.Columns] {
			if r.ZeroPoints != nil {
				sum -= r.ZeroPoints[j] * r.RowSums[i*r.RowSumsPitch]
			}
			if r.Output == Accumulated {
				kernel.As[int32](out)[j] = sum
				continue
			}

			v := float32(sum)*r.Scale[j] + r.Shift[j]
			if r.Output == Dequantised {
				kernel.As[float32](out)[j] = v
				continue
			}

			v = clampAndRound(v, r.Low, r.High)
			if r.Output == RequantisedSum {
				residual := float32(r.Residual.Data[i*r.Residual.Pitch+j])
				v = clampAndRound(v*r.Add.Scale+r.Add.Shift+residual*r.Add.ResidualScale, r.Add.Low, r.Add.High)
			}
			out[j] = byte(v) ^ flip
		}
	}
}

// clampAndRound holds v within bounds from 0 to 255. It rounds to even by adding a number whose last place is 1.
func clampAndRound(v, low, high float32) float32 {
	if !(v > low) {
		return low
	}
	return float32(min(v, high)+1<<23) - 1<<23
}
