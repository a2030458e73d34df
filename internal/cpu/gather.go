package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

type gatherTask struct {
	x, indices, out backend.Operand
	length, size    int // of the axis, and the bytes in one slice along it
	tiles           int
}

func (e *engine) gather(n *ir.Node) backend.Operator {
	op := n.Op.(ir.Gather)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		shape := in[0].Shape
		axis, _ := ir.Axis(op.Axis, len(shape))
		t := &gatherTask{x: in[0], indices: in[1], out: out[0], length: shape[axis]}
		t.size = shape[axis+1:].Len() * ir.Width(in[0].Type)
		slices := shape[:axis].Len() * in[1].Shape.Len()
		t.tiles = e.tiles(float64(slices)*float64(t.size+10*e.set.Lanes), slices)
		b.Emit("gather", &step{task: t, tiles: t.tiles})
		return nil
	}}
}

func (t *gatherTask) tile(w *worker, tile int) {
	if indices := w.dense(t.indices); t.indices.Type == tensor.Int32 {
		gatherBy(t, w, tile, as[int32](indices))
	} else {
		gatherBy(t, w, tile, as[int64](indices))
	}
}

func gatherBy[T int32 | int64](t *gatherTask, w *worker, tile int, indices []T) {
	x, out := w.dense(t.x), w.dense(t.out)
	first, end := span(len(out)/t.size, t.tiles, tile)
	for i, outer, j := first, first/len(indices), first%len(indices); i < end; i++ {
		at, err := ir.Index(int64(indices[j]), t.length)
		if err != nil {
			w.fail(err)
			return
		}
		copy(out[i*t.size:][:t.size], x[(outer*t.length+at)*t.size:])
		if j++; j == len(indices) {
			outer, j = outer+1, 0
		}
	}
}
