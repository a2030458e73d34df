package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// cellTablesKey is the key of an engine's tables for a cell state with so many bits before its point.
type cellTablesKey int

func lowerIntegerLSTM(d *clruntime.Device, op ops.IntegerLSTM, in []ir.Info) (clruntime.Preparer, error) {
	has := func(input int) bool { return !ir.InputAt(in, input).Absent() }
	class := cellClass{
		cell: op.Cell, peepholes: has(ops.IntegerLSTMPeepholes), norms: has(ops.IntegerLSTMNormScale),
		projection: has(ops.IntegerLSTMProjection),
	}
	if err := d.CheckType(tensor.Int64); err != nil && class.norms {
		return nil, err
	}
	s := kernels.Spec{Kernel: "integer_lstm", Defines: fmt.Sprint("VALUE4=uint4 WEIGHTS=", kernels.Flag(has(ops.IntegerLSTMWeights)))}

	return func(e *clruntime.Engine) (backend.Operator, error) {
		tables, err := e.SharedConstant(cellTablesKey(op.CellBits), func() *tensor.Tensor {
			all := slices.Concat(fixedpoint.Sigmoid()[:], fixedpoint.Tanh(fixedpoint.GateBits)[:], fixedpoint.Tanh(op.CellBits)[:])
			return tensor.Of(all, len(all))
		})
		plan := func(b backend.Builder, in, out []backend.Operand) error {
			c := newCellTurns(class, optional(in, ops.IntegerLSTMHiddenState), in[ops.IntegerLSTMCellState], out)
			width := op.Cell.Gates() * c.size
			added := func(input, length int) backend.Operand { return orZeros(b, optional(in, input), tensor.Int32, length) }

			operands := []backend.Operand{
				intTable(b, integerCellSettings(op)), tables, in[ops.IntegerLSTMSums], added(ops.IntegerLSTMBias, width),
				optional(in, ops.IntegerLSTMWeights), orZeros(b, c.firstState, tensor.Int8, c.stateSize), c.firstCell,
				optional(in, ops.IntegerLSTMPeepholes),
			}
			if c.norms {
				operands = append(operands, in[ops.IntegerLSTMNormScale], added(ops.IntegerLSTMNormBias, width))
			}
			operands = append(operands, optional(in, ops.IntegerLSTMProjection), added(ops.IntegerLSTMProjectionBias, c.stateSize),
				c.workArea(b, tensor.Int32), out[0], out[1], out[2])

			c.emit(e, b, s, func(l *clruntime.Launch) { addOperands(l, operands...) })
			return nil
		}
		return backend.Operator{Plan: plan}, err
	}, nil
}

// integerCellSettings returns the settings of integer_lstm.cl.
func integerCellSettings(op ops.IntegerLSTM) (settings []int) {
	gates := op.Gates[:]
	if op.Cell == ops.CIFG { // it has no input gate
		gates = slices.Concat([]ops.IntegerGate{{}}, gates[:3])
	}

	var inputs, recurrent, peepholes, norms, variances []int
	for _, g := range gates {
		inputs = appendMultipliers(inputs, g.Input)
		recurrent = appendMultipliers(recurrent, g.Recurrent)
		peepholes = appendMultipliers(peepholes, g.Peephole)
		norms = appendMultipliers(norms, g.Norm.Result)
		variances = append(variances, int(g.Norm.LeastVariance), fixedpoint.InverseRootSteps, 0, 0)
	}
	settings = slices.Concat(inputs, recurrent, peepholes, norms, variances)
	settings = appendMultipliers(settings, op.Forget, op.Update, op.Hidden, op.Projection)
	settings = append(settings, int(op.HiddenZeroPoint), int(op.StateZeroPoint), 0, 0)

	bounds := func(clip, most int) []int {
		if clip > 0 {
			return []int{-clip, clip}
		}
		return []int{-most - 1, most}
	}
	return slices.Concat(settings, bounds(int(op.CellClip), math.MaxInt16), bounds(int(op.ProjectionClip), math.MaxInt8))
}

// appendMultipliers appends the quads that fixed_point.cl takes.
func appendMultipliers(list []int, multipliers ...fixedpoint.Multiplier) []int {
	for _, m := range multipliers {
		list = append(list, int(m.Mantissa), max(m.Exponent, 0), max(-m.Exponent, 0), kernels.Flag(!m.TiesUp))
	}
	return list
}
