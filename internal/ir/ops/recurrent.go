package ops

import (
	"cmp"
	"errors"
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
	CIFG      // output, forget, candidate: an LSTM whose input gate is 1 less its forget gate
)

var cells = [...]struct {
	name  string
	gates int
}{RNN: {"RNN", 1}, GRU: {"GRU", 3}, LSTM: {"LSTM", 4}, CIFG: {"CIFG", 3}}

// Gates returns how many vectors as long as the state a cell computes.
func (c Cell) Gates() int { return cells[c].gates }

// HasCellState reports whether a cell is an LSTM of either kind.
func (c Cell) HasCellState() bool { return c == LSTM || c == CIFG }

// LastGates returns the places of the gates that both kinds of LSTM have.
func (c Cell) LastGates() (output, forget, candidate int) {
	return c.Gates() - 3, c.Gates() - 2, c.Gates() - 1
}

// An ActivationKind is the function that an Activation applies.
type ActivationKind uint8

// The activations, as ONNX's recurrent operators define them, and two of TFLite's.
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
	ClampActivation    // between Alpha and Beta
	NegativeActivation // 1 below zero, and otherwise 0
)

// An Activation is a function with its parameters.
type Activation struct {
	Kind        ActivationKind
	Alpha, Beta float64
}

// The inputs of a Recurrent op, for T steps of N sequences, G gates of H and a state of P. Without a projection P is H. All
// after the first two are optional. A state, a bias or the peepholes are zero when left out, and the last five need an LSTM.
const (
	RecurrentInput          = iota // [T, N, G·H]: each step's input times its weights, plus the biases
	RecurrentWeights               // [P, G·H], by which the state is multiplied; with Diagonal, [G, H]
	RecurrentLengths               // [N]: the steps of each sequence that count
	RecurrentHiddenState           // [N, P]
	RecurrentCellState             // [N, H]: the cell state of an LSTM
	RecurrentPeepholes             // [(G−1)·H]: how an LSTM's gates, other than the candidate, see its cell state
	RecurrentCandidateBias         // [H]: with ResetAfter, the part of a GRU's candidate bias that is reset
	RecurrentNormScale             // [G·H]: with this, each gate is normalised before its activation
	RecurrentNormBias              // [G·H]
	RecurrentProjection            // [H, P], by which the output of the cell is multiplied to make the state
	RecurrentProjectionBias        // [P]
	// RecurrentWeightsScale is [G·H], the scale by which each column of the weights was dequantised from 8 bits. It permits a
	// device to multiply in integers, after it has rounded each sequence's state to uint8 by that state's own range. Like a
	// lower precision, that is no part of the definition: package ref does not round, and nor need a device.
	RecurrentWeightsScale
	RecurrentInputs // their number
)

// RecurrentNormEpsilon is added to the variance of a gate that is normalised.
const RecurrentNormEpsilon = 1e-8

// Recurrent runs a cell over sequences in one direction. Its outputs are the state after every step [T, N, P], the last
// state and, for an LSTM, the last cell state. They are zero past a sequence's length, and for a sequence of no steps.
type Recurrent struct {
	Cell    Cell
	Reverse bool
	// Activations are of the gates, then the candidate, then an LSTM's cell state. An RNN has only the first.
	Activations    [3]Activation
	Clip           float64 // if above zero, bounds the arguments of the first two activations
	CellClip       float64 // if above zero, bounds an LSTM's cell state
	ProjectionClip float64 // if above zero, bounds a projected state
	ResetAfter     bool    // a GRU resets the state after multiplying it by the weights
	CoupledGates   bool    // an LSTM's forget gate is 1 less its input gate
	Diagonal       bool    // each element of an LSTM's gates sees only the same element of the state
	KeepsIdleState bool    // a sequence of no steps ends with its first states, and not with zeros
}

func (r Recurrent) String() string { return cells[r.Cell].name }

// Infer implements ir.Op.
func (r Recurrent) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes),
		ir.Required("the recurrent weights", ir.SameType),
		ir.Optional("the lengths", ir.IndexTypes), ir.Optional("the first state", ir.SameType),
		ir.Optional("the first memory", ir.SameType), ir.Optional("the peepholes", ir.SameType),
		ir.Optional("the bias", ir.SameType), ir.Optional("the scale of the norms", ir.SameType),
		ir.Optional("the bias of the norms", ir.SameType), ir.Optional("the projection", ir.SameType),
		ir.Optional("the bias of the projection", ir.SameType), ir.Optional("the scale of the weights", ir.SameType))
	if err != nil {
		return nil, err
	}
	sizes, err := r.sizes(in)
	if err != nil {
		return nil, err
	}

	x, gates := in[RecurrentInput], r.Cell.Gates()
	steps, batch := x.Dim(0), x.Dim(1)
	out := []ir.Info{{Type: x.Type, Shape: ir.Shape{steps, batch, sizes.state}}, {Type: x.Type, Shape: ir.Shape{batch, sizes.state}}}
	if r.Cell.HasCellState() {
		out = append(out, ir.Info{Type: x.Type, Shape: ir.Shape{batch, sizes.cell}})
	}
	weights := ir.Shape{sizes.state, sizes.times(gates)}
	if r.Diagonal {
		weights = ir.Shape{gates, sizes.state}
	}
	return out, cmp.Or(
		ir.ExpectShape("the matrix of recurrent weights", in[RecurrentWeights], weights...),
		ir.ExpectShape("the projected input", x, steps, batch, sizes.times(gates)),
		ir.ExpectShape("the list of lengths", in[RecurrentLengths], batch),
		ir.ExpectShape("the first state", in[RecurrentHiddenState], batch, sizes.state),
		ir.ExpectShape("the first memory", in[RecurrentCellState], batch, sizes.cell),
		sizes.checkGates(gates, in[RecurrentPeepholes], in[RecurrentNormScale], in[RecurrentNormBias]),
		ir.ExpectShape("the scale of the weights", in[RecurrentWeightsScale], sizes.times(gates)),
		ir.ExpectShape("the bias", in[RecurrentCandidateBias], sizes.cell))
}

func (r Recurrent) sizes(in []ir.Info) (cellSizes, error) {
	weights, projection := in[RecurrentWeights], in[RecurrentProjection]
	sizes := cellSizes{cell: weights.Dim(0)}
	switch {
	case !r.Cell.HasCellState() && (r.Diagonal || !projection.Absent() || !in[RecurrentNormScale].Absent()):
		return sizes, errors.New("only an LSTM can have diagonal weights, norms or a projection")
	case !in[RecurrentWeightsScale].Absent() && (r.Diagonal || !r.Cell.HasCellState()):
		return sizes, errors.New("only the ordinary weights of an LSTM can have a scale")
	case r.Diagonal:
		sizes.cell = weights.Dim(1)
	case !projection.Absent():
		sizes.cell = projection.Dim(0)
	}
	err := sizes.project(projection, in[RecurrentProjectionBias])
	return sizes, err
}

// cellSizes has H and P, either of which may be Unknown.
type cellSizes struct{ cell, state int }

// project finds the size of the state from that of the cell, and checks a projection, which may be left out.
func (s *cellSizes) project(projection, bias ir.Info) error {
	s.state = s.cell
	if !projection.Absent() {
		s.state = projection.Dim(1)
	} else if !bias.Absent() {
		return errors.New("the bias of a projection needs its weights")
	}
	if size := max(s.cell, s.state); size > maxExtent {
		return fmt.Errorf("a state of %d is too large", size)
	}
	return cmp.Or(ir.ExpectShape("the projection", projection, s.cell, s.state),
		ir.ExpectShape("the bias of the projection", bias, s.state))
}

// times returns the elements in so many gates.
func (s *cellSizes) times(gates int) int {
	if s.cell == ir.Unknown {
		return ir.Unknown
	}
	return gates * s.cell
}

// checkGates checks the optional vectors that an LSTM has for its gates.
func (s *cellSizes) checkGates(gates int, peepholes, normScale, normBias ir.Info) error {
	if normScale.Absent() && !normBias.Absent() {
		return errors.New("the bias of a norm needs its scale")
	}
	return cmp.Or(ir.ExpectShape("the list of peepholes", peepholes, s.times(gates-1)),
		ir.ExpectShape("the scale of the norms", normScale, s.times(gates)),
		ir.ExpectShape("the bias of the norms", normBias, s.times(gates)))
}
