package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
)

// Determinant reduces each square matrix in x [..., M, M] to a number.
type Determinant struct{}

// Infer implements ir.Op.
func (Determinant) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes))
	if err != nil {
		return nil, err
	}
	x := in[0]
	if x.Unranked {
		return unranked(x.Type)
	}
	_, square := ir.MergeDims(x.Dim(-1), x.Dim(-2))
	if x.Rank() < 2 || !square {
		return nil, fmt.Errorf("the input has shape %v, expected square matrices", x.Shape)
	}
	return ir.OneOutput(x.Type, x.Shape[:x.Rank()-2])
}
