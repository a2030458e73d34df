package ops

import (
	"errors"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Pool reduces each window of x [N, spatial..., C] to its largest element or its mean. The largest of no elements is
// the lowest finite value of the type, and their mean is 0. A window that holds a NaN gives NaN. Equal values are exactly
// their own mean.
type Pool struct {
	Window
	Average         bool
	CountIncludePad bool // a mean counts padding as zeros, but never the overhang that CeilMode allows
}

func (p Pool) String() string {
	if p.Average {
		return "AveragePool"
	}
	return "MaxPool"
}

// Infer implements ir.Op.
func (p Pool) Infer(in []ir.Info) ([]ir.Info, error) {
	if _, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes)); err != nil {
		return nil, err
	}
	if len(p.Size) == 0 {
		return nil, errors.New("the window has no size")
	}
	x, err := ir.ExpectRank("the input", in[0], len(p.Size)+2)
	if err != nil {
		return nil, err
	}
	axes, err := p.WindowAxes(x.Spatial(), nil)
	if err != nil {
		return nil, err
	}
	return ir.OneOutput(in[0].Type, windowOutputShape(x[0], axes, x[len(x)-1]))
}

// Divisor returns how many taps of output o along one axis a mean divides by.
func (p Pool) Divisor(s WindowAxis, o int) int {
	from, to := 0, s.In
	if p.CountIncludePad {
		from, to = -s.Before, s.In+s.After
	}
	first, end := s.Taps(o, from, to)
	return end - first
}

// MaxPoolIndices finds, as int64, the first largest element of each window of x [N, spatial..., C]. An index counts
// pixels within one image, in row-major order; that of a window with no elements is 0.
type MaxPoolIndices struct {
	Window
}

// Infer implements ir.Op.
func (p MaxPoolIndices) Infer(in []ir.Info) ([]ir.Info, error) {
	out, err := Pool{Window: p.Window}.Infer(in)
	if err != nil {
		return nil, err
	}
	return ir.OneOutput(tensor.Int64, out[0].Shape)
}
