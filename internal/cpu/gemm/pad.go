package gemm

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A convolution with padding first copies its input into a border, so that every window is whole. That costs about 2%, and
// also turns an image of planes channels-last.

// A Padding copies a stack of images, line by line, into the middle of a dense one. A line is the pixels along the last
// spatial axis.
type Padding struct {
	Src, Dst backend.Operand
	Axes     []ops.WindowAxis
}

// PaddedShape returns the shape that holds every window whole.
func PaddedShape(x ir.Shape, axes []ops.WindowAxis) ir.Shape {
	shape := slices.Clone(x)
	for i, s := range axes {
		shape[1+i] = max(s.Before+s.In, (s.Out-1)*s.Stride+s.Span())
	}
	return shape
}

// Lines returns how many the result has.
func (p *Padding) Lines() int { return p.Dst.Shape[:len(p.Axes)].Len() }

// Source returns the pixels for a line of the result, unless that lies in the border.
func (p *Padding) Source(line int) (from task.Plane, inside bool) {
	shape, last := p.Dst.Shape, len(p.Axes)
	from = task.Plane{Offset: p.Src.Offset, Row: p.Src.Strides[last], Column: p.Src.Strides[last+1]}
	inside = p.Src.Buffer != nil
	for axis := last - 1; axis > 0; axis-- {
		at := line%shape[axis] - p.Axes[axis-1].Before
		inside = inside && at >= 0 && at < p.Src.Shape[axis]
		from.Offset += at * p.Src.Strides[axis]
		line /= shape[axis]
	}
	from.Offset += line * p.Src.Strides[0]
	return from, inside
}

// A zeroPadTask is a Padding of float32.
type zeroPadTask struct {
	Padding
	grid task.Grid // of lines and their pixels
}

// PadWithZeros returns a float32 input that is RowStrided and holds every window whole.
func PadWithZeros(e *task.Engine, b backend.Builder, x backend.Operand, axes []ops.WindowAxis) backend.Operand {
	shape := PaddedShape(x.Shape, axes)
	if slices.Equal(shape, x.Shape) {
		return b.ToLayout(x, backend.RowStrided)
	}

	t := &zeroPadTask{Padding: Padding{Src: x, Dst: b.Temporary(tensor.Float32, shape), Axes: axes}}
	t.grid = e.NewGrid(1, task.Whole(t.Lines(), 1), task.Whole(shape.Dim(-2), task.LineFloats), 4*float64(shape.Len()))
	vertical := task.Identity(shape[1])
	vertical.In, vertical.Before = x.Shape[1], axes[0].Before
	stage := task.Stage{Task: t, In: x.Buffer, Out: t.Dst.Buffer, Vertical: vertical}
	b.Emit("pad", &task.Step{Task: t, Tiles: t.grid.Tiles, Stages: task.StagesOf(stage, shape)})
	return t.Dst
}

func (t *zeroPadTask) Tile(w *task.Worker, tile int) {
	for i, end := t.grid.BlocksOf(tile); i < end; i++ {
		t.fill(w, t.grid.Block(i))
	}
}

func (t *zeroPadTask) ComputeRows(w *task.Worker, first, end int) {
	t.fill(w, task.Block{Row: first, Rows: end - first, Columns: t.grid.Columns.Length})
}

func (t *zeroPadTask) fill(w *task.Worker, b task.Block) {
	channels, s := t.Dst.Shape.Dim(-1), t.Axes[len(t.Axes)-1]
	first, end := max(b.Column, s.Before), min(b.Column+b.Columns, s.Before+s.In) // the pixels that are not in the border
	for line := b.Row; line < b.Row+b.Rows; line++ {
		dst := w.FloatsFrom(t.Dst.Buffer, (line*t.grid.Columns.Length+b.Column)*channels)[:b.Columns*channels]
		from, inside := t.Source(line)
		if !inside || first >= end {
			clear(dst)
			continue
		}
		clear(dst[:(first-b.Column)*channels])
		clear(dst[(end-b.Column)*channels:])

		from.Offset += (first-s.Before)*from.Row - w.Origin(t.Src.Buffer)
		rows, columns := end-first, channels
		if channels == 1 {
			rows, columns, from.Column = 1, end-first, from.Row
		} else if from.Row == channels && from.Column == 1 {
			rows, columns = 1, (end-first)*channels
		}
		w.CopyFloats(dst[(first-b.Column)*channels:], task.RowMajor(channels), w.Floats(t.Src.Buffer), from, rows, columns)
	}
}
