package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// The cells are those of ONNX: Elman's RNN, the GRU of Cho et al. (2014), and the LSTM of Hochreiter and Schmidhuber (1997).
// The products with the input, for all the steps, are a matrix product that comes before an ops.Recurrent.

// usualActivations are those that have kernels, by cell.
var usualActivations = [...][]ops.ActivationKind{
	ops.RNN:  {ops.TanhActivation},
	ops.GRU:  {ops.SigmoidActivation, ops.TanhActivation},
	ops.LSTM: {ops.SigmoidActivation, ops.TanhActivation, ops.TanhActivation},
}

// CanRecur reports whether a cell is of the usual kind: constant weights, the usual activations, and no extras.
func CanRecur(op ops.Recurrent, n *ir.Node) bool {
	for i, curve := range usualActivations[op.Cell] {
		if op.Activations[i].Kind != curve {
			return false
		}
	}
	weights := n.Inputs[ops.RecurrentWeights]
	return weights.Const != nil && weights.Len() > 0 && n.Input(ops.RecurrentPeepholes) == nil &&
		op.Clip == 0 && !op.CoupledGates
}

// mostSequences go through their steps together: a few tiles of the GEMM kernel.
const mostSequences = 24

// A recurrentTask takes a few sequences through all their steps.
type recurrentTask struct {
	op               ops.Recurrent
	in, out          []backend.Operand
	gates, candidate gemm.Packed // a GRU's candidate is apart
	depth            []gemm.DepthBlock
	size             int // of the hidden state
	sequences        task.Split
}

// A cellState is a row for each of some sequences, in a worker's scratch.
type cellState struct {
	gates    kernel.Matrix // up to four times the size
	hidden   kernel.Matrix
	memory   kernel.Matrix // an LSTM's cell state, or a GRU's hidden state after its reset gate
	recalled kernel.Matrix // a GRU's product for its candidate
}

// cellStateSizes is the scratch of one sequence, in units of the size.
const cellStateSizes = 7

// Recurrent prepares an ops.Recurrent.
func Recurrent(e *task.Engine, n *ir.Node) backend.Operator {
	op, weights := n.Op.(ops.Recurrent), n.Inputs[ops.RecurrentWeights]
	gates, size := ir.Dense(weights.Shape), weights.Dim(0)
	prepared := recurrentTask{op: op, size: size, depth: gemm.MatMulDepth(size)}
	if op.Cell == ops.GRU {
		prepared.candidate = gemm.Prepack(e, weights.Const, gates.Slice(1, 2*size, size, 1))
		gates = gates.Slice(1, 0, 2*size, 1)
	}
	prepared.gates = gemm.Prepack(e, weights.Const, gates)

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := prepared
		t.in, t.out = append(in, make([]backend.Operand, ops.RecurrentCandidateBias+1-len(in))...), out
		t.sequences = task.SplitBy(out[1].Shape[0], 1, mostSequences)
		threads := e.CountTiles(float64(in[0].Shape.Len())*float64(size), min(e.Threads, t.sequences.Length))
		t.sequences.Parts = max(t.sequences.Parts, threads)
		b.Emit("recurrent", &task.Step{Task: &t, Tiles: t.sequences.Parts, Scratch: cellStateSizes * size * t.sequences.Longest()})
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Dense, backend.Prepacked}, Plan: plan}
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
	s := cellState{part(0, t.size*t.op.Cell.Gates()), part(4, t.size), part(5, t.size), part(6, t.size)}
	for i, m := range [...]kernel.Matrix{s.hidden, s.memory} {
		clear(m.Data)
		if given := t.in[ops.RecurrentHiddenState+i]; given.Buffer != nil {
			copy(m.Data, task.Elements[float32](w, given)[first*t.size:])
		}
	}
	return s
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
		for j := range count {
			final := task.Elements[float32](w, out)[(first+j)*t.size:][:t.size]
			if t.length(w, first+j) > 0 {
				copy(final, finals[i].Row(j, t.size))
			} else {
				clear(final)
			}
		}
	}
}

// advance takes some sequences through one step.
func (t *recurrentTask) advance(w *task.Worker, s *cellState, step, first, count int) {
	size, width, batch := t.size, s.gates.Pitch, t.sequences.Length
	x, y := task.Elements[float32](w, t.in[0]), task.Elements[float32](w, t.out[0])
	// eachSequence calls f for those that have this step, with their row of the input and the output.
	eachSequence := func(f func(i, row int)) {
		for i := range count {
			switch length := t.length(w, first+i); {
			case step >= length:
				clear(y[(step*batch+first+i)*size:][:size])
			case t.op.Reverse:
				f(i, (length-1-step)*batch+first+i)
			default:
				f(i, step*batch+first+i)
			}
		}
	}

	product := gemm.Small{A: s.hidden, B: t.gates.First(w), C: s.gates, Rows: count, Columns: t.gates.Columns, Depth: t.depth}
	product.Multiply(w)
	eachSequence(func(i, row int) {
		t.applyGates(w, s.gates.Row(i, width), x[row*width:], s.hidden.Row(i, size), s.memory.Row(i, size))
	})

	if t.op.Cell == ops.GRU {
		product.B, product.C, product.Columns = t.candidate.First(w), s.recalled, size
		if !t.op.ResetAfter {
			product.A = s.memory
		}
		product.Multiply(w)
		eachSequence(func(i, row int) {
			t.updateGRU(w, s.gates.Row(i, width), x[row*width:], s.hidden.Row(i, size), s.recalled.Row(i, size))
		})
	}
	eachSequence(func(i, row int) { copy(y[row*size:], s.hidden.Row(i, size)) })
}

// applyGates computes the gates from their products with the hidden state. That completes the step of an RNN or an LSTM. A
// GRU gets its hidden state after the reset gate in memory.
func (t *recurrentTask) applyGates(w *task.Worker, gates, x, hidden, memory []float32) {
	n := t.size
	w.MapLine(vector.Add, gates[:t.gates.Columns], gates, x, nil)
	switch t.op.Cell {
	case ops.RNN:
		w.MapLine(vector.Tanh, hidden, gates, nil, nil)
	case ops.GRU:
		w.MapLine(vector.Sigmoid, gates[:2*n], gates, nil, nil)
		w.MapLine(vector.Mul, memory, hidden, gates[n:], nil)
	default:
		input, output, forget, candidate := gates[:n], gates[n:2*n], gates[2*n:3*n], gates[3*n:]
		w.MapLine(vector.Sigmoid, gates[:3*n], gates, nil, nil)
		w.MapLine(vector.Tanh, candidate, candidate, nil, nil)
		w.MapLine(vector.Mul, input, input, candidate, nil)
		w.MapLine(vector.MulAdd, memory, forget, memory, input)
		if bound := float32(t.op.CellClip); bound > 0 {
			for i, m := range memory {
				memory[i] = min(max(m, -bound), bound)
			}
		}
		w.MapLine(vector.Tanh, hidden, memory, nil, nil)
		w.MapLine(vector.Mul, hidden, hidden, output, nil)
	}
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
	w.MapLine(vector.Tanh, candidate, candidate, nil, nil)
	w.MapLine(vector.Sub, hidden, hidden, candidate, nil)
	w.MapLine(vector.MulAdd, hidden, update, hidden, candidate)
}
