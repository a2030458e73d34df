package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The inputs of an IntegerLSTM, for T steps of N sequences, G gates, a cell state of H and a hidden state of P. Without a
// projection P is H. All after the first two are optional.
const (
	IntegerLSTMSums           = iota // int32 [T, N, G·H]: each step's input, less its zero point, times its weights
	IntegerLSTMCellState             // int16 [N, H]
	IntegerLSTMHiddenState           // int8 [N, P]; zeros if it is left out
	IntegerLSTMWeights               // int8 [P, G·H], by which the hidden state less its zero point is multiplied
	IntegerLSTMBias                  // int32 [G·H], which is added to the sums
	IntegerLSTMPeepholes             // int16 [(G−1)·H]
	IntegerLSTMNormScale             // int16 [G·H]: with this, each gate is normalised
	IntegerLSTMNormBias              // int32 [G·H]
	IntegerLSTMProjection            // int8 [H, P]
	IntegerLSTMProjectionBias        // int32 [P]
	IntegerLSTMInputs                // their number
)

// An IntegerGate says how a gate's terms are brought to its units. They are added in the order of the fields, and the total
// saturates to an int16 after each. It is Q3.12 by the time that it is activated.
type IntegerGate struct {
	Input, Recurrent, Peephole fixedpoint.Multiplier
	Norm                       fixedpoint.LayerNorm
}

// IntegerLSTM is the LSTM of Li and Alvarez, "On the quantization of recurrent neural networks" (2021). It is defined to the bit,
// because a cell feeds a rounding back for many steps. Its outputs are the hidden state after every step [T, N, P], the last
// hidden state and the last cell state.
//
// With the activated gates in Q0.15, and int32 arithmetic that wraps round, a step is
//
//	cell   = saturate16(Forget(forget · cell) + Update(input · candidate))
//	hidden = saturate8(Hidden(output · tanh cell) + HiddenZeroPoint)
//	state  = hidden, or saturate8(Projection((hidden − HiddenZeroPoint) × the projection + its bias) + StateZeroPoint)
type IntegerLSTM struct {
	Cell  Cell           // LSTM or CIFG
	Gates [4]IntegerGate // in the order of that cell

	Forget, Update, Hidden, Projection fixedpoint.Multiplier
	HiddenZeroPoint, StateZeroPoint    int8

	CellBits       int   // before the point of the cell state
	CellClip       int16 // if above zero, bounds the cell state
	ProjectionClip int8  // if above zero, bounds the integers of a projected state
}

func (l IntegerLSTM) String() string { return "Integer" + cells[l.Cell].name }

// Infer implements ir.Op.
func (l IntegerLSTM) Infer(in []ir.Info) ([]ir.Info, error) {
	bytes, shorts, ints := ir.OnlyType(tensor.Int8), ir.OnlyType(tensor.Int16), ir.OnlyType(tensor.Int32)
	in, err := ir.CheckInputs(in, ir.Required("the sums", ints), ir.Required("the cell state", shorts),
		ir.Optional("the hidden state", bytes), ir.Optional("the recurrent weights", bytes), ir.Optional("the bias", ints),
		ir.Optional("the peepholes", shorts), ir.Optional("the scale of the norms", shorts),
		ir.Optional("the bias of the norms", ints), ir.Optional("the projection", bytes),
		ir.Optional("the bias of the projection", ints))
	if err := cmp.Or(err, l.checkParameters()); err != nil {
		return nil, err
	}

	sums, gates := in[IntegerLSTMSums], l.Cell.Gates()
	steps, batch := sums.Dim(0), sums.Dim(1)
	sizes := cellSizes{cell: in[IntegerLSTMCellState].Dim(1)}
	if err := sizes.project(in[IntegerLSTMProjection], in[IntegerLSTMProjectionBias]); err != nil {
		return nil, err
	}

	out := []ir.Info{
		{Type: tensor.Int8, Shape: ir.Shape{steps, batch, sizes.state}},
		{Type: tensor.Int8, Shape: ir.Shape{batch, sizes.state}},
		{Type: tensor.Int16, Shape: ir.Shape{batch, sizes.cell}},
	}
	return out, cmp.Or(
		ir.ExpectShape("the projected input", sums, steps, batch, sizes.times(gates)),
		ir.ExpectShape("the cell state", in[IntegerLSTMCellState], batch, sizes.cell),
		ir.ExpectShape("the hidden state", in[IntegerLSTMHiddenState], batch, sizes.state),
		ir.ExpectShape("the matrix of recurrent weights", in[IntegerLSTMWeights], sizes.state, sizes.times(gates)),
		ir.ExpectShape("the bias", in[IntegerLSTMBias], sizes.times(gates)),
		sizes.checkGates(gates, in[IntegerLSTMPeepholes], in[IntegerLSTMNormScale], in[IntegerLSTMNormBias]))
}

func (l IntegerLSTM) checkParameters() error {
	multipliers := []fixedpoint.Multiplier{l.Forget, l.Update, l.Hidden, l.Projection}
	for _, gate := range l.Gates {
		multipliers = append(multipliers, gate.Input, gate.Recurrent, gate.Peephole, gate.Norm.Result)
	}
	switch {
	case !l.Cell.HasCellState():
		return errors.New("an integer cell must be an LSTM")
	case l.CellBits < 0 || l.CellBits > fixedpoint.MostIntegerBits:
		return fmt.Errorf("the cell state has %d bits before its point, expected 0 to %d", l.CellBits, fixedpoint.MostIntegerBits)
	case slices.ContainsFunc(multipliers, func(m fixedpoint.Multiplier) bool { return !m.IsValid() }):
		return errors.New("a ratio of its scales is not a number from 0 to 2³¹")
	}
	return nil
}

// Flops implements ir.FlopCounter.
func (IntegerLSTM) Flops(in []ir.Info, out ir.Shape) float64 {
	return recurrentFlops(out, ir.InputAt(in, IntegerLSTMWeights), ir.InputAt(in, IntegerLSTMProjection))
}
