package ops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Triangles makes a bank of triangular filters [rows, filters], such as the mel filters. Its inputs are the corners, which are
// filters + 2 whole numbers in float64, and the count of rows. Column j rises from 0 in the row of corner j to 1 in that of the
// next, and falls to 0 in that of the one after.
type Triangles struct {
	To tensor.Type // Float32 or Float64
}

// ShapeInputs implements ir.HasShapeInputs.
func (Triangles) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (t Triangles) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the corners", ir.FloatTypes), ir.Required("the count of rows", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	if in[0].Type != tensor.Float64 || t.To != tensor.Float32 && t.To != tensor.Float64 {
		return nil, fmt.Errorf("cannot make filters of %v from corners of %v", t.To, in[0].Type)
	}
	shape, err := ir.ExpectRank("the corners", in[0], 1)
	if err != nil {
		return nil, err
	}
	rows, err := singleDimension("the count of rows", in[1])
	if err != nil {
		return nil, err
	}

	filters := shape[0]
	if filters != ir.Unknown {
		filters = max(0, filters-2)
	}
	return ir.OneOutput(t.To, ir.Shape{rows, filters})
}
