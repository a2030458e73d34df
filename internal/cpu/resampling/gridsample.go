package resampling

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A sampleTask reads a stack of images at the points of a grid.
type sampleTask struct {
	op           ops.GridSample
	x, grid, out backend.Operand
	points       int // in all the images
	mostTaps     int // of a point
	tiles        int
}

// GridSample prepares an ops.GridSample whose inputs are float32.
func GridSample(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.GridSample)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		if in[0].Buffer == nil {
			return e.PlanReference(b, op, in, out[0])
		}
		axes := in[1].Shape.Dim(-1)
		t := &sampleTask{op: op, x: in[0], grid: in[1], out: out[0], points: in[1].Shape.Len() / axes}
		t.x.Strides = ir.Dense(t.x.Shape).Strides
		t.mostTaps = 1 << (int(op.Interpolation) * axes) // 1, 2 or 4 along each
		t.tiles = countTiles(e, t.points, t.mostTaps, in[0].Shape.Dim(-1))
		b.Emit("sample", &task.Step{Task: t, Tiles: t.tiles, Scalar: in[0].Shape.Dim(-1) == 1})
		return nil
	}}
}

func (t *sampleTask) Tile(w *task.Worker, tile int) {
	x, grid, out := task.Elements[float32](w, t.x), task.Elements[float32](w, t.grid), task.Elements[float32](w, t.out)
	axes, channels, perImage := t.grid.Shape.Dim(-1), t.x.Shape.Dim(-1), t.points/t.x.Shape[0]
	isBilinear := axes == 2 && t.op.Interpolation == ops.Linear

	first, end := task.Span(t.points, t.tiles, tile)
	own, list := locals.Of(w), beginTaps(w, vector.WeightedSum, out[first*channels:], x, channels)
	for image := first / perImage; first < end; image++ {
		origin := image * t.x.Strides[0]
		for stop := min(end, (image+1)*perImage); first < stop; first++ {
			point := grid[first*axes:][:axes]
			list.beginRow(w, t.mostTaps)
			if !isBilinear || !t.listBilinear(list, origin, point[0], point[1]) {
				t.listTaps(own, origin, point)
			}
			list.endRow(w)
		}
	}
	list.flush(w)
}

// listBilinear lists the taps of a bilinear sample, unless some stand for others beyond an edge.
func (t *sampleTask) listBilinear(list *tapList, origin int, pointX, pointY float32) bool {
	height, width, channels := t.x.Shape[1], t.x.Shape[2], t.x.Shape[3]
	x, y := t.op.InPixels(float64(pointX), width), t.op.InPixels(float64(pointY), height)
	isInside := x >= 0 && x < float64(width-1) && y >= 0 && y < float64(height-1)
	if !isInside && t.op.Border != ops.BorderConstant {
		return false
	}
	if isNear := x >= -1 && x < float64(width) && y >= -1 && y < float64(height); !isNear {
		return true
	}

	left, top := int(math.Floor(x)), int(math.Floor(y))
	across, down := x-float64(left), y-float64(top)
	above := origin + (top*width+left)*channels
	below := above + width*channels
	starts, weights := list.starts[list.taps:][:4], list.weights[list.taps:][:4]
	starts[0], starts[1], starts[2], starts[3] = above, above+channels, below, below+channels
	weights[0], weights[1] = float32((1-down)*(1-across)), float32((1-down)*across)
	weights[2], weights[3] = float32(down*(1-across)), float32(down*across)
	if isInside {
		list.taps += 4
		return true
	}

	for i := range starts {
		if uint(left+i%2) < uint(width) && uint(top+i/2) < uint(height) {
			list.add(starts[i], weights[i])
		}
	}
	return true
}

// listTaps lists those of any sample, which are the outer product of its taps along each axis.
func (t *sampleTask) listTaps(own *local, origin int, point []float32) {
	list := &own.taps
	starts, weights := list.starts[list.taps:], list.weights[list.taps:]
	starts[0], weights[0] = origin, 1
	count := 1
	for axis := range point {
		along := t.op.Taps(own.along[:0], float64(point[len(point)-1-axis]), t.x.Shape[1+axis])
		for i := count - 1; i >= 0; i-- { // from the last, since each tap becomes several in place
			start, weight := starts[i], weights[i]
			for j, tap := range along {
				starts[i*len(along)+j] = start + tap.At*t.x.Strides[1+axis]
				weights[i*len(along)+j] = weight * float32(tap.Weight)
			}
		}
		count *= len(along)
	}
	list.taps += count
}
