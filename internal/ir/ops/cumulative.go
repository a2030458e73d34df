package ops

import "github.com/anylane/anylane/internal/ir"

// Cumulative is the running sum or product of x along the axis in its second input.
type Cumulative struct {
	Product   bool
	Exclusive bool // an element is not part of its own result
	Reverse   bool
}

// ShapeInputs implements ir.HasShapeInputs.
func (Cumulative) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (Cumulative) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.NumberTypes), ir.Required("the axis", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	_, err = singleAxis(in[1], in[0].Rank())
	return []ir.Info{in[0].Like()}, err
}

// LogCumSumExp is the logarithm of the running sum of the exponentials of x along an axis, without their overflow.
type LogCumSumExp struct {
	Axis int
}

// Infer implements ir.Op.
func (l LogCumSumExp) Infer(in []ir.Info) ([]ir.Info, error) { return Softmax{Axis: l.Axis}.Infer(in) }
