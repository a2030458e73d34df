package ir

import (
	"cmp"
	"fmt"
)

// A Cell is the step of a Recurrent op.
type Cell uint8

// The cells, with the order of their gates.
const (
	RNN  Cell = iota
	GRU       // update, reset, candidate
	LSTM      // input, output, forget, candidate
)

// Gates returns how many vectors as long as the state a cell computes.
func (c Cell) Gates() int { return [...]int{1, 3, 4}[c] }

// A Curve is a kind of Activation.
type Curve uint8

// The curves, as ONNX's recurrent operators define them.
const (
	SigmoidCurve Curve = iota
	TanhCurve
	ReluCurve
	AffineCurve
	LeakyReluCurve
	ThresholdedReluCurve
	ScaledTanhCurve
	HardSigmoidCurve
	EluCurve
	SoftsignCurve
	SoftplusCurve
)

// An Activation is a curve with its parameters.
type Activation struct {
	Curve       Curve
	Alpha, Beta float64
}

// The inputs of a Recurrent op, for T steps of N sequences, a state of H and G gates. All after the first two are
// optional, and zero when left out, but for the lengths.
const (
	RecurrentInput     = iota // [T, N, G·H]: each step's input times its weights, plus the biases
	RecurrentWeights          // [H, G·H], by which the state is multiplied
	RecurrentLengths          // [N]: the steps of each sequence that count
	RecurrentState            // [N, H]
	RecurrentMemory           // [N, H]: the cell state of an LSTM
	RecurrentPeepholes        // [3·H]: how an LSTM's first three gates see its memory
	RecurrentBias             // [H]: with ResetAfter, the part of a GRU's candidate bias that is reset
)

// Recurrent runs a cell over sequences in one direction. Its outputs are the state after every step [T, N, H], the last
// state and, for an LSTM, the last memory. They are zero past a sequence's length, and for a sequence of no steps.
type Recurrent struct {
	Cell    Cell
	Reverse bool
	// Activations are of the gates, then the candidate, then an LSTM's memory. An RNN has only the first.
	Activations [3]Activation
	Clip        float64 // if above zero, bounds the arguments of the first two activations
	MemoryClip  float64 // if above zero, bounds an LSTM's memory
	ResetAfter  bool    // a GRU resets the state after multiplying it by the weights
	Coupled     bool    // an LSTM's forget gate is 1 less its input gate
}

func (r Recurrent) String() string { return [...]string{"RNN", "GRU", "LSTM"}[r.Cell] }

// Infer implements Op.
func (r Recurrent) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false}, input{name: "the recurrent weights"},
		input{"the lengths", indices, true}, input{name: "the first state", optional: true},
		input{name: "the first memory", optional: true}, input{name: "the peepholes", optional: true},
		input{name: "the bias", optional: true})
	if err != nil {
		return nil, err
	}
	x, weights := in[RecurrentInput], in[RecurrentWeights]
	steps, batch, size := x.Dim(0), x.Dim(1), weights.Dim(0)
	times := func(n int) int {
		if size == Unknown {
			return Unknown
		}
		return n * size
	}
	if size > maxExtent {
		return nil, fmt.Errorf("a state of %d is too large", size)
	}
	last := Info{Type: x.Type, Shape: Shape{batch, size}}
	out := []Info{{Type: x.Type, Shape: Shape{steps, batch, size}}, last}
	if r.Cell == LSTM {
		out = append(out, last)
	}
	return out, cmp.Or(
		shaped("the matrix of recurrent weights", weights, size, times(r.Cell.Gates())),
		shaped("the projected input", x, steps, batch, times(r.Cell.Gates())),
		shaped("the list of lengths", in[RecurrentLengths], batch),
		shaped("the first state", in[RecurrentState], batch, size),
		shaped("the first memory", in[RecurrentMemory], batch, size),
		shaped("the list of peepholes", in[RecurrentPeepholes], times(3)),
		shaped("the bias", in[RecurrentBias], size))
}
