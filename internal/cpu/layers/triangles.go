package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// Triangles prepares an ops.Triangles. Its result is mostly zeros, so it clears that and then writes the slopes.
func Triangles(e *task.Engine, _ *ir.Node) backend.Operator {
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		rows := out[0].Shape[0]
		tiles := e.CountTiles(float64(out[0].Shape.Len()), rows)
		step := &task.Step{Task: &trianglesTask[float32]{in[0], out[0], tiles}, Tiles: tiles, Scalar: true}
		if out[0].Type == tensor.Float64 {
			step.Task = &trianglesTask[float64]{in[0], out[0], tiles}
		}
		b.Emit("triangles", step)
		return nil
	}
	return backend.Operator{Plan: plan}
}

type trianglesTask[T float32 | float64] struct {
	corners, out backend.Operand
	tiles        int
}

// triangleBlock is the elements that are cleared at a time, so that the slopes find them in cache.
const triangleBlock = 32 << 10

func (t *trianglesTask[T]) Tile(w *task.Worker, tile int) {
	corners, out := task.Elements[float64](w, t.corners), task.Elements[T](w, t.out)
	filters := t.out.Shape[1]
	for top, end := task.Span(t.out.Shape[0], t.tiles, tile); top < end; {
		bottom := min(end, top+task.CeilDiv(triangleBlock, filters))
		clear(out[top*filters : bottom*filters])

		first, last := float64(top), float64(bottom-1)
		for j := range filters {
			left, centre, right := corners[j], corners[j+1], corners[j+2]
			if left < last && centre > first {
				writeSlope(out[j:], filters, max(first, left+1), min(last, centre-1), left, centre)
			}
			if centre < last && right > first {
				writeSlope(out[j:], filters, max(first, centre+1), min(last, right-1), right, centre)
			}
			if first <= centre && centre <= last {
				out[int(centre)*filters+j] = 1
			}
		}
		top = bottom
	}
}

// writeSlope writes the line from 0 at a foot to 1 at a peak, in a column's rows from the first to the last.
func writeSlope[T float32 | float64](column []T, pitch int, first, last, foot, peak float64) {
	if first > last {
		return
	}
	distance, gain := first-foot, 1/(peak-foot)
	for at, end := int(first)*pitch, int(last)*pitch; at <= end; at += pitch {
		column[at] = T(distance * gain)
		distance++
	}
}
