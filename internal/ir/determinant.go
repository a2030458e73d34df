package ir

import "fmt"

// Determinant reduces each square matrix in x [..., M, M] to a number.
type Determinant struct{}

// Infer implements Op.
func (Determinant) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false})
	if err != nil {
		return nil, err
	}
	x := in[0]
	if x.Unranked {
		return unranked(x.Type)
	}
	if _, square := agree(x.Dim(-1), x.Dim(-2)); x.Rank() < 2 || !square {
		return nil, fmt.Errorf("the input has shape %v, expected square matrices", x.Shape)
	}
	return one(x.Type, x.Shape[:x.Rank()-2])
}
