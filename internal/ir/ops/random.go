package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Random fills the shape in its input with float32 numbers, from 0 up to 1 or from the standard normal distribution.
type Random struct {
	Normal bool
	Seeded bool   // every run gives the same numbers
	Seed   uint64 // without Seeded, it only keeps two ops from being equal
}

// DataDependent implements ir.DataDependent, so that nothing takes the result for a constant.
func (Random) DataDependent() {}

// ShapeInputs implements ir.HasShapeInputs.
func (Random) ShapeInputs() []int { return []int{0} }

// Infer implements ir.Op.
func (Random) Infer(in []ir.Info) ([]ir.Info, error) {
	if len(in) != 1 {
		return nil, fmt.Errorf("got %d inputs, expected 1", len(in))
	}
	return Expand{}.Infer([]ir.Info{{Type: tensor.Float32}, in[0]})
}
