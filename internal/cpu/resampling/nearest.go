package resampling

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// A nearestTask resizes every axis in one pass. The columns of its grid are the last axis that changes, and its rows the axis
// before that. All that follows the columns is a pixel, which moves as a whole.
type nearestTask struct {
	task.Grid
	in, out   backend.Operand
	outer     []ops.ResampleFilter // of the axes before the rows
	rowStarts []int                // in pixels, from the start of their matrix
	columns   []int32
	pixelSize int  // in bytes
	doubles   bool // vector.Double does the rows
}

// emitNearest takes the filters up to the last axis that changes. That of an axis which does not is zero.
func emitNearest(e *task.Engine, b backend.Builder, out, x backend.Operand, filters []ops.ResampleFilter) {
	if len(filters) == 1 {
		filters = append([]ops.ResampleFilter{{}}, filters...)
		x, out = x.With(x.Unsqueeze(0)), out.With(out.Unsqueeze(0))
	}
	last := len(filters) - 1
	width, height := x.Shape[last], out.Shape[last-1]
	t := &nearestTask{
		in: x, out: out, outer: filters[:last-1], rowStarts: pages.Make[int](height), columns: filters[last].Index,
		pixelSize: x.Shape[last+1:].Len() * ir.ElementSize(x.Type),
	}
	for row := range t.rowStarts {
		t.rowStarts[row] = source(filters[last-1], row) * width
	}
	t.doubles = t.pixelSize == 4 && ir.ElementSize(x.Type) == 4 && e.Vector.CanDouble(width) && isDoubling(t.columns, width)

	work := float64(out.Shape[:last+1].Len()) * float64(t.pixelSize+4*e.Vector.Lanes) / 2
	t.Grid = e.NewGrid(out.Shape[:last-1].Len(), task.Whole(height, 1), task.Whole(len(t.columns), 4<<10), work)
	b.Emit("nearest", &task.Step{Task: t, Tiles: t.Tiles, Scalar: !t.doubles && t.pixelSize < 4*e.Vector.Lanes})
}

// source returns the input that an output takes along an axis.
func source(f ops.ResampleFilter, o int) int {
	if f.Index == nil {
		return o
	}
	return int(f.Index[o])
}

func isDoubling(index []int32, length int) bool {
	for o, at := range index {
		if int(at) != o/2 {
			return false
		}
	}
	return len(index) == 2*length
}

// matrixStart returns the pixel of the input at which a matrix of the output starts.
func (t *nearestTask) matrixStart(matrix int) (start int) {
	pixels := t.in.Shape[len(t.outer)] * t.in.Shape[len(t.outer)+1]
	for axis, f := range slices.Backward(t.outer) {
		start += source(f, matrix%t.out.Shape[axis]) * pixels
		matrix, pixels = matrix/t.out.Shape[axis], pixels*t.in.Shape[axis]
	}
	return start
}

func (t *nearestTask) Tile(w *task.Worker, tile int) {
	pitch := len(t.columns) * t.pixelSize
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		in := w.Dense(t.in)[t.matrixStart(b.Matrix)*t.pixelSize:]
		out := w.Dense(t.out)[(b.Matrix*len(t.rowStarts)+b.Row)*pitch+b.Column*t.pixelSize:]
		starts := t.rowStarts[b.Row:][:b.Rows]
		if t.doubles {
			p := &locals.Of(w).sparse
			p.Out = kernel.Matrix{Data: kernel.As[float32](out), Pitch: len(t.columns)}
			p.In, p.Starts, p.Rows, p.Columns = kernel.As[float32](in)[b.Column/2:], starts, b.Rows, b.Columns/2
			w.Vector.Double(p)
			continue
		}

		for row, start := range starts {
			line := out[row*pitch:][:b.Columns*t.pixelSize]
			if row > 0 && start == starts[row-1] {
				copy(line, out[(row-1)*pitch:])
			} else {
				t.gatherLine(line, in[start*t.pixelSize:], t.columns[b.Column:][:b.Columns])
			}
		}
	}
}

// gatherLine copies the listed pixels of a row of the input.
func (t *nearestTask) gatherLine(line, in []byte, columns []int32) {
	switch size := t.pixelSize; size {
	case 1:
		gather[byte](line, in, columns)
	case 2:
		gather[[2]byte](line, in, columns)
	case 3:
		gather[[3]byte](line, in, columns)
	case 4:
		gather[[4]byte](line, in, columns)
	case 8:
		gather[[8]byte](line, in, columns)
	case 12:
		gather[[12]byte](line, in, columns)
	default:
		for j, at := range columns {
			copy(line[j*size:][:size], in[int(at)*size:])
		}
	}
}

// gather is gatherLine for pixels of one size. They are arrays of bytes, and so need no alignment.
//
//go:noinline
func gather[T any](lineBytes, inBytes []byte, columns []int32) {
	line, in := kernel.As[T](lineBytes)[:len(columns)], kernel.As[T](inBytes)
	j := 0
	for ; j < len(columns)-3; j += 4 {
		at, to := (*[4]int32)(columns[j:]), (*[4]T)(line[j:j+4])
		to[0] = in[at[0]]
		to[1] = in[at[1]]
		to[2] = in[at[2]]
		to[3] = in[at[3]]
	}
	for ; j < len(columns); j++ {
		line[j] = in[columns[j]]
	}
}
