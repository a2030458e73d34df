package cpu

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// recurs reports whether a cell is of the usual kind: constant weights, sigmoid gates, and no extras.
func recurs(op ir.Recurrent, n *ir.Node) bool {
	usual := [...][]ir.Curve{
		ir.RNN:  {ir.TanhCurve},
		ir.GRU:  {ir.SigmoidCurve, ir.TanhCurve},
		ir.LSTM: {ir.SigmoidCurve, ir.TanhCurve, ir.TanhCurve},
	}
	for i, curve := range usual[op.Cell] {
		if op.Activations[i].Curve != curve {
			return false
		}
	}
	weights := n.Inputs[ir.RecurrentWeights]
	return weights.Const != nil && weights.Len() > 0 && n.Input(ir.RecurrentPeepholes) == nil && op.Clip == 0 &&
		!op.Coupled
}

// A recurrentTask takes a few sequences through all their steps. Its scratch holds their gates, their states, their
// memories or reset states, and a GRU's recalled candidates.
type recurrentTask struct {
	op               ir.Recurrent
	in, out          []backend.Operand
	gates, candidate packed // a GRU's candidate is apart
	slabs            []slab
	size             int
	sequences        split
}

func (e *engine) recurrent(n *ir.Node) backend.Operator {
	op, weights := n.Op.(ir.Recurrent), n.Inputs[ir.RecurrentWeights]
	all, size := ir.Dense(weights.Shape), weights.Dim(0)
	model := recurrentTask{op: op, size: size, slabs: slabs([]int{0}, size)}
	if op.Cell == ir.GRU {
		model.candidate = e.packConstant(weights.Const, all.Narrow(1, 2*size, size, 1))
		all = all.Narrow(1, 0, 2*size, 1)
	}
	model.gates = e.packConstant(weights.Const, all)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := model
		t.in, t.out = append(in, make([]backend.Operand, ir.RecurrentBias+1-len(in))...), out
		t.sequences = splitBy(out[1].Shape[0], 1, 4*kernel.TileRows)
		t.sequences.parts = max(t.sequences.parts,
			e.tiles(float64(in[0].Shape.Len())*float64(size), min(e.threads, t.sequences.length)))
		b.Emit("recurrent", &step{task: &t, tiles: t.sequences.parts, scratch: 7 * size * t.sequences.longest()})
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Dense, backend.Absorbed}, Plan: plan}
}

// length returns the steps of a sequence that count.
func (t *recurrentTask) length(w *worker, sequence int) int {
	steps, lengths := t.out[0].Shape[0], t.in[ir.RecurrentLengths]
	n := int64(steps)
	switch lengths.Type {
	case tensor.Int32:
		n = int64(as[int32](w.dense(lengths))[sequence])
	case tensor.Int64:
		n = as[int64](w.dense(lengths))[sequence]
	}
	if n < 0 || n > int64(steps) {
		w.fail(fmt.Errorf("sequence %d has a length of %d, expected 0 to %d", sequence, n, steps))
		return 0
	}
	return int(n)
}

func (t *recurrentTask) tile(w *worker, tile int) {
	defer kernel.FlushDenormals().Restore()
	first, count := t.sequences.part(tile)
	size, batch, width := t.size, t.sequences.length, t.size*t.op.Cell.Gates()
	part := func(at, columns int) kernel.Matrix {
		return kernel.Matrix{Data: w.scratch[at*size*count:][:columns*count], Pitch: columns}
	}
	gates, kept, recalled := part(0, width), [2]kernel.Matrix{part(4, size), part(5, size)}, part(6, size)
	for i, m := range kept {
		if clear(m.Data); t.in[ir.RecurrentState+i].Buffer != nil {
			copy(m.Data, as[float32](w.dense(t.in[ir.RecurrentState+i]))[first*size:])
		}
	}
	x, y := as[float32](w.dense(t.in[0])), as[float32](w.dense(t.out[0]))
	for step := 0; step < t.out[0].Shape[0] && w.ctx.Err() == nil; step++ {
		// each calls f for the sequences that have this step, with the row of the input and the output.
		each := func(f func(i, row int)) {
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
		w.times(gates, kept[0], count, t.gates.matrix(w), t.gates.columns, t.slabs)
		each(func(i, row int) {
			t.open(w, gates.Row(i, width), x[row*width:], kept[0].Row(i, size), kept[1].Row(i, size))
		})
		if t.op.Cell == ir.GRU {
			w.times(recalled, kept[kind(!t.op.ResetAfter)], count, t.candidate.matrix(w), size, t.slabs)
			each(func(i, row int) {
				t.update(w, gates.Row(i, width), x[row*width:], kept[0].Row(i, size), recalled.Row(i, size))
			})
		}
		each(func(i, row int) { copy(y[row*size:], kept[0].Row(i, size)) })
	}
	for i, o := range t.out[1:] {
		for j := range count {
			if last := as[float32](w.dense(o))[(first+j)*size:][:size]; t.length(w, first+j) > 0 {
				copy(last, kept[i].Row(j, size))
			} else {
				clear(last)
			}
		}
	}
}

// open computes the gates from their products with the state. That completes the step of an RNN or an LSTM; a GRU gets
// its reset state in memory.
func (t *recurrentTask) open(w *worker, gates, x, state, memory []float32) {
	n := t.size
	w.line(kernel.Add, gates[:t.gates.columns], gates, x, nil)
	switch t.op.Cell {
	case ir.RNN:
		w.line(kernel.Tanh, state, gates, nil, nil)
	case ir.GRU:
		w.line(kernel.Sigmoid, gates[:2*n], gates, nil, nil)
		w.line(kernel.Mul, memory, state, gates[n:], nil)
	default:
		input, output, forget, candidate := gates[:n], gates[n:2*n], gates[2*n:3*n], gates[3*n:]
		w.line(kernel.Sigmoid, gates[:3*n], gates, nil, nil)
		w.line(kernel.Tanh, candidate, candidate, nil, nil)
		w.line(kernel.Mul, input, input, candidate, nil)
		w.line(kernel.MulAdd, memory, forget, memory, input)
		if bound := float32(t.op.MemoryClip); bound > 0 {
			for i, m := range memory {
				memory[i] = min(max(m, -bound), bound)
			}
		}
		w.line(kernel.Tanh, state, memory, nil, nil)
		w.line(kernel.Mul, state, state, output, nil)
	}
}

// update completes the step of a GRU.
func (t *recurrentTask) update(w *worker, gates, x, state, recalled []float32) {
	n := t.size
	if bias := t.in[ir.RecurrentBias]; bias.Buffer != nil {
		w.line(kernel.Add, recalled, recalled, as[float32](w.dense(bias)), nil)
	}
	if t.op.ResetAfter {
		w.line(kernel.MulAdd, recalled, recalled, gates[n:], x[2*n:])
	} else {
		w.line(kernel.Add, recalled, recalled, x[2*n:], nil)
	}
	w.line(kernel.Tanh, recalled, recalled, nil, nil)
	w.line(kernel.Sub, state, state, recalled, nil)
	w.line(kernel.MulAdd, state, gates, state, recalled)
}

// line applies a function along out.
func (w *worker) line(f kernel.Func, out, a, b, c []float32) {
	r := &w.rows
	r.Out, r.In = kernel.Matrix{Data: out}, [3]kernel.Matrix{{Data: a}, {Data: b}, {Data: c}}
	r.Rows, r.Columns = 1, len(out)
	w.set.Map(f, r)
}
