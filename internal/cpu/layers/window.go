package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Depthwise convolutions and pools do too little work to pay for copying their input into a border. Instead the output is
// cut into rectangles whose windows have the same taps inside the input, and each is computed with just those.

const (
	// MostWindowAxes are depth, height and width. A window with fewer gets axes of 1 in front.
	MostWindowAxes = 3
	// bandFloats bounds the output of a band of rows, so that with its input it is in L2 when the edges and the epilogue
	// come back to it.
	bandFloats = 16 << 10
)

const depthAxis, heightAxis, widthAxis = 0, 1, 2

// An interval is a run of outputs along one axis whose windows have the same taps inside the input.
type interval struct {
	first, end       int
	firstTap, endTap int
	counted          int // what a mean divides by
}

func (i *interval) outputs() int { return i.end - i.first }
func (i *interval) taps() int    { return i.endTap - i.firstTap }

func intervalsOf(s ops.WindowAxis, pool ops.Pool) (all []interval) {
	for o := 0; o < s.Out; {
		next := interval{first: o, end: o + 1, counted: pool.Divisor(s, o)}
		next.firstTap, next.endTap = s.Taps(o, 0, s.In)
		if next.taps() == s.Size { // whole windows go on up to the far edge
			next.end = min(s.Out, (s.In+s.Before-s.Span())/s.Stride+1)
		}
		all, o = append(all, next), next.end
	}
	return all
}

// A box is an interval of each axis.
type box [MostWindowAxes]interval

// A windowTask is a depthwise convolution or a pool. Its grid has a matrix for each image and depth, rows of pixels, and
// channels.
type windowTask struct {
	task.Grid
	kernels *vector.Set
	perLane int // channels in each element of the grid, of in and of out: 2 for halves, which are in pairs
	kind    vector.WindowKind
	in      backend.Operand
	weights gemm.Packed
	out     elementwise.Output
	rest    elementwise.Expression // of the epilogue, in single channels

	axes      [MostWindowAxes]ops.WindowAxis
	strides   [MostWindowAxes]int // of the input
	intervals [MostWindowAxes][]interval
	isSquare  bool // vector.Depthwise does it, edges and all
}

func newWindowTask(e *task.Engine, kind vector.WindowKind, x backend.Operand, out elementwise.Output) *windowTask {
	return &windowTask{kernels: e.Vector, perLane: 1, kind: kind, in: x, out: out, rest: out.Expression}
}

func (t *windowTask) depthwiseStep(e *task.Engine, axes []ops.WindowAxis, weights gemm.Packed) *task.Step {
	t.weights = weights
	t.isSquare = t.out.Residual == nil && len(axes) == 2 && t.in.Buffer != nil && t.hasSquareKernel(axes[0], axes[1])
	return t.step(e, axes, ops.Pool{})
}

// hasSquareKernel reports whether vector.Depthwise takes a filter. The centre of every window must be inside the input.
func (t *windowTask) hasSquareKernel(down, across ops.WindowAxis) bool {
	suits := func(s ops.WindowAxis) bool {
		return s.Size == down.Size && s.Stride == down.Stride && s.Dilation == 1 &&
			s.Before <= s.Size/2 && (s.Out-1)*s.Stride+s.Size/2-s.Before < s.In
	}
	return suits(down) && suits(across) && t.kernels.HasDepthwise(down.Size, down.Stride)
}

func (t *windowTask) step(e *task.Engine, axes []ops.WindowAxis, pool ops.Pool) *task.Step {
	taps := 1
	for axis := range t.axes {
		t.axes[axis] = task.Identity(1)
		if given := axis - MostWindowAxes + len(axes); given >= 0 {
			t.axes[axis], t.strides[axis] = axes[given], t.in.Strides[1+given]
		}
		if !t.isSquare {
			t.intervals[axis] = intervalsOf(t.axes[axis], pool)
		}
		taps *= t.axes[axis].Size
	}

	height, width, channels := t.axes[heightAxis].Out, t.axes[widthAxis].Out, t.out.Out.Shape[1]
	matrices, operations := t.in.Shape[0]*t.axes[depthAxis].Out, float64(t.out.Out.Shape.Len())*float64(taps+4)
	rows, columns := task.SplitBy(height, 2, max(8, bandFloats/(width*channels))), task.Whole(channels, channelUnit(e))
	if channels > height*width { // the threads divide a small image by channels, as they do the products on either side
		columns.Parts = e.CountTiles(operations/float64(matrices), min(e.Threads, columns.Units()))
	}
	t.Grid = e.NewGrid(matrices, rows, columns, operations)
	t.OrderByColumns()

	step := &task.Step{Task: t, Tiles: t.Tiles, Temporaries: t.rest.Temporaries(), Scalar: t.rest.Program.IsScalar(e)}
	if len(axes) == 2 {
		stage := task.Stage{Task: t, In: t.in.Buffer, Out: t.out.Out.Buffer, Vertical: axes[0]}
		step.Stages = task.StagesOf(stage, ir.Shape{matrices, height, width, channels})
	}
	return step
}

func (t *windowTask) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		t.computeBand(w, t.Block(i))
	}
}

func (t *windowTask) ComputeRows(w *task.Worker, first, end int) {
	height := t.axes[heightAxis].Out
	t.computeBand(w, task.Block{Matrix: first / height, Row: first % height, Rows: end - first, Columns: t.Columns.Length})
}

// A band is some rows of one image, and where they are.
type band struct {
	task.Block
	origin int // the element of the input at the first pixel of the image, and the first channel of the band
	out    kernel.Matrix
	vector.Epilogue
}

func (t *windowTask) computeBand(w *task.Worker, b task.Block) {
	image, width := b.Matrix/t.axes[depthAxis].Out, t.axes[widthAxis].Out
	pixels := task.Block{
		Row: (b.Matrix*t.axes[heightAxis].Out + b.Row) * width, Rows: b.Rows * width, Column: b.Column,
		Columns: b.Columns,
	}
	own := band{Block: b, origin: t.in.Offset + image*t.in.Strides[0] + b.Column}
	own.out, own.Epilogue = t.out.Block(w, pixels)

	if t.isSquare {
		t.computeSquare(w, &own)
	} else {
		t.computeBoxes(w, &own)
	}

	pixels.Column, pixels.Columns = t.perLane*pixels.Column, t.perLane*pixels.Columns
	t.rest.Evaluate(w, pixels)
}

// computeSquare computes a band by vector.Depthwise.
func (t *windowTask) computeSquare(w *task.Worker, b *band) {
	defer isa.FlushDenormals().Restore()
	k, down, across := &locals.Of(w).depthwise, &t.axes[heightAxis], &t.axes[widthAxis]
	top := b.Row*down.Stride - down.Before
	first, end := max(top, 0), min(down.In, top+(b.Rows-1)*down.Stride+down.Size)

	k.In.Data = w.FloatsFrom(t.in.Buffer, b.origin+first*t.strides[heightAxis])
	k.In.Pitch, k.In.Step = max(t.strides[widthAxis], 0), max(t.strides[heightAxis], 0) // an axis of 1 can have any stride
	k.Out = vector.Image{Matrix: b.out, Step: across.Out * b.out.Pitch}
	k.Height, k.Width, k.Rows, k.Columns, k.Channels = end-first, across.In, b.Rows, across.Out, b.Columns
	k.Top, k.Left, k.Size, k.Stride = top-first, -across.Before, down.Size, down.Stride
	k.Weights = kernel.Matrix{Data: w.Floats(t.weights.Buffer)[b.Column:], Pitch: t.kernels.Padded(t.Columns.Length)}
	k.Bias, k.Clamp = w.Floats(t.weights.Bias)[b.Column:], b.Clamp
	t.kernels.Depthwise(k)
}

// computeBoxes computes a band by vector.Window.
func (t *windowTask) computeBoxes(w *task.Worker, b *band) {
	own := locals.Of(w)
	k := &own.window
	k.Kind, k.Channels, k.Clamp = t.kind, b.Columns, b.Clamp
	if t.kind == vector.Convolve {
		defer isa.FlushDenormals().Restore()
		k.Weights, k.Bias = w.Floats(t.weights.Buffer)[b.Column:], w.Floats(t.weights.Bias)[b.Column:]
	}

	z := b.Matrix % t.axes[depthAxis].Out
	layer := t.intervals[depthAxis][slices.IndexFunc(t.intervals[depthAxis], func(i interval) bool { return z < i.end })]
	layer.first = z
	for _, whole := range t.intervals[heightAxis] {
		rows := whole
		rows.first, rows.end = max(whole.first, b.Row), min(whole.end, b.Row+b.Rows)
		if rows.outputs() <= 0 {
			continue
		}
		for _, columns := range t.intervals[widthAxis] {
			// Lines run along the longer side of the whole rectangle. That orders the taps, so bands must not sway it.
			along := widthAxis
			if whole.outputs() > columns.outputs() {
				along = heightAxis
			}
			t.computeBox(w, own, b, &box{layer, rows, columns}, along)
		}
	}
}

// computeBox computes a box of outputs in lines along the height or the width.
func (t *windowTask) computeBox(w *task.Worker, own *local, b *band, outputs *box, along int) {
	k, across := &own.window, heightAxis+widthAxis-along
	k.Taps, k.Pixels = t.listTaps(own.taps[:0], outputs, along), outputs[along].outputs()
	if t.kind == vector.Mean {
		counted := outputs[depthAxis].counted * outputs[heightAxis].counted * outputs[widthAxis].counted
		k.Kind, k.Divisor = vector.Mean, float32(max(1, counted))
		if counted > len(k.Taps) { // the padding counts as zeros
			k.Kind = vector.Sum
		}
	}

	firstInput := b.origin
	for axis, s := range t.axes {
		firstInput += (outputs[axis].first*s.Stride + outputs[axis].firstTap*s.Dilation - s.Before) * t.strides[axis]
	}
	pixelSteps := [MostWindowAxes]int{heightAxis: t.axes[widthAxis].Out, widthAxis: 1}
	firstPixel := (outputs[heightAxis].first-b.Row)*pixelSteps[heightAxis] + outputs[widthAxis].first

	for line := range outputs[across].outputs() {
		if len(k.Taps) > 0 {
			k.In.Data = w.FloatsFrom(t.in.Buffer, firstInput+line*t.axes[across].Stride*t.strides[across])
			k.In.Pitch = t.axes[along].Stride * t.strides[along]
		}
		pixel := firstPixel + line*pixelSteps[across]
		k.Out, k.Residual = b.out.From(pixel, 0), b.Residual.From(pixel, 0)
		k.Out.Pitch *= pixelSteps[along]
		k.Residual.Pitch *= pixelSteps[along]
		t.kernels.Window(k)
	}
}

// listTaps appends the taps of a box, in runs along one axis. Their inputs are counted from the first of them.
func (t *windowTask) listTaps(taps []vector.Tap, outputs *box, along int) []vector.Tap {
	var steps [MostWindowAxes]vector.Tap
	firstWeight, weightStep := 0, t.kernels.Padded(t.Columns.Length)
	for axis := MostWindowAxes - 1; axis >= 0; axis-- {
		steps[axis] = vector.Tap{In: t.axes[axis].Dilation * t.strides[axis], Weights: weightStep}
		firstWeight += outputs[axis].firstTap * weightStep
		weightStep *= t.axes[axis].Size
	}

	across := heightAxis + widthAxis - along
	for z := range outputs[depthAxis].taps() {
		for line := range outputs[across].taps() {
			for i := range outputs[along].taps() {
				taps = append(taps, vector.Tap{
					In:      z*steps[depthAxis].In + line*steps[across].In + i*steps[along].In,
					Weights: firstWeight + z*steps[depthAxis].Weights + line*steps[across].Weights + i*steps[along].Weights,
				})
			}
		}
	}
	return taps
}
