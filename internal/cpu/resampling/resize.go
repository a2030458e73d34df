package resampling

import (
	"cmp"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// CanResize reports whether Resize takes a node: one of float32, or one that only moves elements.
func CanResize(op ops.Resize, n *ir.Node) bool {
	return n.Inputs[0].Type == tensor.Float32 || op.Interpolation == ops.Nearest && op.Transform != ops.CropAndResize
}

// Resize prepares an ops.Resize.
func Resize(e *task.Engine, n *ir.Node) backend.Operator {
	op := n.Op.(ops.Resize)
	plan := func(b backend.Builder, in, out []backend.Operand) error {
		scalings, _ := op.Scalings(backend.Infos(in))
		var axes []int
		filters := make([]ops.ResampleFilter, len(scalings))
		for axis, s := range scalings {
			if op.Changes(s) {
				axes, filters[axis] = append(axes, axis), op.Filter(s)
			}
		}

		to, from, repeats := ops.RepeatViews(filters, out[0].View, in[0].View)
		if repeats && (axes == nil || in[0].Shape[axes[len(axes)-1]+1:].Len() >= e.Vector.Lanes) {
			return e.Copy(b, out[0].With(to), in[0].With(from))
		}

		x := b.ToLayout(in[0], backend.Dense)
		return e.WriteAs(b, out[0], backend.Dense, func(out backend.Operand) error {
			if op.Interpolation == ops.Nearest {
				emitNearest(e, b, out, x, filters[:axes[len(axes)-1]+1])
			} else {
				emitFilters(e, b, out, x, axes, filters)
			}
			return fillOutside(e, b, out, filters, float32(op.ExtrapolationValue))
		})
	}
	return backend.Operator{InputLayouts: []backend.Layout{backend.RowStrided}, OutputLayout: backend.RowStrided, Plan: plan}
}

// fillOutside gives a value to the outputs that a crop takes from beyond its input.
func fillOutside(e *task.Engine, b backend.Builder, out backend.Operand, filters []ops.ResampleFilter, value float32) error {
	for axis, f := range filters {
		for first := 0; first < len(f.Outside); {
			count := slices.Index(f.Outside[first:], !f.Outside[first])
			if count < 0 {
				count = len(f.Outside) - first
			}
			if f.Outside[first] {
				part, fill := out.With(out.Slice(axis, first, count, 1)), b.Constant(tensor.Of([]float32{value}))
				if err := e.Copy(b, part, fill.With(fill.Broadcast(part.Shape))); err != nil {
					return err
				}
			}
			first += count
		}
	}
	return nil
}

// emitFilters filters one axis at a time.
func emitFilters(e *task.Engine, b backend.Builder, out, x backend.Operand, axes []int, filters []ops.ResampleFilter) {
	// An inner axis is the slow one to resample, so that it goes when the value is smallest.
	priority := func(axis int) int {
		if out.Shape[axis] < x.Shape[axis] {
			return axis - 2*len(filters)
		}
		return -axis
	}
	slices.SortFunc(axes, func(i, j int) int { return cmp.Compare(priority(i), priority(j)) })

	for i, axis := range axes {
		next, shape := out, slices.Clone(x.Shape)
		shape[axis] = out.Shape[axis]
		if i < len(axes)-1 {
			next = b.Temporary(tensor.Float32, shape)
		}
		b.Emit("resample", newFilterStep(e, next, x, axis, filters[axis]))
		x = next
	}
}

// A filterTask filters the middle axis of [lines, length, inner].
type filterTask struct {
	task.Grid
	in, out          backend.Operand
	length, inner    int // the first is the input's
	outLength, lines int
	taps             [1]int // of each output
	starts           []int
	weights          []float32
}

// A transposingTask is a filterTask whose inner axis would leave most of a vector empty, as when it filters the last axis. It
// transposes a few lines into the scratch, so that each has a lane. Its grid has lines for rows, and outputs for columns.
type transposingTask struct {
	*filterTask
	reaches []reach // for each part of the outputs
}

// A reach is the range of the inputs that some outputs read.
type reach struct{ first, count int }

const (
	// transposedLines are four vectors of AVX2, which is what the kernel takes at once.
	transposedLines = 32
	// transposedElements of each line are taken at once, and as many made, so that both stay in L1.
	transposedElements = 120
	// longestTransposed bounds the elements of a line that a block reads, and so the scratch.
	longestTransposed = 8 << 10
)

func newFilterStep(e *task.Engine, out, in backend.Operand, axis int, f ops.ResampleFilter) *task.Step {
	t := &filterTask{
		in: in, out: out, length: in.Shape[axis], inner: in.Shape[axis+1:].Len(),
		outLength: out.Shape[axis], lines: in.Shape[:axis].Len(), taps: [1]int{f.Taps},
		starts: pages.Make[int](len(f.Index)), weights: pages.Make[float32](len(f.Weight)),
	}
	for i, weight := range f.Weight {
		t.weights[i] = float32(weight)
	}

	work := float64(out.Shape.Len()) * float64(f.Taps+2)
	if t.inner < e.Vector.Lanes && t.lines >= e.Vector.Lanes {
		if step := newTransposingStep(e, t, f.Index, work+4*float64(in.Shape.Len())); step != nil {
			return step
		}
	}

	for i, at := range f.Index {
		t.starts[i] = int(at) * t.inner
	}
	work *= float64(task.CeilDiv(e.Vector.Lanes, t.inner))
	t.Grid = e.NewGrid(t.lines, task.Whole(t.outLength, 1), task.Whole(t.inner, max(e.Vector.Lanes, t.inner)), work)
	return &task.Step{Task: t, Tiles: t.Tiles, Scalar: t.inner == 1}
}

func (t *filterTask) Tile(w *task.Worker, tile int) {
	in, out := task.Elements[float32](w, t.in), task.Elements[float32](w, t.out)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		t.filter(w, out[(b.Matrix*t.outLength+b.Row)*t.inner:], in[b.Matrix*t.length*t.inner:], b.Row, b.Rows, t.inner)
	}
}

// filter computes some outputs, each a dense row of columns.
func (t *filterTask) filter(w *task.Worker, out, in []float32, first, count, columns int) {
	p := &locals.Of(w).sparse
	p.Kind, p.Out, p.In, p.Rows, p.Columns = vector.WeightedSum, kernel.Matrix{Data: out, Pitch: columns}, in, count, columns
	p.Counts, p.Starts, p.Weights = t.taps[:], t.starts[first*t.taps[0]:], t.weights[first*t.taps[0]:]
	w.Vector.Sparse(p)
}

// newTransposingStep returns nil if the filter is too wide. The starts of each block count from the first input that it reads.
func newTransposingStep(e *task.Engine, filter *filterTask, index []int32, work float64) *task.Step {
	t := &transposingTask{filterTask: filter}
	outputs := transposedElements / t.inner / task.CeilDiv(t.length, t.outLength)
	t.Grid = task.Grid{
		Matrices: 1, Rows: task.SplitBy(t.lines, e.Vector.Lanes, transposedLines),
		Columns: task.SplitBy(t.outLength, 4, outputs),
	}
	t.Tiles = e.CountTiles(work, t.CountBlocks())

	longest := 0
	for part := range t.Columns.Parts {
		first, count := t.Columns.Part(part)
		own, starts := index[first*t.taps[0]:][:count*t.taps[0]], t.starts[first*t.taps[0]:]
		r := reach{first: int(slices.Min(own))}
		r.count = int(slices.Max(own)) + 1 - r.first
		longest = max(longest, r.count*t.inner)
		if longest > longestTransposed {
			return nil
		}

		t.reaches = append(t.reaches, r)
		for i, at := range own {
			starts[i] = (int(at) - r.first) * t.inner * transposedLines
		}
	}
	return &task.Step{Task: t, Tiles: t.Tiles, Scratch: (longest + t.Columns.Longest()*t.inner) * transposedLines}
}

func (t *transposingTask) Tile(w *task.Worker, tile int) {
	in, out := task.Elements[float32](w, t.in), task.Elements[float32](w, t.out)
	transposed := task.RowMajor(transposedLines)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b, r := t.Block(i), t.reaches[i%t.Columns.Parts]
		results, inputs := w.Scratch, w.Scratch[b.Columns*t.inner*transposedLines:]

		from := task.Plane{Offset: (b.Row*t.length + r.first) * t.inner, Row: 1, Column: t.length * t.inner}
		w.CopyFloats(inputs, transposed, in, from, r.count*t.inner, b.Rows)
		t.filter(w, results, inputs, b.Column, b.Columns, t.inner*transposedLines)
		to := task.Plane{Offset: (b.Row*t.outLength + b.Column) * t.inner, Row: t.outLength * t.inner, Column: 1}
		w.CopyFloats(out, to, results, transposed.Transposed(), b.Rows, b.Columns*t.inner)
	}
}
