package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// PrepareDynamicQuantise prepares an ops.DynamicQuantise. Each tile of the first step finds its extremes, the second makes the
// parameters of those, and the third is an element-wise function.
func PrepareDynamicQuantise(e *task.Engine, n *ir.Node) backend.Operator {
	scalar := &ir.Value{Info: ir.Info{Type: tensor.Float32}}
	quantise := elementwise.Prepare(e, &ir.Node{
		Op: ir.Map{Func: ir.Quantised, To: tensor.Uint8}, Inputs: []*ir.Value{n.Inputs[0], scalar, scalar}, Outputs: n.Outputs[:1],
	})

	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x, scale, zeroPoint := in[0], out[1], b.Temporary(tensor.Float32, nil)
		t := &rangeTask{x: x, tiles: e.CountTiles(8*float64(x.Shape.Len()), x.Shape.Len())}
		t.extremes = b.Temporary(tensor.Float32, ir.Shape{t.tiles, task.LineFloats}).Buffer
		b.Emit("range", &task.Step{Task: t, Tiles: t.tiles})
		b.Emit("quantisation parameters", &task.Step{Tiles: 1, Task: task.Func(func(w *task.Worker) {
			step, zero := ref.DynamicQuantisation(t.merge(w))
			task.Elements[float32](w, scale)[0], task.Elements[float32](w, zeroPoint)[0] = step, float32(zero)
			w.Dense(out[2])[0] = zero
		})})
		if x.Buffer == nil {
			return nil
		}
		return quantise.Plan(b, []backend.Operand{x, scale, zeroPoint}, out[:1])
	}
	return backend.Operator{Plan: plan}
}

// A rangeTask leaves the least and the greatest element of each tile, and of zero, in a cache line of its own.
type rangeTask struct {
	x        backend.Operand
	extremes *backend.Buffer
	tiles    int
}

func (t *rangeTask) Tile(w *task.Worker, tile int) {
	const inL1 = 4 << 10 // float32
	x, own, r := task.Elements[float32](w, t.x), w.Floats(t.extremes)[tile*task.LineFloats:], &w.Rows
	var low, high float32
	for first, end := task.Span(len(x), t.tiles, tile); first < end; first += inL1 {
		r.Out, r.In[0], r.Rows, r.Columns = kernel.Matrix{Data: own}, kernel.Matrix{Data: x[first:]}, 1, min(inL1, end-first)
		w.Vector.MapRows(vector.RowMin, r)
		low = min(low, own[0])
		w.Vector.MapRows(vector.RowMax, r)
		high = max(high, own[0])
	}
	own[0], own[1] = low, high
}

func (t *rangeTask) merge(w *task.Worker) (low, high float32) {
	for tile := range t.tiles {
		own := w.Floats(t.extremes)[tile*task.LineFloats:]
		low, high = min(low, own[0]), max(high, own[1])
	}
	return low, high
}
