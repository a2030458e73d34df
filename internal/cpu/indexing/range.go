package indexing

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

var ranges = map[tensor.Type]task.Preparer{
	tensor.Float32: prepareRange[float64, float32], tensor.Float64: prepareRange[float64, float64],
	tensor.Int16: prepareRange[int64, int16], tensor.Int32: prepareRange[int64, int32], tensor.Int64: prepareRange[int64, int64],
}

// Range returns the preparer of an ops.Range of a type, or nil.
func Range(t tensor.Type) task.Preparer { return ranges[t] }

type counted interface {
	float32 | float64 | int16 | int32 | int64
}

// A rangeTask computes elements of type T as Wide.
type rangeTask[Wide float64 | int64, T counted] struct {
	out         backend.Operand
	start, step Wide
	tiles       int
}

func prepareRange[Wide float64 | int64, T counted](e *task.Engine, _ *ir.Node) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		t := &rangeTask[Wide, T]{out: out[0], start: Wide(ir.Elements[T](in[0].Const)[0]), step: Wide(ir.Elements[T](in[2].Const)[0])}
		length := out[0].Shape.Len()
		t.tiles = e.CountTiles(float64(length)*float64(e.Vector.Lanes), length)
		b.Emit("range", &task.Step{Task: t, Tiles: t.tiles, Scalar: true})
		return nil
	}}
}

func (t *rangeTask[Wide, T]) Tile(w *task.Worker, tile int) {
	out, start, step := task.Elements[T](w, t.out), t.start, t.step
	first, end := task.Span(len(out), t.tiles, tile)
	out = out[first:end]
	i := Wide(first)
	if isInteger := Wide(1)/2 == 0; isInteger { // so that sums are exact
		v, by := T(start+i*step), T(step)
		for ; len(out) > 4; out, i, v = out[4:], i+4, v+4*by {
			out[0], out[1], out[2], out[3] = v, v+by, v+2*by, v+3*by
		}
	}
	for ; len(out) > 4; out, i = out[4:], i+4 {
		out[0], out[1], out[2], out[3] = T(start+i*step), T(start+(i+1)*step), T(start+(i+2)*step), T(start+(i+3)*step)
	}
	for j := range out {
		out[j] = T(start + (i+Wide(j))*step)
	}
}

// BitCast prepares an ops.BitCast, which is a copy.
func BitCast(e *task.Engine, _ *ir.Node) backend.Operator {
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		x := in[0]
		x.Type = out[0].Type
		return e.Copy(b, out[0], x)
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.Strided}, OutputLayout: backend.RowStrided, Plan: plan}
}
