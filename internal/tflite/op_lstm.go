package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// The first of each group of a cell's inputs, counted from its weights. A group has the gates in the order input, forget,
// candidate, output. The candidate has no peephole, and a CIFG leaves out the input gate.
const (
	lstmWeights        = 0
	lstmRecurrent      = 4
	lstmPeepholes      = 8
	lstmBiases         = 11
	lstmProjection     = 15
	lstmProjectionBias = 16
	lstmCellInputs     = 17
)

// The fields with which the options of every LSTM begin.
const lstmActivationField, lstmCellClipField, lstmProjectionClipField = 0, 1, 2

// An lstm says where a cell is among the inputs of its operator.
type lstm struct {
	*node
	first   int
	states  int // the hidden state, and then the cell state
	norms   int // or absent
	reverse bool

	auxiliaryWeights int
}

// soleLSTM returns the layer of an operator that has one.
func (n *node) soleLSTM() layer {
	l := lstm{node: n, first: 1, states: 1 + lstmCellInputs, norms: 3 + lstmCellInputs}
	if n.inputTensor(0).element == int8Element {
		return l.runInteger
	}
	return l.run
}

func stepLSTM(n *node) {
	const kernelField, fullKernel, basicKernel = 3, 0, 1
	switch kernel := n.options.enum(kernelField); kernel {
	case fullKernel:
		n.outStep(n.soleLSTM())
	case basicKernel:
		basicLSTM(n)
	default:
		n.refusef("the kernel %d is not supported", kernel)
	}
}

func sequenceLSTM(n *node) {
	isTimeMajor, run := n.options.flag(3), n.soleLSTM()
	n.out(n.inOrder(run(n.sequence(0, isTimeMajor), nil), isTimeMajor))
}

func bidirectionalLSTM(n *node) {
	const mergeField, timeMajorField = 3, 4
	const states = 1 + 2*lstmCellInputs
	const auxiliary = states + 4
	forward := lstm{node: n, first: 1, states: states, norms: absent, auxiliaryWeights: auxiliary + 1}
	backward := lstm{
		node: n, first: 1 + lstmCellInputs, states: states + 2, norms: absent, auxiliaryWeights: auxiliary + 5, reverse: true,
	}
	n.outBidirectional(bidirectional{
		forward: forward.run, backward: backward.run, auxiliary: auxiliary, weighsAuxiliary: n.has(forward.auxiliaryWeights + 1),
		isTimeMajor: n.options.scalar(timeMajorField, 1, 1) != 0, mergesOutput: n.options.flag(mergeField),
	})
}

func (l lstm) cell() ops.Cell {
	if l.has(l.first + lstmWeights) {
		return ops.LSTM
	}
	return ops.CIFG
}

// gates lists the inputs of the group that starts at one, in the order of the primitives.
func (l lstm) gates(first int) []int { return l.withInputGate(first, first+3, first+1, first+2) }

// withInputGate puts the input gate before the others, if the cell has one.
func (l lstm) withInputGate(input int, others ...int) []int {
	if l.cell() == ops.CIFG {
		return others
	}
	return append([]int{input}, others...)
}

// peepholes is gates for the peepholes. It returns nil if there are none.
func (l lstm) peepholes() []int {
	first := l.first + lstmPeepholes
	if !l.has(first) && !l.has(first+1) && !l.has(first+2) {
		return nil
	}
	return l.withInputGate(first, first+2, first+1)
}

func (l lstm) hasNorms() bool { return l.norms != absent && l.has(l.norms+1) }

// isDiagonal reports whether the recurrent weights are vectors. LiteRT too goes by their shape, and not by the option.
func (l lstm) isDiagonal() bool { return l.raw(l.first+lstmRecurrent+1).Rank() == 1 }

// checkedStates asserts the shape of every parameter but the weights of the inputs, and reads the states for a batch. It also
// returns the size of a gate.
func (l lstm) checkedStates(batch *ir.Value) (hidden, cell cellState, size *ir.Value) {
	each := func(inputs []int, role string, shape ...*ir.Value) {
		for _, i := range inputs {
			l.requireInput(i, role, shape...)
		}
	}
	size = l.dim(l.raw(l.first+lstmWeights+1), 0)
	stateSize := size
	if projection := l.first + lstmProjection; l.has(projection) {
		stateSize = l.dim(l.raw(projection), 0)
		l.requireInput(projection, "a projection", stateSize, size)
	}
	if bias := l.first + lstmProjectionBias; l.has(bias) {
		l.requireInput(bias, "a bias", stateSize)
	}

	if l.isDiagonal() {
		each(l.gates(l.first+lstmRecurrent), "diagonal weights", size)
	} else {
		each(l.gates(l.first+lstmRecurrent), "recurrent weights", size, stateSize)
	}
	each(l.gates(l.first+lstmBiases), "a bias", size)
	each(l.peepholes(), "a peephole", size)
	if l.hasNorms() {
		each(l.gates(l.norms), "the scale of a norm", size)
	}
	return l.readState(l.states, batch, stateSize), l.readState(l.states+1, batch, size), size
}

// run is the layer with float32 activations.
func (l lstm) run(x, auxiliary *ir.Value) *ir.Value {
	l.requireFloatActivations()
	activation := l.cellActivation(lstmActivationField)
	op := ops.Recurrent{
		Cell: l.cell(), Reverse: l.reverse, Diagonal: l.isDiagonal(), KeepsIdleState: true,
		Activations: [3]ops.Activation{{Kind: ops.SigmoidActivation}, activation, activation},
		CellClip:    l.options.float(lstmCellClipField), ProjectionClip: l.options.float(lstmProjectionClipField),
	}
	hidden, cell, size := l.checkedStates(l.dim(x, 1))

	in := make([]*ir.Value, ops.RecurrentInputs)
	in[ops.RecurrentHiddenState], in[ops.RecurrentCellState] = hidden.Value, cell.Value
	in[ops.RecurrentWeights] = l.joinedWeights(l.gates(l.first + lstmRecurrent)...)
	if op.Diagonal {
		in[ops.RecurrentWeights] = l.reshape(in[ops.RecurrentWeights], ints(op.Cell.Gates()), size)
	}
	if peepholes := l.peepholes(); peepholes != nil {
		in[ops.RecurrentPeepholes] = l.joinedWeights(peepholes...)
	}
	if l.has(l.first + lstmProjection) {
		in[ops.RecurrentProjection] = l.joinedWeights(l.first + lstmProjection)
	}
	if l.has(l.first + lstmProjectionBias) {
		in[ops.RecurrentProjectionBias] = l.in(l.first + lstmProjectionBias)
	}

	sums := l.weighInput(x, size, l.gates(l.first+lstmWeights)...)
	bias := l.joinedWeights(l.gates(l.first + lstmBiases)...)
	if l.hasNorms() {
		in[ops.RecurrentNormScale], in[ops.RecurrentNormBias] = l.joinedWeights(l.gates(l.norms)...), bias
	} else {
		sums = l.Map(ir.Add, sums, bias)
	}
	if auxiliary != nil {
		sums = l.Map(ir.Add, sums, l.weighInput(auxiliary, size, l.gates(l.auxiliaryWeights)...))
	}
	in[ops.RecurrentInput] = sums
	return l.applyCell(op, in, hidden, cell)
}

// The inputs of the basic kernel. Its weights multiply the input and the hidden state side by side.
const basicHiddenState, basicWeights, basicBias, basicCellState = 1, 2, 3, 4

// A basicStep is the outputs of the basic kernel.
type basicStep struct {
	hidden, cell *ir.Value
	joined       *ir.Value // the input and the last hidden state
	gates        *ir.Value // before their activations, in the order input, candidate, forget, output
}

// basicLSTM is one step of the cell that TensorFlow 1 calls basic. LiteRT ignores its other options.
func basicLSTM(n *node) {
	x := n.raw(0)
	lower.RequireRank(n.Builder, "the input", x, 2)
	batch, width := n.dim(x, 0), n.dim(n.raw(basicWeights), 0)
	size := n.Map(ir.Div, width, ints(4))
	n.requireInput(basicWeights, "weights", n.Map(ir.Mul, size, ints(4)), n.Map(ir.Add, n.dim(x, 1), size))
	n.requireInput(basicBias, "a bias", width)
	hidden, cell := n.readState(basicHiddenState, batch, size), n.readState(basicCellState, batch, size)

	step := basicStep{cell: cell.Value, joined: n.concat(1, x, hidden.Value)}
	if x.Type == tensor.Uint8 {
		step.advanceIntegers(n, size)
	} else {
		step.advance(n, size)
	}
	n.writeState(hidden, step.hidden)
	n.writeState(cell, step.cell)
	for _, y := range []*ir.Value{step.hidden, step.cell, step.joined, step.gates} {
		n.out(y)
	}
}

// basicGates cuts the last axis of x into the four gates of the basic kernel.
func (n *node) basicGates(x, size *ir.Value) (input, candidate, forget, output *ir.Value) {
	gate := func(i int) *ir.Value {
		return lower.Slice(n.Builder, x, -1, n.Map(ir.Mul, size, ints(i)), n.Map(ir.Mul, size, ints(i+1)))
	}
	return gate(0), gate(1), gate(2), gate(3)
}

func (s *basicStep) advance(n *node, size *ir.Value) {
	n.requireFloatActivations()
	s.gates = n.Map(ir.Add, n.Add(ops.MatMul{}, s.joined, n.weights(basicWeights, 1, 0)), n.in(basicBias))
	input, candidate, forget, output := n.basicGates(s.gates, size)
	gated := func(gate, x *ir.Value) *ir.Value { return n.Map(ir.Mul, n.Map(ir.Sigmoid, gate), x) }
	s.cell = n.Map(ir.Add, gated(forget, s.cell), gated(input, n.Map(ir.Tanh, candidate)))
	s.hidden = gated(output, n.Map(ir.Tanh, s.cell))
}
