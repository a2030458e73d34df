package matrix

import (
	"math"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// In the bfloat16 formats an element of A or of B is a pair: two bfloat16 that follow each other along the depth. Everything else
// is as for Float32. Each instruction set rounds the sums in its own way, and all take denormal numbers for zero.

// A Rounding is the operands for turning rows of float32 into bfloat16, to the nearest.
type Rounding struct {
	Out           kernel.Bytes // whose rows are RoundedSize long, and end with zeros
	In            kernel.Matrix
	Rows, Columns int
	args          roundArgs
}

// roundArgs is what the assembly reads, with pitches in bytes.
type roundArgs struct {
	out, a           uintptr
	outPitch, aPitch int
	rows             int
	vectors, tail    int
}

// roundedStep is a multiple of every instruction set's lanes, and of the bfloat16 in its depth step.
const roundedStep = 16

// RoundedSize returns the most bytes that RoundToBFloat16 writes for a row. The zeros fill at least the kernel's last depth step.
func RoundedSize(columns int) int { return 2 * ((columns + roundedStep - 1) &^ (roundedStep - 1)) }

// RoundToBFloat16 takes at least one row and column.
func (k *Kernel) RoundToBFloat16(r *Rounding) {
	p := &r.args
	p.out, p.outPitch = r.Out.Address(r.Rows, RoundedSize(r.Columns)), r.Out.Pitch
	p.a, p.aPitch = r.In.Address(r.Rows, r.Columns), 4*r.In.Pitch
	if k.round != nil {
		p.rows, p.vectors, p.tail = r.Rows, r.Columns/k.roundLanes, r.Columns%k.roundLanes
		k.round(p)
		return
	}

	for i := range r.Rows {
		out := kernel.As[uint16](r.Out.From(i).Data[:RoundedSize(r.Columns)])
		for j, v := range r.In.Row(i, r.Columns) {
			out[j] = toBFloat16(v)
		}
		clear(out[r.Columns:])
	}
}

// toBFloat16 is what the instructions do to one number: a tie goes to even, and a NaN is made quiet.
func toBFloat16(v float32) uint16 {
	const quiet = 0x40
	bits := math.Float32bits(v)
	if math.IsNaN(float64(v)) {
		return uint16(bits>>16) | quiet
	}
	odd := bits >> 16 & 1
	return uint16((bits + 0x7fff + odd) >> 16)
}

// pairProduct returns the sum of the products of two pairs.
func pairProduct(a, b uint32) float32 {
	const upper = 0xffff0000
	return math.Float32frombits(a<<16)*math.Float32frombits(b<<16) + math.Float32frombits(a&upper)*math.Float32frombits(b&upper)
}

func multiplyBFloat16(c *Call) {
	a, b, bias := kernel.As[uint32](c.A), kernel.As[uint32](c.B.Data), kernel.As[float32](c.Bias)
	for column := 0; column < c.Columns; column += fallbackNR {
		for row, start := range c.Starts {
			sums, weights := [fallbackNR]float32(bias[column:]), b[column*c.B.Depth+fallbackNR*c.Skip:]
			for _, tap := range c.Taps {
				for _, pair := range a[(start+tap)/4:][:c.Depth] {
					for j := range sums {
						sums[j] += pairProduct(pair, weights[j])
					}
					weights = weights[fallbackNR:]
				}
			}
			c.storeFloats(row, column, sums)
		}
	}
}
