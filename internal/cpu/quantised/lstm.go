package quantised

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A step of an integer LSTM is a product on the int8 kernel, a few passes of the rescaling kernels, and look-ups in the tables of
// its activations. Between those, every value is an int32 in the worker's scratch.

// mostSequences go through their steps together: a few tiles of the GEMM kernel.
const mostSequences = 24

// CanPrepareLSTM reports whether an ops.IntegerLSTM has a state of a known size that is not empty, and constant parameters.
func CanPrepareLSTM(n *ir.Node) bool {
	parameters := n.Inputs[min(ops.IntegerLSTMWeights, len(n.Inputs)):]
	varies := func(v *ir.Value) bool { return v != nil && v.Const.Len() == 0 }
	return n.Inputs[ops.IntegerLSTMCellState].Dim(1) > 0 && !slices.ContainsFunc(parameters, varies)
}

// A bounds is the range that results are held in.
type bounds struct{ low, high int32 }

var int16Bounds, int8Bounds = bounds{math.MinInt16, math.MaxInt16}, bounds{math.MinInt8, math.MaxInt8}

// clipped returns ±clip instead, if that is above zero.
func (b bounds) clipped(clip int32) bounds {
	if clip > 0 {
		return bounds{-clip, clip}
	}
	return b
}

// An lstmTask takes a few sequences through all their steps.
type lstmTask struct {
	op              ops.IntegerLSTM
	size, stateSize int // of the cell state, and of the hidden state

	recurrent, projection                *stateProduct // nil if they are left out
	bias, peepholes, normScale, normBias []int32       // likewise, but for the biases
	zeros, hiddenZeroPoints              []int32       // rows for the kernels to add
	stateZeroPoints                      []int32
	sigmoid, tanh, cellTanh              *fixedpoint.Table

	in, out   []backend.Operand
	sequences task.Split
}

// PrepareLSTM readies a node for which CanPrepareLSTM holds.
func PrepareLSTM(e *task.Engine, n *ir.Node) backend.Operator {
	prepared := newLSTMTask(e, n)
	reads := slices.Repeat([]backend.Layout{backend.Prepacked}, ops.IntegerLSTMInputs)
	task.Fill(reads[:ops.IntegerLSTMWeights], backend.Dense)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := *prepared
		t.in, t.out = append(in, make([]backend.Operand, ops.IntegerLSTMInputs-len(in))...), out
		t.sequences = task.SplitBy(out[1].Shape[0], 1, mostSequences)
		work := float64(in[ops.IntegerLSTMSums].Shape.Len()) * float64(t.stateSize)
		t.sequences.Parts = max(t.sequences.Parts, e.CountTiles(work, min(e.Threads, t.sequences.Length)))
		scratch := t.scratch(t.sequences.Longest())
		b.Emit("int8 lstm", &task.Step{Task: &t, Tiles: t.sequences.Parts, Scratch: scratch, Scalar: true}) // in its look-ups
		return nil
	}
	return backend.Operator{InputLayouts: reads, Plan: plan}
}

func newLSTMTask(e *task.Engine, n *ir.Node) *lstmTask {
	op, size := n.Op.(ops.IntegerLSTM), n.Inputs[ops.IntegerLSTMCellState].Dim(1)
	t := &lstmTask{
		op: op, size: size, stateSize: n.Outputs[1].Dim(1),
		sigmoid: fixedpoint.Sigmoid(), tanh: fixedpoint.Tanh(fixedpoint.GateBits), cellTanh: fixedpoint.Tanh(op.CellBits),
	}
	widened := func(input int) []int32 {
		if n.Input(input) == nil {
			return nil
		}
		list := pages.Make[int32](n.Inputs[input].Len())
		for i, v := range ir.ToInt64(n.Inputs[input].Const) {
			list[i] = int32(v)
		}
		return list
	}
	t.bias, t.peepholes = widened(ops.IntegerLSTMBias), widened(ops.IntegerLSTMPeepholes)
	t.normScale, t.normBias = widened(ops.IntegerLSTMNormScale), widened(ops.IntegerLSTMNormBias)

	t.zeros = pages.Make[int32](max(op.Cell.Gates()*size, t.stateSize))
	t.hiddenZeroPoints, t.stateZeroPoints = pages.Make[int32](size), pages.Make[int32](t.stateSize)
	task.Fill(t.hiddenZeroPoints, int32(op.HiddenZeroPoint))
	task.Fill(t.stateZeroPoints, int32(op.StateZeroPoint))
	if t.bias == nil {
		t.bias = t.zeros
	}
	if t.normBias == nil {
		t.normBias = t.zeros
	}

	if weights := n.Input(ops.IntegerLSTMWeights); weights != nil {
		t.recurrent = newStateProduct(e, weights.Const, op.StateZeroPoint, nil)
	}
	if weights := n.Input(ops.IntegerLSTMProjection); weights != nil {
		t.projection = newStateProduct(e, weights.Const, op.HiddenZeroPoint, widened(ops.IntegerLSTMProjectionBias))
	}
	return t
}

// An lstmState is what some sequences have in a worker's scratch.
type lstmState struct {
	gates                 []int32 // of the sequence whose turn it is
	cells, hidden, states []int32 // a row for each; without a projection the last two are the same
	sums                  []int32 // of the last product
	operand               []byte  // of the next
}

// scratch returns the 32-bit words for so many sequences.
func (t *lstmTask) scratch(count int) int {
	sums, operand := t.productSizes()
	return t.op.Cell.Gates()*t.size + count*(sums+operand+2*t.size+t.stateSize)
}

// productSizes returns the 32-bit words in a row of the result and of the operand of either product.
func (t *lstmTask) productSizes() (sums, operand int) {
	for _, p := range [...]*stateProduct{t.recurrent, t.projection} {
		if p != nil {
			sums, operand = max(sums, p.width), max(operand, task.CeilDiv(p.pitch(), 4))
		}
	}
	return sums, operand
}

// initialState lays out the state of some sequences, and fills it from the inputs.
func (t *lstmTask) initialState(w *task.Worker, first, count int) (s lstmState) {
	free := kernel.As[int32](w.Scratch)
	take := func(n int) (part []int32) {
		part, free = free[:n], free[n:]
		return part
	}
	sums, operand := t.productSizes()
	s.sums, s.gates = take(count*sums), take(t.op.Cell.Gates()*t.size)
	s.cells, s.hidden, s.states = take(count*t.size), take(count*t.size), take(count*t.stateSize)
	s.operand = kernel.As[byte](take(count * operand))
	if t.projection == nil {
		s.hidden = s.states
	}

	convert(s.cells, task.Elements[int16](w, t.in[ops.IntegerLSTMCellState])[first*t.size:], 0)
	if given := t.in[ops.IntegerLSTMHiddenState]; given.Buffer != nil {
		convert(s.states, task.Elements[int8](w, given)[first*t.stateSize:], 0)
	} else {
		clear(s.states)
	}
	return s
}

// convert fills dst from the first elements of src, plus an offset.
func convert[To, From int8 | uint8 | int16 | uint16 | int32](dst []To, src []From, offset From) {
	for i, v := range src[:len(dst)] {
		dst[i] = To(v + offset)
	}
}

func (t *lstmTask) Tile(w *task.Worker, tile int) {
	first, count := t.sequences.Part(tile)
	s := t.initialState(w, first, count)
	sums, y := task.Elements[int32](w, t.in[ops.IntegerLSTMSums]), task.Elements[int8](w, t.out[0])
	for step := 0; step < t.out[0].Shape[0] && !w.Cancelled(); step++ {
		row := step*t.sequences.Length + first
		t.advance(w, &s, sums[row*len(s.gates):], count)
		convert(y[row*t.stateSize:][:len(s.states)], s.states, 0)
	}
	convert(task.Elements[int8](w, t.out[1])[first*t.stateSize:][:len(s.states)], s.states, 0)
	convert(task.Elements[int16](w, t.out[2])[first*t.size:][:len(s.cells)], s.cells, 0)
}

// advance takes some sequences through one step, given the sums of their inputs.
func (t *lstmTask) advance(w *task.Worker, s *lstmState, sums []int32, count int) {
	if t.recurrent != nil {
		t.recurrent.multiply(w, s.sums, s.operand, s.states)
	}
	for i := range count {
		step := lstmStep{lstmTask: t, rescaler: rescalerOf(w), gates: s.gates, inputSums: sums[i*len(s.gates):]}
		if t.recurrent != nil {
			step.stateSums = s.sums[i*t.recurrent.width:]
		}
		step.run(s.cells[i*t.size:][:t.size], s.hidden[i*t.size:][:t.size])
	}
	if t.projection == nil {
		return
	}

	t.projection.multiply(w, s.sums, s.operand, s.hidden)
	for i := range count {
		rescalerOf(w).sums(s.states[i*t.stateSize:][:t.stateSize], s.sums[i*t.projection.width:], t.zeros, t.op.Projection,
			t.stateZeroPoints, int8Bounds.clipped(int32(t.op.ProjectionClip)))
	}
}

// An lstmStep is the part of a step between its two products, for one sequence.
type lstmStep struct {
	*lstmTask
	rescaler
	gates, inputSums, stateSums []int32
}

// run advances the cell state, and computes the hidden state before any projection.
func (s *lstmStep) run(cell, hidden []int32) {
	output, forget, candidate := s.op.Cell.LastGates()
	forgets, candidates := s.gate(forget, cell, s.sigmoid), s.gate(candidate, nil, s.tanh)
	inputs := s.gates[:s.size] // in a CIFG the output gate takes this place later
	if s.op.Cell == ops.LSTM {
		s.gate(0, cell, s.sigmoid)
	} else {
		for j, f := range forgets {
			inputs[j] = fixedpoint.One - f
		}
	}
	s.products(cell, forgets, cell, s.op.Forget, s.zeros, int16Bounds)
	s.products(cell, inputs, candidates, s.op.Update, cell, int16Bounds.clipped(int32(s.op.CellClip)))

	outputs := s.gate(output, cell, s.sigmoid)
	lookUp(hidden, cell, s.cellTanh)
	s.products(hidden, outputs, hidden, s.op.Hidden, s.hiddenZeroPoints, int8Bounds)
}

// gate computes one, and returns it. The cell state is nil for the gate without a peephole.
func (s *lstmStep) gate(which int, cell []int32, activation *fixedpoint.Table) []int32 {
	scales, first := &s.op.Gates[which], which*s.size
	gate := s.gates[first:][:s.size]
	s.sums(gate, s.inputSums[first:], s.bias[first:], scales.Input, s.zeros, int16Bounds)
	if s.stateSums != nil {
		s.sums(gate, s.stateSums[first:], s.zeros, scales.Recurrent, gate, int16Bounds)
	}
	if s.peepholes != nil && cell != nil {
		s.products(gate, s.peepholes[first:], cell, scales.Peephole, gate, int16Bounds)
	}
	if s.normScale != nil {
		scales.Norm.Apply(gate, s.normScale[first:], s.normBias[first:])
	}
	lookUp(gate, gate, activation)
	return gate
}

func lookUp(dst, src []int32, table *fixedpoint.Table) {
	for i, x := range src[:len(dst)] {
		dst[i] = table.At(x)
	}
}

// A rescaler calls a worker's rescaling kernels.
type rescaler struct {
	kernels *vector.Set
	call    *vector.Rescaling
}

func rescalerOf(w *task.Worker) rescaler { return rescaler{w.Vector, &locals.Of(w).rescaling} }

// sums sets out to by(a + b) + c.
func (r rescaler) sums(out, a, b []int32, by fixedpoint.Multiplier, c []int32, within bounds) {
	k := r.call
	k.Out, k.A, k.B, k.C, k.By, k.Low, k.High = out, a, b, c, by, within.low, within.high
	r.kernels.RescaleSums(k)
}

// products sets out to by(a · b) + c.
func (r rescaler) products(out, a, b []int32, by fixedpoint.Multiplier, c []int32, within bounds) {
	k := r.call
	k.Out, k.A, k.B, k.C, k.By, k.Low, k.High = out, a, b, c, by, within.low, within.high
	r.kernels.RescaleProducts(k)
}

// A stateProduct multiplies the hidden states of a few sequences by constant, symmetric weights.
type stateProduct struct {
	*layout
	weights matrix.Panels
	initial []int32 // what the sums start from: the bias, and the term of the state's zero point
}

func newStateProduct(e *task.Engine, weights *tensor.Tensor, zeroPoint int8, bias []int32) *stateProduct {
	l, panels, sums := packAtLoad(e, weights)
	p := &stateProduct{layout: l, weights: panels, initial: pages.Make[int32](l.width)}
	copy(p.initial, bias)
	for j, sum := range sums {
		p.initial[j] -= sum * (int32(zeroPoint) - math.MinInt8 - l.kernel.AOffset)
	}
	return p
}

// pitch returns the bytes in a row of states, as the kernel reads it.
func (p *stateProduct) pitch() int { return p.depth * p.kernel.A.Size() }

var oneTap = []int{0}

// multiply sets a padded row of sums for each row of states. It puts those in the operand first, unsigned. What pads them there
// meets weights of zero.
func (p *stateProduct) multiply(w *task.Worker, sums []int32, operand []byte, states []int32) {
	rows := len(states) / p.tapDepth
	for i := range rows {
		if p.kernel.A == matrix.U16 {
			convert(kernel.As[uint16](operand)[i*p.depth:][:p.tapDepth], states[i*p.tapDepth:], -math.MinInt8)
		} else {
			convert(operand[i*p.depth:][:p.tapDepth], states[i*p.tapDepth:], -math.MinInt8)
		}
	}

	c := &locals.Of(w).stateCall
	c.A, c.Taps, c.Depth, c.B, c.Columns = operand, oneTap, p.depth, p.weights, p.columns
	c.Bias, c.C = kernel.As[byte](p.initial), kernel.Bytes{Data: kernel.As[byte](sums), Pitch: 4 * p.width}
	c.SetEvenRows(rows, p.pitch())
	p.kernel.Multiply(c)
}
