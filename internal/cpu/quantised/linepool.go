package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A linePoolTask is the max pool of bytes for a processor whose int8 kernel would give each byte a lane of 32 bits. A maximum is
// separable. For each line of the output it takes that of the window's lines, and then that of the shifted copies of the result.
// Both run along whole lines, however few the channels are.
type linePoolTask struct {
	fold         *vector.Fold[uint8, uint8]
	x, out       backend.Operand
	down, across ops.WindowAxis
	// The bytes in a line with its border, and in the maxima at every position, whatever the stride. Both are whole vectors.
	padded, maxima int
	tiles          int
}

// longestPooledLine is in bytes. The lines of a window then stay in L2.
const longestPooledLine = 64 << 10

// newLinePool returns nil unless x is a dense stack of images or of signals in uint8, whose lines are neither short nor too long.
func newLinePool(e *task.Engine, out, x backend.Operand, axes []ops.WindowAxis) *task.Step {
	t := &linePoolTask{fold: vector.NewFold[uint8, uint8](e.Vector, vector.FoldMax), x: x, out: out, down: task.Identity(1)}
	paddedWidth, channels := gemm.PaddedShape(x.Shape, axes).Dim(-2), x.Shape.Dim(-1)
	suits := x.Type == tensor.Uint8 && len(axes) <= 2 && x.Buffer != nil && x.Contiguous(0)
	if !suits || paddedWidth > longestPooledLine/channels || t.fold.IsScalar(x.Shape.Dim(-2)*channels) {
		return nil
	}

	t.across = axes[len(axes)-1]
	if len(axes) == 2 {
		t.down = axes[0]
	}

	lines := x.Shape[0] * t.down.Out
	t.padded = task.RoundUp(paddedWidth*channels, t.fold.Lanes) + t.fold.Lanes
	t.maxima = task.RoundUp(((t.across.Out-1)*t.across.Stride+1)*channels, t.fold.Lanes)
	t.tiles = e.CountTiles(float64(lines)*float64(t.padded)*float64(t.down.Size+t.across.Size+4)/4, lines)
	return &task.Step{Task: t, Tiles: t.tiles, Scratch: (t.padded + t.maxima) / 4}
}

func (t *linePoolTask) Tile(w *task.Worker, tile int) {
	x, out, args := w.Dense(t.x), w.Bytes(t.out.Buffer), &locals.Of(w).fold
	channels, scratch := t.x.Shape.Dim(-1), kernel.As[byte](w.Scratch)[:t.padded+t.maxima]
	padded, maxima, length := scratch[:t.padded], scratch[t.padded:], t.across.In*channels
	for line, end := task.Span(t.x.Shape[0]*t.down.Out, t.tiles, tile); line < end; line++ {
		clear(scratch)
		image, row := line/t.down.Out, line%t.down.Out
		first, past := t.down.Taps(row, 0, t.down.In)
		top := image*t.down.In + row*t.down.Stride - t.down.Before + first*t.down.Dilation
		lines := vector.RowView[uint8]{Data: x, Offset: top * length, Pitch: t.down.Dilation * length}
		t.fold.Columns(args, padded[t.across.Before*channels:][:length], lines, past-first)
		t.fold.Columns(args, maxima, vector.RowView[uint8]{Data: padded, Pitch: t.across.Dilation * channels}, t.across.Size)

		to := task.Plane{Offset: t.out.Offset + line*t.across.Out*t.out.RowStride(), Row: t.out.RowStride(), Column: 1}
		task.CopyPlane(out, to, maxima, task.RowMajor(t.across.Stride*channels), t.across.Out, channels)
	}
}
