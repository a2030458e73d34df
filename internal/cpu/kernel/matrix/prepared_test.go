package matrix

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/testing/guarded"
)

func TestAPreparedCallGivesTheSameBits(t *testing.T) {
	for _, format := range []Format{Int8, Int8Depthwise} {
		eachKernel(t, format, func(t *testing.T, k *Kernel, r *rand.Rand) {
			for rows := 1; rows <= 3*k.MR && k.CanPrepare(); rows++ {
				for _, columns := range []int{1, k.ColumnStep, k.NR + 3, 2*k.NR + k.ColumnStep, 3 * k.NR} {
					c := randomInt8Call(r, k, rows, columns)
					arrange(k, c)
					checkPrepared(t, k, c)
					if k.CanRequantise(Requantised, columns, false) {
						width := k.Padded(columns)
						c.Requantise = &Requantisation{
							Output: Requantised, Quantiser: Quantiser{Low: 3, High: 250, Signed: rows%2 == 0},
							Scale: slices.Repeat([]float32{1. / (1 << 24)}, width), Shift: slices.Repeat([]float32{128}, width),
							Out: guarded.Bytes(r, rows, columns, 1),
						}
						checkPrepared(t, k, c)
					}
				}
			}
		})
	}
}

// checkPrepared runs a call as it is and then prepared, on the same output with the same bytes between its rows.
func checkPrepared(t *testing.T, k *Kernel, c *Call) {
	bare := &Call{
		Starts: slices.Clone(c.Starts), Taps: c.Taps, Depth: c.Depth, B: c.B, Skip: c.Skip, Bias: c.Bias,
		C: kernel.Bytes{Pitch: c.C.Pitch}, Columns: c.Columns,
	}
	out := c.C.Data
	if c.Requantise != nil {
		out, bare.Requantise = c.Requantise.Out.Data, new(*c.Requantise)
	}

	before := slices.Clone(out)
	k.Multiply(c)
	want := slices.Clone(out)
	prepared := k.Prepare(bare)
	for range 2 {
		copy(out, before)
		prepared.Multiply(new(Call), c.A, out)
		if !slices.Equal(out, want) {
			t.Fatalf("%d×%d×%d, requantised %v: the results differ", len(c.Starts), c.Columns, c.Depth, c.Requantise != nil)
		}
	}

	defer func() {
		if recover() == nil {
			t.Error("a short output reached the assembly")
		}
	}()
	prepared.Multiply(new(Call), c.A, out[:prepared.outBytes-1])
}
