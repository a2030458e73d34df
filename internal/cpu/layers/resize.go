package layers

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Resize prepares an ops.Resize. It filters one axis at a time.
func Resize(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Resize)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		scalings, _ := op.Scalings(backend.Infos(in))
		var axes []int
		filters := make([]ops.ResampleFilter, len(scalings))
		for axis, s := range scalings {
			if op.Changes(s) {
				axes, filters[axis] = append(axes, axis), op.Filter(s)
			}
		}
		if to, from, ok := ops.RepeatViews(filters, out[0].View, in[0].View); ok {
			return e.Copy(b, out[0].With(to), in[0].With(from))
		}

		// An inner axis is the slow one to resample, so that it goes when the value is smallest.
		priority := func(axis int) int {
			if scalings[axis].Out < scalings[axis].In {
				return axis - 2*len(scalings)
			}
			return -axis
		}
		slices.SortFunc(axes, func(i, j int) int { return cmp.Compare(priority(i), priority(j)) })

		x := b.ToLayout(in[0], backend.Dense)
		return e.WriteAs(b, out[0], backend.Dense, func(out backend.Operand) error {
			for i, axis := range axes {
				next, shape := out, slices.Clone(x.Shape)
				shape[axis] = scalings[axis].Out
				if i < len(axes)-1 {
					next = b.Temporary(tensor.Float32, shape)
				}
				emitResample(e, b, next, x, axis, filters[axis])
				x = next
			}
			return nil
		})
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided,
		Plan: plan}
}

// A resampleTask filters the middle axis of three.
type resampleTask struct {
	task.Grid
	in, out backend.Operand
	length  int // of the input's axis
	taps    int
	index   []int32
	weight  []float32
}

func emitResample(e *task.Engine, b backend.Builder, out, in backend.Operand, axis int, f ops.ResampleFilter) {
	t := &resampleTask{in: in, out: out, length: in.Shape[axis], taps: f.Taps, index: f.Index}
	for _, weight := range f.Weight {
		t.weight = append(t.weight, float32(weight))
	}
	inner, work := in.Shape[axis+1:].Len(), float64(out.Shape.Len())*float64(2*f.Taps)
	if inner < e.Vector.Lanes {
		work *= float64(e.Vector.Lanes)
	}
	t.Grid = e.NewGrid(in.Shape[:axis].Len(), task.Whole(out.Shape[axis], 1), task.Whole(inner, inner), work)
	b.Emit("resample", &task.Step{Task: t, Tiles: t.Tiles})
}

func (t *resampleTask) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		inner := b.Columns
		in := task.Elements[float32](w, t.in)[b.Matrix*t.length*inner:]
		out := task.Elements[float32](w, t.out)[b.Matrix*t.Rows.Length*inner:]
		for o := b.Row; o < b.Row+b.Rows; o++ {
			blend(w, out[o*inner:][:inner], in, t.index[o*t.taps:][:t.taps], t.weight[o*t.taps:][:t.taps])
		}
	}
}

// blend sets a line to a weighted sum of the listed lines of in.
func blend(w *task.Worker, line, in []float32, index []int32, weight []float32) {
	if len(index) == 1 && weight[0] == 1 {
		copy(line, in[int(index[0])*len(line):])
		return
	}
	if len(index) < 2 || len(line) < w.Vector.Lanes {
		for c := range line {
			var sum float32
			for tap, at := range index {
				sum += in[int(at)*len(line)+c] * weight[tap]
			}
			line[c] = sum
		}
		return
	}

	r := &w.Rows
	r.Out, r.Rows, r.Columns = kernel.Matrix{Data: line}, 1, len(line)
	r.In[0], r.X = kernel.Matrix{Data: in[int(index[0])*len(line):]}, weight[0]
	for tap := 1; tap < len(index); tap++ {
		r.In[1], r.Y = kernel.Matrix{Data: in[int(index[tap])*len(line):]}, weight[tap]
		w.Vector.Map(vector.Blend, r)
		r.In[0], r.X = r.Out, 1
	}
}
