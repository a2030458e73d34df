package vector

import (
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/fixedpoint"
)

// A Rescaling is the operands of a fixed-point kernel on int32, whose sums and products wrap round. The inputs are at least as
// long as Out, which may be one of them.
type Rescaling struct {
	Out, A, B, C []int32
	By           fixedpoint.Multiplier
	Low, High    int32
	args         rescaleArgs
}

// rescaleArgs is what the assembly reads.
type rescaleArgs struct {
	out, a, b, c          uintptr
	vectors, tail         int
	gain, mantissa, shift int32 // the gain is a positive exponent as a factor, and the shift a negative one
	away                  int32 // −1 if the shift rounds a tie away from zero, and otherwise 0
	low, high             int32
}

// RescaleSums sets Out to By(A + B) + C, held between Low and High.
func (s *Set) RescaleSums(r *Rescaling) {
	if s.rescaleSums != nil {
		s.rescaleSums(s.aimRescaling(r))
		return
	}
	for i := range r.Out {
		r.Out[i] = min(max(r.By.Apply(r.A[i]+r.B[i])+r.C[i], r.Low), r.High)
	}
}

// RescaleProducts sets Out to By(A · B) + C, held between Low and High.
func (s *Set) RescaleProducts(r *Rescaling) {
	if s.rescaleProducts != nil {
		s.rescaleProducts(s.aimRescaling(r))
		return
	}
	for i := range r.Out {
		r.Out[i] = min(max(r.By.Apply(r.A[i]*r.B[i])+r.C[i], r.Low), r.High)
	}
}

func (s *Set) aimRescaling(r *Rescaling) *rescaleArgs {
	if min(len(r.A), len(r.B), len(r.C)) < len(r.Out) {
		panic("vector: the operands of a rescaling are shorter than its result")
	}
	p := &r.args
	p.out, p.a, p.b, p.c = kernel.Address(r.Out), kernel.Address(r.A), kernel.Address(r.B), kernel.Address(r.C)
	p.vectors, p.tail = s.split(len(r.Out))
	p.gain, p.mantissa, p.shift = 1<<max(r.By.Exponent, 0), r.By.Mantissa, int32(max(-r.By.Exponent, 0))
	p.low, p.high, p.away = r.Low, r.High, 0
	if p.shift > 0 && !r.By.TiesUp {
		p.away = -1
	}
	return p
}
