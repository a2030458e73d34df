package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func recurrents() family {
	return family{"Recurrent networks", lowerings{"UNIDIRECTIONAL_SEQUENCE_LSTM": sequenceLSTM}}
}

// The first of each group of an LSTM's inputs. The gates are in the order input, forget, candidate, output.
const (
	lstmWeights     = 1
	lstmRecurrent   = 5
	lstmPeepholes   = 9
	lstmBiases      = 12
	lstmProjection  = 16
	lstmHiddenState = 18
	lstmCellState   = 19
	lstmNorms       = 20
)

// sequenceLSTM is the cell of Keras. Its state is a variable that LiteRT keeps between runs; here each starts afresh.
func sequenceLSTM(n *node) {
	const activationField, cellClipField, timeMajorField, diagonalField = 0, 1, 3, 5
	const tanhCode = 4
	coupledGates := !n.has(lstmWeights)
	isVariant := coupledGates || n.has(lstmPeepholes+1) || n.has(lstmProjection) || n.has(lstmNorms+1) ||
		n.options.flag(diagonalField)
	switch {
	case n.inputTensor(0).quantised():
		n.refusef("integer activations are not supported")
	case isVariant:
		n.refusef("coupled gates, peepholes, projections, layer norms and diagonal weights are not supported")
	case n.options.enum(activationField) != tanhCode:
		n.refusef("only the activation tanh is supported")
	}

	// The primitive takes the gates in the order input, output, forget, candidate.
	gates := func(first int, read func(i int) *ir.Value) *ir.Value {
		return n.concat(-1, read(first), read(first+3), read(first+1), read(first+2))
	}
	transposed := func(i int) *ir.Value { return n.weights(i, 1, 0) }
	timeMajor := func(x *ir.Value) *ir.Value {
		if n.options.flag(timeMajorField) {
			return x
		}
		return n.transpose(x, 1, 0, 2)
	}

	x := timeMajor(n.in(0))
	op := ops.Recurrent{Cell: ops.LSTM, CellClip: n.options.float(cellClipField), Activations: [3]ops.Activation{
		{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation}, {Kind: ops.TanhActivation},
	}}
	first := func(i int) *ir.Value {
		if n.inputTensor(i).variable {
			return nil
		}
		return n.in(i)
	}

	projected := n.Map(ir.Add, n.Add(ops.MatMul{}, x, gates(lstmWeights, transposed)), gates(lstmBiases, n.in))
	y := n.Add(op, projected, gates(lstmRecurrent, transposed), nil, first(lstmHiddenState), first(lstmCellState))
	n.out(timeMajor(y))
}
