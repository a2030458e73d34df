package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A rotaryTask turns all the heads of a token in one call, since they share a row of the tables.
type rotaryTask struct {
	in, out                   backend.Operand // [batch, length, heads, size]
	cosines, sines, positions backend.Operand
	isInterleaved             bool
	tokens, tiles             int
}

// Rotary prepares an ops.Rotary.
func Rotary(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Rotary)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		t := &rotaryTask{
			in: task.MoveToEnd(in[ops.RotaryHeads], 1, 3), out: task.MoveToEnd(out[0], 1, 3), isInterleaved: op.Interleaved,
			cosines: in[ops.RotaryCosines], sines: in[ops.RotarySines], positions: in[ops.RotaryPositions],
		}
		t.in.View, t.out.View = t.in.Broadcast(t.in.Shape), t.out.Broadcast(t.out.Shape) // one head may have had any stride
		t.tokens = t.out.Shape[:2].Len()
		t.tiles = e.CountTiles(6*float64(t.out.Shape.Len()), t.tokens)
		b.Emit("rotary", &task.Step{Task: t, Tiles: t.tiles, Scratch: 4 * t.cosines.Shape[1], Scalar: op.Interleaved})
		return nil
	}
	return backend.Operator{
		InputLayouts: []backend.Layout{backend.InnerContiguous, backend.InnerContiguous, backend.InnerContiguous},
		OutputLayout: backend.InnerContiguous, Plan: plan,
	}
}

func (t *rotaryTask) Tile(w *task.Worker, tile int) {
	positions, r := task.Elements[int64](w, t.positions), &w.Rows
	heads, size, turned := t.out.Shape[2], t.out.Shape[3], 2*t.cosines.Shape[1]
	first, end := task.Span(t.tokens, t.tiles, tile)
	input, output, length := w.Floats(t.in.Buffer), w.Floats(t.out.Buffer), t.out.Shape[1]
	sequence, step, listed := first/length, first%length, first%len(positions)
	for range end - first {
		position := positions[listed]
		if position < 0 || position >= int64(t.cosines.Shape[0]) {
			w.Fail(ops.ErrRotaryPosition)
			return
		}

		in, out := headsOf(input, &t.in.View, sequence, step), headsOf(output, &t.out.View, sequence, step)
		if turned > 0 {
			r.Out, r.In[0], r.Rows, r.Columns = out, in, heads, turned
			t.rotate(w, int(position))
		}
		if turned < size {
			r.Out, r.In[0], r.Rows, r.Columns = out.From(0, turned), in.From(0, turned), heads, size-turned
			w.Vector.Map(vector.Copy, r)
		}

		step, listed = step+1, listed+1
		if step == length {
			sequence, step = sequence+1, 0
		}
		if listed == len(positions) {
			listed = 0
		}
	}
}

// headsOf returns those of one token.
func headsOf(data []float32, v *ir.View, sequence, step int) kernel.Matrix {
	return kernel.Matrix{Data: data[v.Offset+sequence*v.Strides[0]+step*v.Strides[1]:], Pitch: v.Strides[2]}
}

// rotate turns the worker's Rows by the angles of a position.
func (t *rotaryTask) rotate(w *task.Worker, position int) {
	r, angles := &w.Rows, t.cosines.Shape[1]
	cosines := w.Floats(t.cosines.Buffer)[t.cosines.Offset+position*t.cosines.Strides[0]:][:angles]
	sines := w.Floats(t.sines.Buffer)[t.sines.Offset+position*t.sines.Strides[0]:][:angles]
	if !t.isInterleaved {
		r.In[1], r.In[2] = kernel.Matrix{Data: cosines}, kernel.Matrix{Data: sines}
		w.Vector.RotateApart(r)
		return
	}

	pairedCosines, pairedSines := w.Scratch[:2*angles], w.Scratch[2*angles:4*angles]
	for i, cos := range cosines {
		pairedCosines[2*i], pairedCosines[2*i+1] = cos, cos
		pairedSines[2*i], pairedSines[2*i+1] = -sines[i], sines[i]
	}
	r.In[1], r.In[2] = kernel.Matrix{Data: pairedCosines}, kernel.Matrix{Data: pairedSines}
	w.Vector.RotateInterleaved(r)
}
