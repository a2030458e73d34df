package ir

import (
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// BitCast reads the bits of each element of x as another number type of the same width.
type BitCast struct {
	To tensor.Type
}

// Infer implements Op.
func (b BitCast) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", numbers, false})
	if err != nil {
		return nil, err
	}
	if !numbers.contains(b.To) || b.To.Bits() != in[0].Type.Bits() {
		return nil, fmt.Errorf("cannot read %v as %v, expected a number type of the same width", in[0].Type, b.To)
	}
	return []Info{in[0].As(b.To)}, nil
}
