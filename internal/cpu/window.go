package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

const (
	windowAxes = 3    // depth, height and width; a window with fewer gets axes of 1 in front
	mostTaps   = 1024 // in one call of the kernel
	// bandFloats bounds the output of a band of rows, so that with its input it is in L2 when the edges and the tail
	// come back to it.
	bandFloats = 16 << 10
)

// A stretch is a run of outputs along one axis whose windows have the same taps inside the input.
type stretch struct {
	first, end       int
	firstTap, endTap int
	counted          int // what a mean divides by
}

func stretches(s ir.Slide, pool ir.Pool) (all []stretch) {
	for o := 0; o < s.Out; o++ {
		next := stretch{first: o, end: o + 1, counted: pool.Counted(s, o)}
		next.firstTap, next.endTap = s.Taps(o, 0, s.In)
		if next.endTap-next.firstTap == s.Size { // whole windows go on up to the far edge
			next.end = min(s.Out, (s.In+s.Before-s.Span())/s.Stride+1)
		}
		all, o = append(all, next), next.end-1
	}
	return all
}

// A windowTask is a depthwise convolution or a pool. Nothing is padded: each rectangle of outputs that share their taps
// is computed with just those. Its grid has a matrix for each image and depth, rows of pixels, and channels.
type windowTask struct {
	grid
	finish
	kind      kernel.WindowKind
	in        backend.Operand
	slides    [windowAxes]ir.Slide
	strides   [windowAxes]int // of the input
	stretches [windowAxes][]stretch
	weights   packed
	square    bool // kernel.Depthwise does it, edges and all
}

func (e *engine) emitWindow(b backend.Builder, name string, t *windowTask, slides []ir.Slide, pool ir.Pool) {
	taps := 1
	for axis := range t.slides {
		t.slides[axis] = still(1)
		if given := axis - windowAxes + len(slides); given >= 0 {
			t.slides[axis], t.strides[axis] = slides[given], t.in.Strides[1+given]
		}
		taps *= t.slides[axis].Size
	}
	t.square = t.kind == kernel.Weighted && t.residual == nil && len(slides) == 2 && t.in.Buffer != nil &&
		e.isSquare(slides[0], slides[1])
	for axis := 0; axis < windowAxes && !t.square; axis++ {
		t.stretches[axis] = stretches(t.slides[axis], pool)
	}
	height, width, channels := t.slides[1].Out, t.slides[2].Out, t.out.Shape[1]
	t.matrices = t.in.Shape[0] * t.slides[0].Out
	t.rows = splitBy(height, 2, max(8, bandFloats/(width*channels)))
	t.columns = whole(channels, max(2*e.set.Lanes, cacheLine/4))
	operations := float64(t.out.Shape.Len()) * float64(taps+4)
	// The threads divide a small image by channels, as they do the products on either side of it.
	if channels > height*width {
		t.columns.parts = e.tiles(operations/float64(t.matrices), min(e.threads, t.columns.units()))
	}
	t.grid = e.newGrid(t.matrices, t.rows, t.columns, operations)
	t.byColumns = true
	work := &step{task: t, tiles: t.tiles}
	if len(slides) == 2 {
		work.tiers = newTier(tier{task: t, from: t.in.Buffer, to: t.out.Buffer, down: slides[0]},
			ir.Shape{t.matrices, height, width, channels})
	}
	b.Emit(name, work)
}

// isSquare reports whether kernel.Depthwise takes a filter.
func (e *engine) isSquare(down, across ir.Slide) bool {
	suits := func(s ir.Slide) bool {
		return s.Size == down.Size && s.Stride == down.Stride && s.Dilation == 1 &&
			s.Before <= s.Size/2 && (s.Out-1)*s.Stride+s.Size/2-s.Before < s.In
	}
	return suits(down) && suits(across) && e.set.HasDepthwise(down.Size, down.Stride)
}

func (e *engine) emitDepthwise(b backend.Builder, x backend.Operand, slides []ir.Slide, weights packed, f finish) {
	e.emitWindow(b, "depthwise", &windowTask{finish: f, kind: kernel.Weighted, in: x, weights: weights}, slides, ir.Pool{})
}

func (t *windowTask) tile(w *worker, tile int) {
	for i, end := t.blocks(tile); i < end; i++ {
		t.band(w, t.block(i))
	}
}

func (t *windowTask) strip(w *worker, first, end int) {
	height := t.slides[1].Out
	t.band(w, block{matrix: first / height, row: first % height, rows: end - first, columns: t.columns.length})
}

func (t *windowTask) band(w *worker, b block) {
	image, width := b.matrix/t.slides[0].Out, t.slides[2].Out
	pixels := block{row: (b.matrix*t.slides[1].Out + b.row) * width, rows: b.rows * width, column: b.column,
		columns: b.columns}
	out, residual := t.place(w, pixels)
	origin := t.in.Offset + image*t.in.Strides[0] + b.column
	if t.square {
		t.squares(w, b, origin, out)
	} else {
		t.rectangles(w, b, origin, out, residual)
	}
	t.complete(w, pixels)
}

// rectangles computes a band of one image by kernel.Window.
func (t *windowTask) rectangles(w *worker, b block, origin int, out, residual kernel.Matrix) {
	z, width := b.matrix%t.slides[0].Out, t.slides[2].Out
	k := &w.window
	k.Kind, k.Channels, k.Epilogue = t.kind, b.columns, t.clamp
	if t.kind == kernel.Weighted {
		defer kernel.FlushDenormals().Restore()
		k.Weights, k.Bias = w.floats(t.weights.buffer)[b.column:], w.floats(t.weights.bias)[b.column:]
	}
	var box [windowAxes]stretch
	for _, box[0] = range t.stretches[0] {
		if z < box[0].end {
			break
		}
	}
	box[0].first = z
	for _, box[1] = range t.stretches[1] {
		height := box[1].end - box[1].first
		box[1].first, box[1].end = max(box[1].first, b.row), min(box[1].end, b.row+b.rows)
		for i := 0; i < len(t.stretches[2]) && box[1].first < box[1].end; i++ {
			box[2] = t.stretches[2][i]
			corner := (box[1].first-b.row)*width + box[2].first
			// Lines run along the longer side of the whole rectangle. That orders the taps, so bands must not sway it.
			along := 2 - kind(height > box[2].end-box[2].first)
			t.rectangle(w, &box, along, origin, out.From(corner, 0), residual.From(corner, 0))
		}
	}
}

// squares computes a band of one image by kernel.Depthwise.
func (t *windowTask) squares(w *worker, b block, origin int, out kernel.Matrix) {
	defer kernel.FlushDenormals().Restore()
	k, down, across := &w.depthwise, &t.slides[1], &t.slides[2]
	top := b.row*down.Stride - down.Before
	first, end := max(top, 0), min(down.In, top+(b.rows-1)*down.Stride+down.Size)
	k.In.Data = w.from(t.in.Buffer, origin+first*t.strides[1])
	k.In.Pitch, k.In.Step = max(t.strides[2], 0), max(t.strides[1], 0) // the stride of an axis of 1 can be anything
	k.Out = kernel.Square{Matrix: out, Step: across.Out * out.Pitch}
	k.Height, k.Width, k.Rows, k.Columns, k.Channels = end-first, across.In, b.rows, across.Out, b.columns
	k.Top, k.Left, k.Size, k.Stride = top-first, -across.Before, down.Size, down.Stride
	k.Weights = kernel.Matrix{Data: w.floats(t.weights.buffer)[b.column:], Pitch: w.set.Padded(t.columns.length)}
	k.Bias, k.Clamps, k.Low, k.High = w.floats(t.weights.bias)[b.column:], t.clamp.Clamps, t.clamp.Low, t.clamp.High
	w.set.Depthwise(k)
}

// rectangle computes a box of outputs in lines along one axis.
func (t *windowTask) rectangle(w *worker, box *[windowAxes]stretch, along, at int, out, residual kernel.Matrix) {
	k := &w.window
	k.Taps = t.listTaps(w, box, along)
	if t.kind == kernel.Mean {
		counted := box[0].counted * box[1].counted * box[2].counted
		k.Kind, k.Divisor = kernel.Mean, float32(max(1, counted))
		if counted > len(k.Taps) { // the padding counts as zeros
			k.Kind = kernel.Total
		}
	}
	for axis, s := range t.slides {
		at += (box[axis].first*s.Stride + box[axis].firstTap*s.Dilation - s.Before) * t.strides[axis]
	}
	across, outSteps := 3-along, [windowAxes]int{1: t.slides[2].Out, 2: 1}
	k.Pixels = box[along].end - box[along].first
	for line := range box[across].end - box[across].first {
		if len(k.Taps) > 0 {
			k.In.Data = w.from(t.in.Buffer, at+line*t.slides[across].Stride*t.strides[across])
			k.In.Pitch = t.slides[along].Stride * t.strides[along]
		}
		k.Out, k.Residual = out.From(line*outSteps[across], 0), residual.From(line*outSteps[across], 0)
		k.Out.Pitch, k.Residual.Pitch = out.Pitch*outSteps[along], residual.Pitch*outSteps[along]
		w.set.Window(k)
	}
}

// listTaps returns the taps of a box, in runs along one axis, with inputs counted from the first of them.
func (t *windowTask) listTaps(w *worker, box *[windowAxes]stretch, along int) []kernel.Tap {
	var steps [windowAxes]kernel.Tap
	first, weights := 0, w.set.Padded(t.columns.length)
	for axis := windowAxes - 1; axis >= 0; axis-- {
		steps[axis] = kernel.Tap{In: t.slides[axis].Dilation * t.strides[axis], Weights: weights}
		first += box[axis].firstTap * weights
		weights *= t.slides[axis].Size
	}
	taps, across := w.taps[:0], 3-along
	for z := range box[0].endTap - box[0].firstTap {
		for line := range box[across].endTap - box[across].firstTap {
			for i := range box[along].endTap - box[along].firstTap {
				taps = append(taps, kernel.Tap{
					In:      z*steps[0].In + line*steps[across].In + i*steps[along].In,
					Weights: first + z*steps[0].Weights + line*steps[across].Weights + i*steps[along].Weights,
				})
			}
		}
	}
	return taps
}
