package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
)

// An argTask finds the place of the largest element in each row.
type argTask struct {
	in    rows
	out   backend.Operand
	sign  float32
	last  bool
	width int
	tiles int
}

func (e *engine) argReduce(n *ir.Node) backend.Operator {
	op := n.Op.(ir.ArgReduce)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.Axis(op.Axis, len(in[0].Shape))
		t := &argTask{
			in: rowsOf(b.Arrange(lastly(in[0], axis), backend.Pitched)), out: out[0], width: in[0].Shape[axis],
			sign: float32(1 - 2*kind(op.Smallest)), last: op.Last,
		}
		t.tiles = e.tiles(float64(in[0].Shape.Len())*float64(e.set.Lanes), out[0].Shape.Len())
		b.Emit("argmax", &step{task: t, tiles: t.tiles})
		return nil
	}
	return backend.Operator{Reads: []backend.Layout{backend.Strided}, Plan: plan}
}

func (t *argTask) tile(w *worker, tile int) {
	x, out := w.matrix(t.in, 0), as[int64](w.dense(t.out))
	for row, end := span(len(out), t.tiles, tile); row < end; row++ {
		line := x.Row(row, t.width)
		place, best := 0, line[0]*t.sign
		for i, v := range line {
			if v *= t.sign; v < best {
				continue
			}
			// A NaN comes before any number, and counts as equal to another.
			vNaN, bestNaN := v != v, best != best
			if v > best || t.last && (v == best || vNaN && bestNaN) || vNaN && !bestNaN {
				place, best = i, v
			}
		}
		out[row] = int64(place)
	}
}
