package ir

import (
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// Random fills the shape in its input with float32 numbers, from 0 up to 1 or from the standard normal distribution.
type Random struct {
	Normal bool
	Seeded bool   // every run gives the same numbers
	Seed   uint64 // without Seeded, it only keeps two ops from being equal
}

// DataDependent implements DataDependent, so that nothing takes the result for a constant.
func (Random) DataDependent() {}

// Infer implements Op.
func (Random) Infer(in []Info) ([]Info, error) {
	if len(in) != 1 {
		return nil, fmt.Errorf("got %d inputs, expected 1", len(in))
	}
	return Expand{}.Infer([]Info{{Type: tensor.Float32}, in[0]})
}
