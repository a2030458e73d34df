// Package recurrent has the CPU's recurrent layers on float32.
//
// The cells are those of ONNX: Elman's RNN, the GRU of Cho et al. (2014), and the LSTM of Hochreiter and Schmidhuber (1997).
// An LSTM may have the projection of Sak et al. (2014), and the coupled gates (CIFG) of Greff et al. (2017).
// The products with the input, for all the steps, are a matrix product that comes before an ops.Recurrent.
//
//	recurrent.go   the operator, and the step of each cell
//	threads.go     dividing the sequences, or each step's products, among threads
//	activation.go  the activations, as kernels
package recurrent

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/quantised"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// activationCounts is how many of its activations each cell has.
var activationCounts = [...]int{ops.RNN: 1, ops.GRU: 2, ops.LSTM: 3, ops.CIFG: 3}

// CanPrepare reports whether a cell has weights of a known size, any projection constant, and activations that have kernels.
func CanPrepare(op ops.Recurrent, n *ir.Node) bool {
	for _, a := range op.Activations[:activationCounts[op.Cell]] {
		if newActivation(a, 0, 0) == nil {
			return false
		}
	}
	for _, i := range []int{ops.RecurrentProjection, ops.RecurrentProjectionBias} {
		if v := n.Input(i); v != nil && v.Const.Len() == 0 {
			return false
		}
	}
	return n.Inputs[ops.RecurrentWeights].Len() > 0
}

// mostSequences go through their steps together: a few tiles of the GEMM kernel.
const mostSequences = 24

// A recurrentTask takes a few sequences through all their steps.
type recurrentTask struct {
	op               ops.Recurrent
	size, stateSize  int         // of a gate, and of the hidden state
	gates, candidate gemm.Packed // a GRU's candidate is apart; diagonal weights are not packed
	depth            []gemm.DepthBlock
	int8Gates        *quantised.DynamicProduct // in place of the packed gates, or nil
	activations      [3]activation
	cellClip         activation
	projection       *projection // or nil
	zeros            []float32   // in place of the bias of a norm

	in, out   []backend.Operand
	sequences task.Split
	sharers   int // the threads that share each product
}

// A projection makes an LSTM's hidden state from the output of its cell.
type projection struct {
	weights gemm.Packed
	depth   []gemm.DepthBlock
	bias    []float32 // or nil
	clip    kernel.Clamp
}

// A cellState is a row for each of some sequences, in a worker's scratch.
type cellState struct {
	gates    kernel.Matrix // up to four times the size
	memory   kernel.Matrix // an LSTM's cell state, or a GRU's hidden state after its reset gate
	recalled kernel.Matrix // a GRU's product for its candidate, or an LSTM's normalised gate and then its output
	hidden   kernel.Matrix
}

// cellStateSizes is the scratch of one sequence before its hidden state, in units of the size.
const cellStateSizes = 6

// Prepare readies an ops.Recurrent for which CanPrepare holds.
func Prepare(e *task.Engine, n *ir.Node) backend.Operator {
	prepared := newRecurrentTask(e, n)
	reads := slices.Repeat([]backend.Layout{backend.Dense}, ops.RecurrentInputs)
	reads[ops.RecurrentProjection], reads[ops.RecurrentProjectionBias] = backend.Prepacked, backend.Prepacked
	if scale := n.Input(ops.RecurrentWeightsScale); scale != nil && scale.Const != nil {
		reads[ops.RecurrentWeightsScale] = backend.Prepacked
	}
	isPrepacked := prepared.int8Gates != nil || prepared.gates.Buffer != nil
	if isPrepacked {
		reads[ops.RecurrentWeights] = backend.Prepacked
	}

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := *prepared
		t.in, t.out = append(in, make([]backend.Operand, ops.RecurrentInputs-len(in))...), out
		if !isPrepacked && !t.op.Diagonal {
			weights := in[ops.RecurrentWeights]
			t.pack(weights.View, func(v ir.View) gemm.Packed { return gemm.EmitPack(e, b, weights.Buffer, v) })
		}

		t.divide(e, out[1].Shape[0])
		name, scratch := "recurrent", t.stateScratch(t.sequences.Longest())
		if t.int8Gates != nil {
			name, scratch = "int8 recurrent", scratch+t.int8Gates.Scratch(t.sequences.Longest())
		}
		b.Emit(name, &task.Step{Task: &t, Tiles: t.sequences.Parts, Scratch: scratch})
		return nil
	}
	return backend.Operator{InputLayouts: reads, Plan: plan}
}

// stateScratch returns the float32 in the cellState of so many sequences.
func (t *recurrentTask) stateScratch(count int) int {
	return task.RoundUp((cellStateSizes*t.size+t.stateSize)*count, task.LineFloats)
}

// pack sets the packed weights from a view of them all.
func (t *recurrentTask) pack(weights ir.View, pack func(ir.View) gemm.Packed) {
	if t.op.Cell == ops.GRU {
		t.candidate = pack(weights.Slice(1, 2*t.size, t.size, 1))
		weights = weights.Slice(1, 0, 2*t.size, 1)
	}
	t.gates = pack(weights)
}

func newRecurrentTask(e *task.Engine, n *ir.Node) *recurrentTask {
	op, weights := n.Op.(ops.Recurrent), n.Inputs[ops.RecurrentWeights]
	size, stateSize := n.Outputs[len(n.Outputs)-1].Dim(1), n.Outputs[1].Dim(1)
	t := &recurrentTask{op: op, size: size, stateSize: stateSize, depth: gemm.MatMulDepth(stateSize)}
	for i, a := range op.Activations[:activationCounts[op.Cell]] {
		clip := op.Clip
		if i == 2 { // which is of the cell state
			clip = 0
		}
		t.activations[i] = newActivation(a, clip, op.Cell.Gates()*size)
	}
	if op.CellClip > 0 {
		t.cellClip = newActivation(ops.Activation{Kind: ops.ClampActivation, Alpha: -op.CellClip, Beta: op.CellClip}, 0, size)
	}
	if n.Input(ops.RecurrentNormScale) != nil {
		t.zeros = pages.Make[float32](size)
	}

	if scale := n.Input(ops.RecurrentWeightsScale); scale != nil && scale.Const != nil && weights.Const != nil {
		t.int8Gates = quantised.NewDynamicProduct(e, weights.Const, ir.Elements[float32](scale.Const))
	}
	if weights.Const != nil && t.int8Gates == nil && !op.Diagonal {
		t.pack(ir.Dense(weights.Shape), func(v ir.View) gemm.Packed { return gemm.Prepack(e, weights.Const, v) })
	}

	if matrix := n.Input(ops.RecurrentProjection); matrix != nil {
		bound := float32(op.ProjectionClip)
		t.projection = &projection{
			weights: gemm.Prepack(e, matrix.Const, ir.Dense(matrix.Shape)), depth: gemm.MatMulDepth(size),
			clip: kernel.Clamp{Enabled: bound > 0, Low: -bound, High: bound},
		}
		if bias := n.Input(ops.RecurrentProjectionBias); bias != nil {
			t.projection.bias = gemm.PadRows(1, stateSize, stateSize, ir.Elements[float32](bias.Const))
		}
	}
	return t
}

// length returns the steps of a sequence that count.
func (t *recurrentTask) length(w *task.Worker, sequence int) int {
	steps, lengths := t.out[0].Shape[0], t.in[ops.RecurrentLengths]
	n := int64(steps)
	switch lengths.Type {
	case tensor.Int32:
		n = int64(task.Elements[int32](w, lengths)[sequence])
	case tensor.Int64:
		n = task.Elements[int64](w, lengths)[sequence]
	}
	if n < 0 || n > int64(steps) {
		w.Fail(fmt.Errorf("sequence %d has a length of %d, expected 0 to %d", sequence, n, steps))
		return 0
	}
	return int(n)
}

// initialState lays out the state of some sequences, and fills it from the inputs.
func (t *recurrentTask) initialState(w *task.Worker, first, count int) cellState {
	part := func(at, columns int) kernel.Matrix {
		return kernel.Matrix{Data: w.Scratch[at*t.size*count:][:columns*count], Pitch: columns}
	}
	s := cellState{part(0, t.size*t.op.Cell.Gates()), part(4, t.size), part(5, t.size), part(cellStateSizes, t.stateSize)}
	t.loadState(w, s.hidden.Data, ops.RecurrentHiddenState, first*t.stateSize)
	t.loadState(w, s.memory.Data, ops.RecurrentCellState, first*t.size)
	return s
}

// loadState fills a state from an element of an input on, or with zeros if that is left out.
func (t *recurrentTask) loadState(w *task.Worker, state []float32, input, from int) {
	if t.in[input].Buffer == nil {
		clear(state)
		return
	}
	copy(state, task.Elements[float32](w, t.in[input])[from:])
}

func (t *recurrentTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	first, count := t.sequences.Part(tile)
	s := t.initialState(w, first, count)
	for step := 0; step < t.out[0].Shape[0] && !w.Cancelled(); step++ {
		t.advance(w, &s, step, first, count)
	}

	finals := [...]kernel.Matrix{s.hidden, s.memory}
	for i, out := range t.out[1:] {
		size := finals[i].Pitch
		for j := range count {
			final := task.Elements[float32](w, out)[(first+j)*size:][:size]
			switch {
			case t.length(w, first+j) > 0:
				copy(final, finals[i].Row(j, size))
			case t.op.KeepsIdleState:
				t.loadState(w, final, ops.RecurrentHiddenState+i, (first+j)*size)
			default:
				clear(final)
			}
		}
	}
}

// advance takes some sequences through one step.
func (t *recurrentTask) advance(w *task.Worker, s *cellState, step, first, count int) {
	size, stateSize, width, batch := t.size, t.stateSize, s.gates.Pitch, t.sequences.Length
	x, y := task.Elements[float32](w, t.in[0]), task.Elements[float32](w, t.out[0])
	// eachSequence calls f for those that have this step, with their row of the input and the output.
	eachSequence := func(f func(i, row int)) {
		for i := range count {
			switch length := t.length(w, first+i); {
			case step >= length:
				clear(y[(step*batch+first+i)*stateSize:][:stateSize])
			case t.op.Reverse:
				f(i, (length-1-step)*batch+first+i)
			default:
				f(i, step*batch+first+i)
			}
		}
	}

	product := gemm.Small{A: s.hidden, C: s.gates, Rows: count, Columns: t.gates.Columns, Depth: t.depth}
	if t.int8Gates != nil {
		t.int8Gates.Multiply(w, s.gates, s.hidden, count, w.Scratch[t.stateScratch(count):])
	} else if !t.op.Diagonal {
		product.B = t.gates.First(w)
		t.multiply(w, &product)
	}
	eachSequence(func(i, row int) { t.applyGates(w, s, i, x[row*width:]) })

	if t.op.Cell == ops.GRU {
		product.B, product.C, product.Columns = t.candidate.First(w), s.recalled, size
		if !t.op.ResetAfter {
			product.A = s.memory
		}
		t.multiply(w, &product)
		eachSequence(func(i, row int) {
			t.updateGRU(w, s.gates.Row(i, width), x[row*width:], s.hidden.Row(i, size), s.recalled.Row(i, size))
		})
	}
	if p := t.projection; p != nil { // a sequence that has ended gets the same state again
		product.A, product.B, product.C, product.Columns = s.recalled, p.weights.First(w), s.hidden, stateSize
		product.Depth, product.Bias, product.Clamp = p.depth, p.bias, p.clip
		t.multiply(w, &product)
	}
	eachSequence(func(i, row int) { copy(y[row*stateSize:], s.hidden.Row(i, stateSize)) })
}

// applyGates computes a sequence's gates from their products with the hidden state. That completes the step of an RNN, or of an
// LSTM up to its projection. A GRU gets its hidden state after the reset gate in memory.
func (t *recurrentTask) applyGates(w *task.Worker, s *cellState, i int, x []float32) {
	n := t.size
	gates, hidden, memory := s.gates.Row(i, s.gates.Pitch), s.hidden.Row(i, t.stateSize), s.memory.Row(i, n)
	if t.op.Diagonal {
		weights := task.Elements[float32](w, t.in[ops.RecurrentWeights])
		for at := 0; at < len(gates); at += n {
			w.MapLine(vector.MulAdd, gates[at:at+n], hidden, weights[at:], x[at:])
		}
	} else if t.op.Cell == ops.GRU {
		w.MapLine(vector.Add, gates[:2*n], gates, x, nil)
	} else {
		w.MapLine(vector.Add, gates, gates, x, nil)
	}

	switch t.op.Cell {
	case ops.RNN:
		t.activations[0].apply(w, hidden, gates)
	case ops.GRU:
		t.activations[0].apply(w, gates[:2*n], gates)
		w.MapLine(vector.Mul, memory, hidden, gates[n:], nil)
	default:
		spare := s.recalled.Row(i, n)
		if t.projection != nil {
			hidden = spare
		}
		t.updateLSTM(w, gates, memory, hidden, spare)
	}
}

// updateLSTM advances the cell state, and computes the output of the cell, which may be in the spare row.
func (t *recurrentTask) updateLSTM(w *task.Worker, gates, memory, out, spare []float32) {
	n := t.size
	output, forget, candidate := t.op.Cell.LastGates()
	outputs, forgets, candidates := gates[output*n:][:n], gates[forget*n:][:n], gates[candidate*n:]
	// Without peepholes or norms, all the gates before the candidate are activated at once.
	isPlain := t.in[ops.RecurrentPeepholes].Buffer == nil && t.in[ops.RecurrentNormScale].Buffer == nil
	if isPlain {
		t.activations[0].apply(w, gates[:candidate*n], gates)
		t.activations[1].apply(w, candidates, candidates)
	}
	for which := 0; which <= candidate && !isPlain; which++ {
		if which != output {
			t.activateGate(w, which, gates, memory, spare)
		}
	}

	switch {
	case t.op.Cell == ops.CIFG:
		w.MapLine(vector.Sub, memory, memory, candidates, nil)
		w.MapLine(vector.MulAdd, memory, forgets, memory, candidates)
	case t.op.CoupledGates:
		w.MapLine(vector.Sub, candidates[:n], candidates, memory, nil)
		w.MapLine(vector.MulAdd, memory, gates, candidates, memory)
	default:
		w.MapLine(vector.Mul, candidates, gates, candidates, nil)
		w.MapLine(vector.MulAdd, memory, forgets, memory, candidates)
	}
	if t.op.CellClip > 0 {
		t.cellClip.apply(w, memory, memory)
	}

	if !isPlain {
		t.activateGate(w, output, gates, memory, spare)
	}
	t.activations[2].apply(w, out, memory)
	w.MapLine(vector.Mul, out, out, outputs, nil)
}

// activateGate takes one of an LSTM's gates through its peephole, its norm and its activation.
func (t *recurrentTask) activateGate(w *task.Worker, which int, gates, memory, spare []float32) {
	first := which * t.size
	gate, activation := gates[first:][:t.size], t.activations[0]
	if first+t.size == len(gates) {
		activation = t.activations[1]
	} else if peepholes := task.Elements[float32](w, t.in[ops.RecurrentPeepholes]); peepholes != nil {
		w.MapLine(vector.MulAdd, gate, peepholes[first:], memory, gate)
	}

	scale, bias := task.Elements[float32](w, t.in[ops.RecurrentNormScale]), t.zeros
	if scale == nil {
		activation.apply(w, gate, gate)
		return
	}
	if given := task.Elements[float32](w, t.in[ops.RecurrentNormBias]); given != nil {
		bias = given[first:]
	}
	r := &w.Rows
	r.Out, r.In = kernel.Matrix{Data: spare}, [3]kernel.Matrix{{Data: gate}, {Data: scale[first:]}, {Data: bias}}
	r.Rows, r.Columns, r.X, r.Y = 1, t.size, 1, ops.RecurrentNormEpsilon
	w.Vector.MapRows(vector.LayerNorm, r)
	activation.apply(w, gate, spare)
}

// updateGRU completes the step of a GRU.
func (t *recurrentTask) updateGRU(w *task.Worker, gates, x, hidden, recalled []float32) {
	n := t.size
	update, reset, candidate := gates[:n], gates[n:], recalled
	if bias := t.in[ops.RecurrentCandidateBias]; bias.Buffer != nil {
		w.MapLine(vector.Add, recalled, recalled, task.Elements[float32](w, bias), nil)
	}
	if t.op.ResetAfter {
		w.MapLine(vector.MulAdd, candidate, recalled, reset, x[2*n:])
	} else {
		w.MapLine(vector.Add, candidate, recalled, x[2*n:], nil)
	}
	t.activations[1].apply(w, candidate, candidate)
	w.MapLine(vector.Sub, hidden, hidden, candidate, nil)
	w.MapLine(vector.MulAdd, hidden, update, hidden, candidate)
}
