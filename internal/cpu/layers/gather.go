package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A gatherTask copies runs of x, one after another, to its output. A tuple of indices says where each run starts.
type gatherTask struct {
	x, indices, out backend.Operand
	origins, tuples ir.View // for each run: its start but for the indices, and the place of its tuple
	indexed         ir.View // the axes of x along which a tuple counts
	size            int     // bytes in a run
	tiles           int
	noWrap          bool
	assertion       ops.Assertion
}

// Gather prepares an ops.Gather, an ops.GatherND or an ops.GatherElements.
func Gather(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		t := &gatherTask{x: in[0], indices: in[1], out: out[0]}
		x, picks := ir.Dense(in[0].Shape), in[1].Shape
		var first, end int
		switch op := op.(type) {
		case ops.Gather:
			t.noWrap = op.NoWrap
			t.assertion = op.Assertion
			first, _ = ir.NormaliseAxis(op.Axis, len(x.Shape))
			end = first + 1
			t.origins = ir.View{Shape: ir.Shape{x.Shape[:first].Len(), picks.Len()}, Strides: []int{x.Shape[first:].Len(), 0}}
			t.tuples = ir.View{Shape: t.origins.Shape, Strides: []int{0, 1}}
		case ops.GatherND:
			t.noWrap = op.NoWrap
			width, count := picks[len(picks)-1], picks[op.BatchDims:len(picks)-1].Len()
			first, end = op.BatchDims, op.BatchDims+width
			t.origins = ir.View{Shape: ir.Shape{x.Shape[:first].Len(), count}, Strides: []int{x.Shape[first:].Len(), 0}}
			t.tuples = ir.View{Shape: t.origins.Shape, Strides: []int{count * width, width}}
		case ops.GatherElements:
			first, _ = ir.NormaliseAxis(op.Axis, len(x.Shape))
			end = first + 1
			t.origins, t.tuples = ir.View{Shape: picks, Strides: slices.Clone(x.Strides)}, ir.Dense(picks)
			t.origins.Strides[first] = 0
		}
		runs, views := t.origins.Shape.Len(), ir.Coalesce(t.origins, t.tuples)
		t.origins, t.tuples = views[0], views[1]
		t.indexed = ir.View{Shape: x.Shape[first:end], Strides: x.Strides[first:end]}
		t.size = out[0].Shape.Len() / runs * ir.ElementSize(in[0].Type)
		t.tiles = e.CountTiles(float64(runs)*float64(t.size+10*e.Vector.Lanes), runs)
		b.Emit("gather", &task.Step{Task: t, Tiles: t.tiles})
		return nil
	}}
}

func (t *gatherTask) Tile(w *task.Worker, tile int) {
	indices := w.Dense(t.indices)
	if t.indices.Type == tensor.Int32 {
		gatherBy(t, w, tile, kernel.As[int32](indices))
	} else {
		gatherBy(t, w, tile, kernel.As[int64](indices))
	}
}

func gatherBy[T int32 | int64](t *gatherTask, w *task.Worker, tile int, indices []T) {
	isSingle := len(t.indexed.Shape) == 1 && t.size == ir.ElementSize(t.x.Type)
	switch {
	case isSingle && t.size == 4:
		gatherSingles[uint32](t, w, tile, indices)
	case isSingle && t.size == 8:
		gatherSingles[uint64](t, w, tile, indices)
	default:
		gatherRuns(t, w, tile, indices)
	}
}

// gatherSingles is for runs of one element, such as columns and the entries of a table, where a call of copy would be most
// of the work.
func gatherSingles[E uint32 | uint64, T int32 | int64](t *gatherTask, w *task.Worker, tile int, indices []T) {
	x, out, last := task.Elements[E](w, t.x), task.Elements[E](w, t.out), len(t.origins.Shape)-1
	length, stride := t.indexed.Shape[0], t.indexed.Strides[0]
	originStep, tupleStep := t.origins.Strides[last], t.tuples.Strides[last]
	for run, end := task.Span(len(out), t.tiles, tile); run < end; {
		origin, tuple := t.origins.OffsetOf(run, last+1), t.tuples.OffsetOf(run, last+1)
		for stop := min(end, run+t.origins.Shape[last]-run%t.origins.Shape[last]); run < stop; run++ {
			at := int(indices[tuple])
			if index := int64(indices[tuple]); index < 0 || index >= int64(length) {
				var err error
				if at, err = ops.NormaliseIndex(index, length, t.noWrap); err != nil {
					w.Fail(t.assertion.Explain(err))
					return
				}
			}
			out[run] = x[origin+at*stride]
			origin, tuple = origin+originStep, tuple+tupleStep
		}
	}
}

func gatherRuns[T int32 | int64](t *gatherTask, w *task.Worker, tile int, indices []T) {
	x, out, width, last := w.Dense(t.x), w.Dense(t.out), ir.ElementSize(t.x.Type), len(t.origins.Shape)-1
	for run, end := task.Span(len(out)/t.size, t.tiles, tile); run < end; {
		origin, tuple := t.origins.OffsetOf(run, last+1), t.tuples.OffsetOf(run, last+1)
		for stop := min(end, run+t.origins.Shape[last]-run%t.origins.Shape[last]); run < stop; run++ {
			start := origin
			for k, length := range t.indexed.Shape {
				at, err := ops.NormaliseIndex(int64(indices[tuple+k]), length, t.noWrap)
				if err != nil {
					w.Fail(t.assertion.Explain(err))
					return
				}
				start += at * t.indexed.Strides[k]
			}
			copy(out[run*t.size:][:t.size], x[start*width:])
			origin, tuple = origin+t.origins.Strides[last], tuple+t.tuples.Strides[last]
		}
	}
}
