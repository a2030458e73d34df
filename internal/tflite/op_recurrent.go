package tflite

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// This file has what the fused recurrent operators share, the RNNs and SVDF. Their states are variables.

func recurrents() family {
	return family{"Recurrent networks", lowerings{
		"RNN": stepRNN, "UNIDIRECTIONAL_SEQUENCE_RNN": sequenceRNN, "BIDIRECTIONAL_SEQUENCE_RNN": bidirectionalRNN,
		"LSTM": stepLSTM, "UNIDIRECTIONAL_SEQUENCE_LSTM": sequenceLSTM, "BIDIRECTIONAL_SEQUENCE_LSTM": bidirectionalLSTM,
		"SVDF": svdf,
	}}
}

// cellActivations are the fused activations of recurrent operators, by code.
var cellActivations = []ops.Activation{
	{Kind: ops.AffineActivation, Alpha: 1},
	{Kind: ops.ReluActivation},
	{Kind: ops.ClampActivation, Alpha: -1, Beta: 1},
	{Kind: ops.ClampActivation, Beta: 6},
	{Kind: ops.TanhActivation},
	{Kind: ops.NegativeActivation},
}

// cellActivation returns the one that a field of the options names.
func (n *node) cellActivation(field int) ops.Activation {
	code := n.options.enum(field)
	if code >= len(cellActivations) {
		n.refusef("the fused activation %d is not supported", code)
		return ops.Activation{}
	}
	return cellActivations[code]
}

// A layer runs a cell over x [T, N, I] in one direction, and returns its state after every step. The auxiliary input may be nil.
type layer func(x, auxiliary *ir.Value) *ir.Value

// outStep gives the next output one step of a layer.
func (n *node) outStep(run layer) {
	x := n.raw(0)
	lower.RequireRank(n.Builder, "the input", x, 2)
	n.out(n.sliceAt(run(n.unsqueeze(x, 0), nil), 0, 0))
}

// sequence returns input i with time as its first axis.
func (n *node) sequence(i int, isTimeMajor bool) *ir.Value {
	x := n.raw(i)
	lower.RequireRank(n.Builder, fmt.Sprint("input ", i), x, 3)
	return n.inOrder(x, isTimeMajor)
}

// inOrder turns a sequence from the operator's order of axes to that of a layer, or back.
func (n *node) inOrder(x *ir.Value, isTimeMajor bool) *ir.Value {
	if isTimeMajor {
		return x
	}
	return n.transpose(x, 1, 0, 2)
}

// A bidirectional operator has two layers. If those have weights for an auxiliary input, both read it besides the input.
// Otherwise it takes the place of the input for the backward layer.
type bidirectional struct {
	forward, backward         layer
	auxiliary                 int // the input
	weighsAuxiliary           bool
	isTimeMajor, mergesOutput bool
}

func (n *node) outBidirectional(b bidirectional) {
	x := n.sequence(0, b.isTimeMajor)
	var auxiliary *ir.Value
	if n.has(b.auxiliary) || b.weighsAuxiliary {
		auxiliary = n.sequence(b.auxiliary, b.isTimeMajor)
		n.requireShape("the auxiliary input, with time first,", auxiliary, n.dim(x, 0), n.dim(x, 1), n.dim(auxiliary, 2))
	}
	backwardInput := x
	if auxiliary != nil && !b.weighsAuxiliary {
		backwardInput, auxiliary = auxiliary, nil
	}

	forward := n.inOrder(b.forward(x, auxiliary), b.isTimeMajor)
	backward := n.inOrder(b.backward(backwardInput, auxiliary), b.isTimeMajor)
	if b.mergesOutput {
		n.out(n.concat(2, forward, backward))
		return
	}
	n.out(forward)
	n.out(backward)
}

// requireInput asserts the shape of input i.
func (n *node) requireInput(i int, role string, shape ...*ir.Value) {
	n.requireShape(fmt.Sprintf("input %d (%s)", i, role), n.raw(i), shape...)
}

// requireFloatActivations refuses what LiteRT has no integer kernel for.
func (n *node) requireFloatActivations() {
	if t := n.inputTensor(0); n.Err == nil && t.typ() != tensor.Float32 {
		n.refusef("%v activations are not supported; convert the model with float32 ones for this operator", t.element)
	}
}

// A cellState is a variable as an operator sees it: a row for each sequence. A file may give it any shape with those elements.
type cellState struct {
	*ir.Value
	input    int
	declared *ir.Value // its shape as a variable
}

// readState returns the elements of the state in input i, as they are stored.
func (n *node) readState(i int, batch, size *ir.Value) cellState {
	state := n.readVariable(i, batch)
	declared := n.shapeOf(state)
	if state.Rank() != 2 {
		state = n.reshape(state, batch, size)
	}
	n.requireShape(fmt.Sprintf("input %d (a state)", i), state, batch, size)
	return cellState{state, i, declared}
}

// writeState gives a state its next value.
func (n *node) writeState(state cellState, next *ir.Value) {
	if next.Rank() != len(n.inputTensor(state.input).shape) {
		next = n.reshape(next, state.declared)
	}
	n.writeVariable(state.input, next)
}

// applyCell adds a recurrent primitive, writes its last states, and returns the state after every step.
func (n *node) applyCell(op ir.Op, in []*ir.Value, states ...cellState) *ir.Value {
	out := n.AddAll(op, in...)
	if out == nil {
		return ir.Placeholder()
	}
	for i, state := range states {
		n.writeState(state, out[1+i])
	}
	return out[0]
}

// joinedWeights returns the numbers in some inputs, transposed and side by side. Dynamic-range weights are joined before they are
// dequantised, so that they reach their operator as a constant with a scale for each column.
func (n *node) joinedWeights(inputs ...int) *ir.Value {
	isPlainHybrid := func(i int) bool {
		t := n.inputTensor(i)
		return t.quantised() && ir.Is8Bit(t.typ()) && len(t.scales) == 1 && n.raw(i).Const.Len() > 0 && n.raw(i).Rank() > 0
	}
	var parts []*ir.Value
	if slices.ContainsFunc(inputs, func(i int) bool { return !isPlainHybrid(i) }) {
		for _, i := range inputs {
			parts = append(parts, n.weights(i))
		}
		return n.Add(ops.Transpose{}, n.concat(0, parts...))
	}

	joined := fileTensor{name: n.inputTensor(inputs[0]).name, element: int8Element, zeroPoints: []int64{0}}
	for _, i := range inputs {
		w, t := n.asSymmetric(n.raw(i), *n.inputTensor(i))
		parts = append(parts, w)
		joined.scales, joined.axis = append(joined.scales, slices.Repeat(t.scales, max(w.Dim(0), 0))...), w.Rank()-1
	}
	return n.dequantise(n.Add(ops.Transpose{}, n.concat(0, parts...)), &joined, 0)
}

// weighInput multiplies every step of x by the weights in some inputs, each of which has a row for each element of a gate.
func (n *node) weighInput(x, size *ir.Value, inputs ...int) *ir.Value {
	for _, i := range inputs {
		n.requireInput(i, "weights", size, n.dim(x, 2))
	}
	return n.Add(ops.MatMul{}, x, n.joinedWeights(inputs...))
}

func stepRNN(n *node) { n.outStep(n.rnnLayer(1, absent, n.cellActivation(0), false)) }

func sequenceRNN(n *node) {
	isTimeMajor, run := n.options.flag(0), n.rnnLayer(1, absent, n.cellActivation(1), false)
	n.out(n.inOrder(run(n.sequence(0, isTimeMajor), nil), isTimeMajor))
}

func bidirectionalRNN(n *node) {
	const forward, backward, auxiliary = 1, 5, 9
	activation := n.cellActivation(1)
	n.outBidirectional(bidirectional{
		forward: n.rnnLayer(forward, auxiliary+1, activation, false), backward: n.rnnLayer(backward, auxiliary+2, activation, true),
		auxiliary: auxiliary, weighsAuxiliary: n.has(auxiliary + 1), isTimeMajor: n.options.flag(0), mergesOutput: n.options.flag(2),
	})
}

// rnnLayer has four inputs in a row: the weights, the recurrent weights, the bias and the state.
func (n *node) rnnLayer(weights, auxiliaryWeights int, activation ops.Activation, reverse bool) layer {
	n.requireFloatActivations()
	recurrent, bias := weights+1, weights+2
	return func(x, auxiliary *ir.Value) *ir.Value {
		size := n.dim(n.raw(weights), 0)
		n.requireInput(recurrent, "recurrent weights", size, size)
		n.requireInput(bias, "a bias", size)
		state := n.readState(weights+3, n.dim(x, 1), size)

		sums := n.Map(ir.Add, n.weighInput(x, size, weights), n.in(bias))
		if auxiliary != nil {
			sums = n.Map(ir.Add, sums, n.weighInput(auxiliary, size, auxiliaryWeights))
		}
		op := ops.Recurrent{Cell: ops.RNN, Reverse: reverse, Activations: [3]ops.Activation{activation}, KeepsIdleState: true}
		return n.applyCell(op, []*ir.Value{sums, n.joinedWeights(recurrent), ops.RecurrentHiddenState: state.Value}, state)
	}
}

// svdf is the layer of Nakkiran et al., "Compressing deep neural networks using a rank-constrained topology" (2015). Each filter
// remembers its last few products with the input, and weighs them by their age. A unit is the sum of as many filters as the rank.
func svdf(n *node) {
	const featureWeights, timeWeights, biasInput, stateInput = 1, 2, 3, 4
	rank := n.options.integer(0, 0)
	if rank < 1 {
		n.failf("its rank is %d, expected at least 1", rank)
	}
	x := n.in(0)
	lower.RequireRank(n.Builder, "the input", x, 2)
	batch, filters, memory := n.dim(x, 0), n.dim(n.raw(featureWeights), 0), n.dim(n.raw(timeWeights), 1)
	units := n.Map(ir.Div, filters, ints(rank))
	lower.Require(n.Builder, n.Map(ir.Mul, units, ints(rank)), ir.Matches, filters,
		fmt.Sprintf("it has %%v filters, expected a multiple of its rank, %d", rank), filters)
	n.requireAtLeast(memory, 1, "its filters remember %v steps, expected at least 1", memory)
	n.requireInput(featureWeights, "weights", filters, n.dim(x, 1))
	n.requireInput(timeWeights, "weights", filters, memory)
	bias := n.bias(biasInput, stateInput, timeWeights)
	n.requireShape("the bias", bias, units)

	state := n.readState(stateInput, batch, n.Map(ir.Mul, filters, memory))
	newest := n.quantise(n.Add(ops.MatMul{}, x, n.weights(featureWeights, 1, 0)), n.inputTensor(stateInput))
	kept := n.slice(n.reshape(state.Value, batch, filters, memory), 2, 1, toEnd)
	next := n.reshape(n.concat(2, kept, n.unsqueeze(newest, 2)), n.shapeOf(state.Value))
	n.writeState(state, next)

	terms := n.Map(ir.Mul, n.dequantise(next, n.inputTensor(stateInput), 0), n.reshape(n.weights(timeWeights), ints(-1)))
	terms = n.reshape(terms, batch, units, n.Map(ir.Mul, memory, ints(rank)))
	y := lower.AddOptional(n.Builder, n.Add(ops.Reduce{Kind: ops.ReduceSum}, terms, ints(2)), bias)
	switch kind := n.cellActivation(1).Kind; {
	case n.inputTensor(0).quantised(): // LiteRT leaves a ReLU to the range of the output
		n.out(y)
	case kind == ops.TanhActivation:
		n.out(n.Map(ir.Tanh, y))
	case kind == ops.NegativeActivation:
		n.out(n.Cast(n.mapScalars(ir.Less, y, 0), y.Type))
	default:
		n.outActivated(y, 1)
	}
}
