package ops

import (
	"errors"
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
)

// Range counts from its first input up to, but not including, its second, in steps of its third.
type Range struct{}

// ShapeInputs implements ir.HasShapeInputs.
func (Range) ShapeInputs() []int { return []int{0, 1, 2} }

// Infer implements ir.Op.
func (Range) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the start", ir.NumberTypes), ir.Required("the limit", ir.SameType),
		ir.Required("the step", ir.SameType))
	if err != nil {
		return nil, err
	}

	if err := errors.Join(ir.ExpectOneElement("the start", in[0]), ir.ExpectOneElement("the limit", in[1]),
		ir.ExpectOneElement("the step", in[2])); err != nil {
		return nil, err
	}
	if in[0].Const == nil || in[1].Const == nil || in[2].Const == nil {
		return ir.OneOutput(in[0].Type, ir.UnknownShape(1))
	}

	start, limit, step := ir.ToFloat64(in[0].Const)[0], ir.ToFloat64(in[1].Const)[0], ir.ToFloat64(in[2].Const)[0]
	distance := limit - start
	if ir.IsInteger(in[0].Type) && math.Abs(distance) < 1<<62 {
		distance = float64(ir.ToInt64(in[1].Const)[0] - ir.ToInt64(in[0].Const)[0]) // exact beyond 2⁵³
	}
	count := max(0, math.Ceil(distance/step))
	if step == 0 || !(count <= math.MaxInt32) {
		return nil, fmt.Errorf("cannot count from %v to %v in steps of %v", start, limit, step)
	}
	return ir.OneOutput(in[0].Type, ir.Shape{int(count)})
}
