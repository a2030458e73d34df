package ops

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
)

// A Cell is the step of a Recurrent op.
type Cell uint8

// The cells, with the order of their gates.
const (
	RNN  Cell = iota
	GRU       // update, reset, candidate
	LSTM      // input, output, forget, candidate
)

var cells = [...]struct {
	name  string
	gates int
}{RNN: {"RNN", 1}, GRU: {"GRU", 3}, LSTM: {"LSTM", 4}}

// Gates returns how many vectors as long as the state a cell computes.
func (c Cell) Gates() int { return cells[c].gates }

// An ActivationKind is the function that an Activation applies.
type ActivationKind uint8

// The activations, as ONNX's recurrent operators define them.
const (
	SigmoidActivation ActivationKind = iota
	TanhActivation
	ReluActivation
	AffineActivation
	LeakyReluActivation
	ThresholdedReluActivation
	ScaledTanhActivation
	HardSigmoidActivation
	EluActivation
	SoftsignActivation
	SoftplusActivation
)

// An Activation is a function with its parameters.
type Activation struct {
	Kind        ActivationKind
	Alpha, Beta float64
}

// The inputs of a Recurrent op, for T steps of N sequences, a state of H and G gates. All after the first two are
// optional, and zero when left out, but for the lengths.
const (
	RecurrentInput         = iota // [T, N, G·H]: each step's input times its weights, plus the biases
	RecurrentWeights              // [H, G·H], by which the state is multiplied
	RecurrentLengths              // [N]: the steps of each sequence that count
	RecurrentHiddenState          // [N, H]
	RecurrentCellState            // [N, H]: the cell state of an LSTM
	RecurrentPeepholes            // [3·H]: how an LSTM's first three gates see its cell state
	RecurrentCandidateBias        // [H]: with ResetAfter, the part of a GRU's candidate bias that is reset
	RecurrentInputs               // their number
)

// Recurrent runs a cell over sequences in one direction. Its outputs are the state after every step [T, N, H], the last
// state and, for an LSTM, the last cell state. They are zero past a sequence's length, and for a sequence of no steps.
type Recurrent struct {
	Cell    Cell
	Reverse bool
	// Activations are of the gates, then the candidate, then an LSTM's cell state. An RNN has only the first.
	Activations  [3]Activation
	Clip         float64 // if above zero, bounds the arguments of the first two activations
	CellClip     float64 // if above zero, bounds an LSTM's cell state
	ResetAfter   bool    // a GRU resets the state after multiplying it by the weights
	CoupledGates bool    // an LSTM's forget gate is 1 less its input gate
}

func (r Recurrent) String() string { return cells[r.Cell].name }

// Infer implements ir.Op.
func (r Recurrent) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes),
		ir.Required("the recurrent weights", ir.SameType),
		ir.Optional("the lengths", ir.IndexTypes), ir.Optional("the first state", ir.SameType),
		ir.Optional("the first memory", ir.SameType), ir.Optional("the peepholes", ir.SameType),
		ir.Optional("the bias", ir.SameType))
	if err != nil {
		return nil, err
	}

	x, weights := in[RecurrentInput], in[RecurrentWeights]
	steps, batch, size := x.Dim(0), x.Dim(1), weights.Dim(0)
	times := func(n int) int {
		if size == ir.Unknown {
			return ir.Unknown
		}
		return n * size
	}
	if size > maxExtent {
		return nil, fmt.Errorf("a state of %d is too large", size)
	}

	last := ir.Info{Type: x.Type, Shape: ir.Shape{batch, size}}
	out := []ir.Info{{Type: x.Type, Shape: ir.Shape{steps, batch, size}}, last}
	if r.Cell == LSTM {
		out = append(out, last)
	}
	return out, cmp.Or(
		ir.ExpectShape("the matrix of recurrent weights", weights, size, times(r.Cell.Gates())),
		ir.ExpectShape("the projected input", x, steps, batch, times(r.Cell.Gates())),
		ir.ExpectShape("the list of lengths", in[RecurrentLengths], batch),
		ir.ExpectShape("the first state", in[RecurrentHiddenState], batch, size),
		ir.ExpectShape("the first memory", in[RecurrentCellState], batch, size),
		ir.ExpectShape("the list of peepholes", in[RecurrentPeepholes], times(3)),
		ir.ExpectShape("the bias", in[RecurrentCandidateBias], size))
}
