package cpu

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func (e *engine) resize(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Resize)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		scalings, _ := op.Scalings(backend.Infos(in))
		var axes []int
		filters := make([]ir.Filter, len(scalings))
		for axis, s := range scalings {
			if op.Changes(s) {
				axes, filters[axis] = append(axes, axis), op.Filter(s)
			}
		}
		if to, from, ok := ir.Repetition(filters, out[0].View, in[0].View); ok {
			return e.Copy(b, out[0].With(to), in[0].With(from))
		}
		// An inner axis is the slow one to resample, so that it goes when the value is smallest.
		urgency := func(axis int) int {
			if scalings[axis].Out < scalings[axis].In {
				return axis - 2*len(scalings)
			}
			return -axis
		}
		slices.SortFunc(axes, func(i, j int) int { return cmp.Compare(urgency(i), urgency(j)) })
		x := b.Arrange(in[0], backend.Dense)
		return e.through(b, out[0], backend.Dense, func(out backend.Operand) error {
			for i, axis := range axes {
				next, shape := out, slices.Clone(x.Shape)
				if shape[axis] = scalings[axis].Out; i < len(axes)-1 {
					next = b.Temporary(tensor.Float32, shape)
				}
				e.emitResample(b, next, x, axis, filters[axis])
				x = next
			}
			return nil
		})
	}
	return backend.Operator{Reads: []backend.Layout{backend.Pitched}, Writes: backend.Pitched, Plan: plan}
}

// A resampleTask filters the middle axis of three.
type resampleTask struct {
	grid
	in, out backend.Operand
	length  int // of the input's axis
	taps    int
	index   []int32
	weight  []float32
}

func (e *engine) emitResample(b backend.Builder, out, in backend.Operand, axis int, f ir.Filter) {
	t := &resampleTask{in: in, out: out, length: in.Shape[axis], taps: f.Taps, index: f.Index}
	for _, weight := range f.Weight {
		t.weight = append(t.weight, float32(weight))
	}
	inner, work := in.Shape[axis+1:].Len(), float64(out.Shape.Len())*float64(2*f.Taps)
	if inner < e.set.Lanes {
		work *= float64(e.set.Lanes)
	}
	t.grid = e.newGrid(in.Shape[:axis].Len(), whole(out.Shape[axis], 1), whole(inner, inner), work)
	b.Emit("resample", &step{task: t, tiles: t.tiles})
}

func (t *resampleTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		b := t.block(i)
		inner := b.columns
		in := as[float32](w.dense(t.in))[b.matrix*t.length*inner:]
		out := as[float32](w.dense(t.out))[b.matrix*t.rows.length*inner:]
		for o := b.row; o < b.row+b.rows; o++ {
			w.blend(out[o*inner:][:inner], in, t.index[o*t.taps:][:t.taps], t.weight[o*t.taps:][:t.taps])
		}
	}
}

// blend sets a line to a weighted sum of the listed lines of in.
func (w *worker) blend(line, in []float32, index []int32, weight []float32) {
	if len(index) == 1 && weight[0] == 1 {
		copy(line, in[int(index[0])*len(line):])
		return
	}
	if len(index) < 2 || len(line) < w.set.Lanes {
		for c := range line {
			var sum float32
			for tap, at := range index {
				sum += in[int(at)*len(line)+c] * weight[tap]
			}
			line[c] = sum
		}
		return
	}
	r := &w.rows
	r.Out, r.Rows, r.Columns = kernel.Matrix{Data: line}, 1, len(line)
	r.In[0], r.X = kernel.Matrix{Data: in[int(index[0])*len(line):]}, weight[0]
	for tap := 1; tap < len(index); tap++ {
		r.In[1], r.Y = kernel.Matrix{Data: in[int(index[tap])*len(line):]}, weight[tap]
		w.set.Map(kernel.Blend, r)
		r.In[0], r.X = r.Out, 1
	}
}
