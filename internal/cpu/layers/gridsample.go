package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A sampleTask reads a stack of images at the points of a grid.
type sampleTask struct {
	op           ops.GridSample
	x, grid, out backend.Operand
	tiles        int
}

// GridSample prepares an ops.GridSample of a stack of images.
func GridSample(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.GridSample)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		if in[0].Buffer == nil {
			return e.PlanReference(b, op, in, out[0])
		}
		t, points := &sampleTask{op: op, x: in[0], grid: in[1], out: out[0]}, in[1].Shape.Len()/2
		t.tiles = e.CountTiles(float64(points)*float64(8*in[0].Shape[3]+200*e.Vector.Lanes), points)
		b.Emit("sample", &task.Step{Task: t, Tiles: t.tiles})
		return nil
	}}
}

func (t *sampleTask) Tile(w *task.Worker, tile int) {
	x, grid, out := task.Elements[float32](w, t.x), task.Elements[float32](w, t.grid), task.Elements[float32](w, t.out)
	height, width, channels := t.x.Shape[1], t.x.Shape[2], t.x.Shape[3]
	perImage := len(grid) / 2 / t.x.Shape[0]

	var down, across [4]ops.GridTap
	var index [16]int32
	var weight [16]float32
	for point, end := task.Span(len(grid)/2, t.tiles, tile); point < end; point++ {
		n, columns := 0, t.op.Taps(across[:0], float64(grid[2*point]), width)
		for _, y := range t.op.Taps(down[:0], float64(grid[2*point+1]), height) {
			for _, column := range columns {
				index[n], weight[n] = int32(y.At*width+column.At), float32(y.Weight*column.Weight)
				n++
			}
		}
		blend(w, out[point*channels:][:channels], x[point/perImage*height*width*channels:], index[:n], weight[:n])
	}
}
