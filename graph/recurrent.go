package graph

import (
	"errors"

	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// A Cell describes a recurrent layer with I inputs, a state of H and G gates, for N sequences. All but the two matrices
// is optional. To go on with a sequence in the next run, carry its last state into State with an anylane.Stream.
type Cell struct {
	InputWeights Value // [G·H, I]
	StateWeights Value // [G·H, H]
	InputBias    Value // [G·H]
	StateBias    Value // [G·H]
	State        Value // the hidden state [N, H] before the first step; zeros if left out
	Memory       Value // the same for the cell state of an LSTM
	Lengths      Value // [N] of int32 or int64: the steps of each sequence that count; the results are 0 after them
	Reverse      bool  // take the steps from last to first
}

// RNN runs a cell with one gate, of tanh, over x [steps, N, I]. It returns the state after every step [steps, N, H], and
// the last state [N, H].
func (g *Graph) RNN(x Value, cell Cell) (states, last Value) {
	out := g.recurrent(ops.Recurrent{Cell: ops.RNN, Activations: [3]ops.Activation{{Kind: ops.TanhActivation}}},
		x, cell)
	return out[0], out[1]
}

// gatedActivations has the activations of the gates, of the candidate and of the cell state.
var gatedActivations = [3]ops.Activation{{Kind: ops.SigmoidActivation}, {Kind: ops.TanhActivation},
	{Kind: ops.TanhActivation}}

// GRU is RNN with three gates, in ONNX's order: update, reset, candidate. As in PyTorch and Keras, the state is reset
// after it has been multiplied by its weights.
func (g *Graph) GRU(x Value, cell Cell) (states, last Value) {
	out := g.recurrent(ops.Recurrent{Cell: ops.GRU, Activations: gatedActivations, ResetAfter: true}, x, cell)
	return out[0], out[1]
}

// LSTM is RNN with four gates, in ONNX's order: input, output, forget, candidate. It also returns the last cell state.
func (g *Graph) LSTM(x Value, cell Cell) (states, last, memory Value) {
	out := g.recurrent(ops.Recurrent{Cell: ops.LSTM, Activations: gatedActivations}, x, cell)
	return out[0], out[1], out[2]
}

func (g *Graph) recurrent(op ops.Recurrent, x Value, cell Cell) []Value {
	op.Reverse = cell.Reverse
	results := 3
	if op.Cell != ops.LSTM {
		results = 2
	}
	return bridge.BuildAll(g.builder(), results, func(b *ir.Builder, in []*ir.Value) []*ir.Value {
		x := in[0]
		c := lower.RecurrentOperands{
			InputWeights: in[1], RecurrentWeights: in[2], InputBias: in[3], RecurrentBias: in[4],
			HiddenState: in[5], CellState: in[6], Lengths: in[7],
		}
		if c.CellState != nil && op.Cell != ops.LSTM {
			b.Fail(errors.New("only an LSTM has a Memory"))
		}

		lower.RequireRank(b, "the input", x, 3)
		lower.RequireRank(b, "StateWeights", c.RecurrentWeights, 2)
		hidden := lower.Dim(b, c.RecurrentWeights, 1)
		width := b.Map(ir.Mul, hidden, ir.Ints(op.Cell.Gates()))
		lower.RequireShape(b, "StateWeights", c.RecurrentWeights, width, hidden)
		lower.RequireShape(b, "InputWeights", c.InputWeights, width, lower.Dim(b, x, 2))
		lower.RequireShape(b, "InputBias", c.InputBias, width)
		lower.RequireShape(b, "StateBias", c.RecurrentBias, width)
		return lower.Recurrent(b, op, x, c)
	}, x, cell.InputWeights, cell.StateWeights, g.optional(cell.InputBias), g.optional(cell.StateBias),
		g.optional(cell.State), g.optional(cell.Memory), g.optional(cell.Lengths))
}
