package matrix

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/x448/float16"
)

// A Float16 kernel multiplies halves, and sums runs of up to HalfRun terms in half precision. The runs are added up in
// float32, so that a long sum neither overflows nor loses its later terms. The bias is in no run, so that a large one does not
// swallow the terms.
//
// If Call.Totals is given, the bias is added in float32 and the totals go there. Otherwise the totals and the bias are rounded
// to halves, and their sum goes to C by way of the residual and the clamp. C then has an even number of columns.

// HalfRun is the most terms that are summed in half precision.
const HalfRun = 32

// tileTotals is where a kernel keeps the totals of one tile on their way to C: 6 rows of 32.
type tileTotals [6 * 32]float32

// aimHalves is aimOutput for what only a Float16 kernel has. It reports whether that is all of the output.
func (k *Kernel) aimHalves(c *Call) bool {
	p := &c.args
	if c.Totals.Data != nil {
		p.out, p.pitch, p.tileTotals = c.Totals.Address(len(c.Starts), k.Padded(c.Columns)), 4*c.Totals.Pitch, 0
		return true
	}
	if c.Columns%2 != 0 || k.MR*k.NR > len(c.tileTotals) {
		panic("matrix: a tile of halves is odd or too large")
	}
	p.tileTotals = kernel.Address(c.tileTotals[:])
	return false
}

func multiplyFloat16(c *Call) {
	for row, start := range c.Starts {
		for column := range c.Columns {
			total, bias := c.totalOfHalves(start, column), kernel.As[float32](c.Bias)[column]
			if c.Totals.Data != nil {
				c.Totals.Data[row*c.Totals.Pitch+column] = total + bias
				continue
			}

			result := roundToHalf(roundToHalf(total) + roundToHalf(bias))
			if c.Residual.Data != nil {
				result += kernel.As[float16.Float16](c.Residual.Data[row*c.Residual.Pitch:])[column].Float32()
			}
			kernel.As[float16.Float16](c.C.Data[row*c.C.Pitch:])[column] = float16.Fromfloat32(c.Clamp.Apply(result))
		}
	}
}

func roundToHalf(v float32) float32 { return float16.Fromfloat32(v).Float32() }

// totalOfHalves returns the sum of the terms for one column, and the row of A with the given start.
func (c *Call) totalOfHalves(start, column int) (total float32) {
	panel := column &^ (fallbackNR - 1)
	weights := kernel.As[float16.Float16](c.B.Data)
	at := panel*c.B.Depth + c.Skip*fallbackNR + column - panel

	run, terms := float32(0), 0
	for _, tap := range c.Taps {
		for _, x := range kernel.As[float16.Float16](c.A[start+tap:][:2*c.Depth]) {
			if terms == HalfRun {
				total += run
				run, terms = 0, 0
			}
			run = roundToHalf(run + x.Float32()*weights[at].Float32())
			terms++
			at += fallbackNR
		}
	}
	return total + run
}
