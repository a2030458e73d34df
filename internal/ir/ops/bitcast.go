package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// BitCast reads the bits of each element of x as another number type of the same width.
type BitCast struct {
	To tensor.Type
}

// Infer implements ir.Op.
func (b BitCast) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes))
	if err != nil {
		return nil, err
	}
	if !ir.NumberTypes.Contains(b.To) || b.To.Bits() != in[0].Type.Bits() {
		return nil, fmt.Errorf("cannot read %v as %v, expected a number type of the same width", in[0].Type, b.To)
	}
	return []ir.Info{in[0].WithType(b.To)}, nil
}
