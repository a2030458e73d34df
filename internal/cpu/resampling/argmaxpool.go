package resampling

import (
	"math"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// An argMaxTask lists the taps of each window from the last to the first, with their pixel's number in place of a weight.
// The kernel leaves the winners' numbers in the scratch, from where they are widened.
type argMaxTask struct {
	x, out  backend.Operand
	axes    []ops.WindowAxis
	taps    int // of a whole window
	outputs int // pixels
	batch   int // how many of them the scratch holds
	tiles   int
}

// batchElements are the results that wait in the scratch, and so in L1.
const batchElements = 4 << 10

// MaxPoolIndices prepares an ops.MaxPoolIndices of float32.
func MaxPoolIndices(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.MaxPoolIndices)
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		image, channels := in[0].Shape.Spatial(), in[0].Shape.Dim(-1)
		taps := ir.Flops(op, nil, nil)
		if in[0].Buffer == nil || taps > mostTaps || image.Len() > math.MaxInt32 {
			return e.PlanReference(b, op, in, out[0])
		}

		t := &argMaxTask{x: in[0], out: out[0], taps: int(taps), outputs: out[0].Shape.Len() / channels}
		t.axes, _ = op.WindowAxes(image, nil)
		t.batch, t.tiles = task.CeilDiv(batchElements, channels), countTiles(e, t.outputs, 4*t.taps, channels)
		b.Emit("pool indices", &task.Step{Task: t, Tiles: t.tiles, Scratch: t.batch * channels, Scalar: true})
		return nil
	}}
}

func (t *argMaxTask) Tile(w *task.Worker, tile int) {
	x, out, channels := task.Elements[float32](w, t.x), task.Elements[int64](w, t.out), t.x.Shape.Dim(-1)
	first, end := task.Span(t.outputs, t.tiles, tile)
	at := locate(t.out.Shape, first)
	for ; first < end; first += t.batch {
		count, list := min(t.batch, end-first), beginTaps(w, vector.LastLargest, w.Scratch, x, channels)
		for range count {
			list.beginRow(w, t.taps)
			t.listWindow(list, &at)
			list.endRow(w)
			at.advance(t.out.Shape)
		}
		list.flush(w)

		widened := out[first*channels:][:count*channels]
		for i, pixel := range kernel.As[uint32](w.Scratch)[:len(widened)] {
			widened[i] = int64(pixel)
		}
	}
}

func (t *argMaxTask) listWindow(list *tapList, p *position) {
	starts, count, imagePixels := list.starts[list.taps:], 1, 1
	starts[0] = 0
	for axis := range t.axes {
		s, o := &t.axes[axis], p.along[axis]
		first, end, origin := 0, s.Size, o*s.Stride-s.Before
		if origin < 0 || origin+s.Span() > s.In {
			first, end = s.Taps(o, 0, s.In)
		}

		taps, last := end-first, origin+(end-1)*s.Dilation
		for i := count - 1; i >= 0; i-- { // from the last, since each pixel becomes several in place
			pixel := starts[i]*s.In + last
			for j := range taps {
				starts[i*taps+j] = pixel - j*s.Dilation
			}
		}
		count, imagePixels = count*taps, imagePixels*s.In
	}

	labels, channels := kernel.As[uint32](list.weights[list.taps:]), list.sparse.Columns
	for i, pixel := range starts[:count] {
		starts[i], labels[i] = (p.image*imagePixels+pixel)*channels, uint32(pixel)
	}
	list.taps += count
}
