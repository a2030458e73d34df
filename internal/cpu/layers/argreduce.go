package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An argTask finds the place of the largest element in each row.
type argTask struct {
	in    rowOperand
	out   backend.Operand
	sign  float32 // −1 to find the smallest
	last  bool
	width int
	tiles int
}

// ArgReduce prepares an ops.ArgReduce.
func ArgReduce(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.ArgReduce)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		axis, _ := ir.NormaliseAxis(op.Axis, len(in[0].Shape))
		t := &argTask{
			in: asRows(b.ToLayout(moveToEnd(in[0], axis), backend.RowStrided)), out: out[0], width: in[0].Shape[axis],
			sign: 1, last: op.SelectLastIndex,
		}
		if op.Min {
			t.sign = -1
		}
		t.tiles = e.CountTiles(float64(in[0].Shape.Len())*float64(e.Vector.Lanes), out[0].Shape.Len())
		b.Emit("argmax", &task.Step{Task: t, Tiles: t.tiles})
		return nil
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, Plan: plan}
}

func (t *argTask) Tile(w *task.Worker, tile int) {
	x, out := t.in.from(w, 0), task.Elements[int64](w, t.out)
	for row, end := task.Span(len(out), t.tiles, tile); row < end; row++ {
		line := x.Row(row, t.width)
		place, best := 0, line[0]*t.sign
		for i, v := range line {
			v *= t.sign
			if v < best {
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
