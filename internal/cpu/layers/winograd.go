package layers

import (
	"math"
	"slices"
	"sync"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// This file has the fast 3×3 convolution of Lavin and Gray, "Fast algorithms for convolutional neural networks" (2016). For
// each square tile of outputs, a matrix product at each of a few points replaces the nine of the direct method for each
// pixel. Its rounding errors are a few times larger.

// A winogradVariant is F(side × side, 3 × 3).
type winogradVariant struct {
	side                  int
	input, filter, output vector.TransformKind
	middleTap             float32 // a filter's, over the difference of its points 1 and 2
}

var winogradVariants = [...]winogradVariant{
	{2, vector.Input2, vector.Filter2, vector.Output2, 1},                  // 16 points for 36 products
	{4, vector.Input4, vector.Filter4, vector.Output4, -0.75 * math.Sqrt2}, // 36 for 144
}

// span is the side of a tile's input, and of its square of points.
func (v winogradVariant) span() int   { return v.side + 2 }
func (v winogradVariant) points() int { return v.span() * v.span() }

func allOnes(list []int) bool { return !slices.ContainsFunc(list, func(n int) bool { return n != 1 }) }

func suitsWinograd(op ops.Conv, weights ir.Shape) bool {
	return slices.Equal(weights.Spatial(), ir.Shape{3, 3}) && op.Groups == 1 && allOnes(op.Strides) && allOnes(op.Dilations)
}

// The cost model, in cycles of a core that starts two multiply-adds in each. To fit it again, time the 3×3 layers of ResNet
// and of a small detector with each method forced, by `anylane bench --profile` on one thread, and adjust these until it
// picks the quickest for each. It must not depend on the number of threads, since the methods round differently.
const (
	weightBytesPerCycle = 4.0 // that come from memory, beside the arithmetic
	rowStartSteps       = 12  // what starting and finishing a row of accumulators costs, as steps of depth
	cyclesPerTransform  = 4.0 // for one vector at one point, with the cache misses that follow from it
	cyclesPerCall       = 150
	leastWinogradGain   = 0.9 // of the direct method's cost; nearer to it, the larger errors are not worth having
)

func productCycles(e *task.Engine, rows, depth float64, columns int) float64 {
	vectors := float64(task.CeilDiv(columns, e.Vector.Lanes))
	arithmetic := rows * (depth + rowStartSteps) * vectors / 2
	memory := depth * vectors * float64(4*e.Vector.Lanes) / weightBytesPerCycle
	return max(arithmetic, memory)
}

// chooseWinograd returns the index of the quickest variant for a convolution that suits them, if it beats the direct method.
// The products of both are on the given type.
func chooseWinograd(e *task.Engine, operands matrix.Element, weights, out ir.Shape) (best int, ok bool) {
	lanes, share := e.Vector.Lanes, float64(operands.Size())/4 // of the time that a float32 product takes
	depth, inVectors, outVectors := float64(weights[3]), task.CeilDiv(weights[3], lanes), task.CeilDiv(weights[0], lanes)
	product := func(rows, depth float64) float64 { return share * productCycles(e, rows, depth, weights[0]) }

	least := leastWinogradGain * product(float64(out[:3].Len()), 9*depth)
	for i, v := range winogradVariants {
		tiles, points := float64(out[0]*task.CeilDiv(out[1], v.side)*task.CeilDiv(out[2], v.side)), float64(v.points())
		transforms := tiles * (points*cyclesPerTransform*float64(inVectors+outVectors) + 2*cyclesPerCall)
		if cost := points*(product(tiles, depth)+cyclesPerCall) + transforms; cost < least {
			best, least, ok = i, cost, true
		}
	}
	return best, ok
}

// winogradWeights are a packed matrix for each point.
type winogradWeights struct {
	gemm.Packed
	halves *gemm.PackedHalves // in their place, at precision F16
	lock   sync.Mutex
	direct *gemm.Packed // nil until a tile is redone, unless the convolution has them anyway
}

// transformWeights transforms the packed weights of a 3×3 convolution, which it is given panel by panel.
func transformWeights(e *task.Engine, direct *gemm.Packed, v winogradVariant, panel func(column int) []float32) *winogradWeights {
	k := e.Matrix[matrix.Float32]
	p := &winogradWeights{Packed: gemm.Layout(e, ir.Shape{v.points(), direct.Depth / 9, direct.Columns})}
	p.Buffer, p.Bias = task.ConstantBuffer(task.Aligned[float32](v.points()*p.Size)), direct.Bias
	if direct.Buffer != nil {
		p.direct = direct
	}

	// To the transform, each weight of one tap in a panel is a channel.
	t := &vector.Transform{Scratch: task.Aligned[float32](vector.TransformScratch)}
	for column := 0; column < p.Columns; column += k.NR {
		t.Channels = p.Depth * k.Padded(min(k.NR, p.Columns-column))
		t.In = vector.Image{Matrix: kernel.Matrix{Data: panel(column), Pitch: t.Channels}, Step: 3 * t.Channels}
		t.Out = vector.Image{Matrix: kernel.Matrix{Data: p.Panel(column), Pitch: p.Size}, Step: v.span() * p.Size}
		e.Vector.Transform(v.filter, t)
	}
	return p
}

// A winogradTask takes a block of tiles through the input transform, the products and the output transform, in a worker's
// scratch. Its grid has a row for each tile.
type winogradTask struct {
	task.Grid
	winogradVariant
	in      backend.Operand
	weights *winogradWeights
	out     elementwise.Output

	depth, directDepth []gemm.DepthBlock // of the product at a point, and of one that redoes a tile from a patch
	top, left          int               // the padding
	height, width      int               // of the output
	down, across       int               // tiles in an image
	inputs, sums       pointLayout
}

// A pointLayout is that of a matrix for each point, with a row for each tile. It counts float32.
type pointLayout struct{ point, row int }

func newPointLayout(rows, row int) pointLayout { return pointLayout{task.Skewed(rows * row), row} }

func emitWinograd(
	e *task.Engine, b backend.Builder, x backend.Operand, axes []ops.WindowAxis,
	v winogradVariant, weights *winogradWeights, out elementwise.Output,
) {
	t := &winogradTask{winogradVariant: v, weights: weights, out: out, height: axes[0].Out, width: axes[1].Out}
	t.down, t.across = task.CeilDiv(t.height, v.side), task.CeilDiv(t.width, v.side)
	t.in, t.top, t.left = b.ToLayout(x, backend.RowStrided), axes[0].Before, axes[1].Before

	taps := make([]int, 9)
	for i := range taps {
		taps[i] = (i/3*v.span() + i%3) * weights.Depth
	}
	t.depth, t.directDepth = gemm.MatMulDepth(weights.Depth), gemm.SplitDepth(matrix.F32, taps, weights.Depth, gemm.Unroll)

	t.Grid = t.newGrid(e, x.Shape[0]*t.down*t.across)
	if t.prefersStages(e) {
		t.emitStages(e, b)
		return
	}

	t.inputs = newPointLayout(t.Rows.Longest(), e.Vector.Padded(weights.Depth))
	t.sums = newPointLayout(t.Rows.Longest(), t.kernel(e).Padded(e.Vector.Padded(t.Columns.Longest())))
	scratch := t.transformScratch() + v.points()*(t.inputs.point+t.sums.point)
	name := "winograd"
	if weights.halves != nil {
		name = "f16 winograd"
	}
	b.Emit(name, &task.Step{
		Task: t, Tiles: t.Tiles, Scratch: scratch, Temporaries: out.Temporaries(), Scalar: out.Program.IsScalar(e),
	})
}

// kernel returns the one for the products at each point.
func (t *winogradTask) kernel(e *task.Engine) *matrix.Kernel {
	if t.weights.halves != nil {
		return e.Matrix[matrix.Float16]
	}
	return e.Matrix[matrix.Float32]
}

// newGrid divides so many Winograd tiles into blocks. Each block is one tile of the step.
func (t *winogradTask) newGrid(e *task.Engine, count int) task.Grid {
	k, depth, columns := t.kernel(e), t.weights.Depth, t.weights.Columns
	// Enough tiles to pay for streaming the weights past them, and beyond that only as many as stay in L2.
	const leastRows = 30
	rows := min(gemm.MostRows, max(leastRows, gemm.L2Floats/(t.points()*(depth+columns))))
	g := task.Grid{Matrices: 1, Rows: task.SplitBy(count, k.MR, rows)}
	g.Columns = task.SplitBy(columns, max(k.NR, e.Matrix[matrix.Float32].NR), gemm.KC) // a tile is redone in float32

	// Dividing the columns repeats the input transform, so that it is done no finer than the threads need.
	work := float64(count+4) * float64(t.points()) * float64(depth+16) * float64(columns+16)
	threads := e.CountTiles(work, e.Threads)
	if g.Rows.Parts < threads && columns > count {
		g.Columns.Parts = max(g.Columns.Parts, min(g.Columns.Units(), task.CeilDiv(threads, g.Rows.Parts)))
	} else {
		g.Rows.Parts = min(g.Rows.Units(), task.RoundUp(g.Rows.Parts, threads))
	}
	g.Tiles = g.CountBlocks()
	g.OrderByColumns()
	return g
}

// corner returns the image of a Winograd tile, and the place of its first pixel.
func (t *winogradTask) corner(tile int) (image, y, x int) {
	line := tile / t.across
	return line / t.down, line % t.down * t.side, tile % t.across * t.side
}

// transformScratch is the float32 at the start of a worker's scratch: those of a transform, then a patch for inputAt.
func (t *winogradTask) transformScratch() int {
	return vector.TransformScratch + task.RoundUp(t.points()*t.weights.Depth, task.LineFloats)
}

// inputAt returns the input of the tile whose first output is a pixel. One that reaches into the padding is copied to a
// patch in the scratch, so that the image itself needs no border.
func (t *winogradTask) inputAt(w *task.Worker, image, y, x int) vector.Image {
	in, span, channels := &t.in, t.span(), t.weights.Depth
	top, left := y-t.top, x-t.left
	first, end := max(top, 0), min(top+span, in.Shape[1])
	from, to := max(left, 0), min(left+span, in.Shape[2])
	at := in.Offset + image*in.Strides[0] + first*in.Strides[1] + from*in.Strides[2]
	if end-first == span && to-from == span {
		return vector.Image{Matrix: kernel.Matrix{Data: w.Floats(in.Buffer)[at:], Pitch: in.Strides[2]}, Step: in.Strides[1]}
	}

	patch := t.patch(w)
	for line := range span {
		pixels := patch.Data[line*patch.Step:][:patch.Step]
		if top+line < first || top+line >= end || from >= to {
			clear(pixels)
			continue
		}
		clear(pixels[:(from-left)*channels])
		clear(pixels[(to-left)*channels:])
		source := task.Plane{Offset: at + (top+line-first)*in.Strides[1], Row: in.Strides[2], Column: 1}
		w.CopyFloats(pixels[(from-left)*channels:], task.RowMajor(channels), w.Floats(in.Buffer), source, to-from, channels)
	}
	return patch
}

func (t *winogradTask) patch(w *task.Worker) vector.Image {
	channels := t.weights.Depth
	pixels := kernel.Matrix{Data: w.Scratch[vector.TransformScratch:t.transformScratch()], Pitch: channels}
	return vector.Image{Matrix: pixels, Step: t.span() * channels}
}

func (t *winogradTask) Tile(w *task.Worker, tile int) {
	b := t.Block(tile)
	inputs := w.Scratch[t.transformScratch():]
	sums := inputs[t.points()*t.inputs.point:]
	t.multiply(w, b, inputs, sums)
	t.storeOutputs(w, b, sums)
}

// transformInputs fills a row at each point for each tile of a block.
func (t *winogradTask) transformInputs(w *task.Worker, b task.Block, inputs []float32) {
	job := &locals.Of(w).transform
	job.Scratch, job.Channels = w.Scratch[:vector.TransformScratch], t.weights.Depth
	job.Out.Step, job.Out.Pitch = t.span()*t.inputs.point, t.inputs.point
	for i := range b.Rows {
		image, y, x := t.corner(b.Row + i)
		job.In, job.Out.Data = t.inputAt(w, image, y, x), inputs[i*t.inputs.row:]
		w.Vector.Transform(t.input, job)
	}
}

// storeOutputs takes the sums of a block through the output transform and the epilogue.
func (t *winogradTask) storeOutputs(w *task.Worker, b task.Block, sums []float32) {
	job := &locals.Of(w).transform
	job.Scratch = w.Scratch[:vector.TransformScratch]
	for first := 0; first < b.Rows; {
		strip := b
		strip.Row += first
		strip.Rows = min(b.Rows-first, t.across-strip.Row%t.across)
		pixels, lines := t.transformOutputs(w, job, strip, sums[first*t.sums.row:])
		for range lines {
			t.out.Evaluate(w, pixels)
			pixels.Row += t.width
		}
		first += strip.Rows
	}
}

// multiply transforms the inputs of a block of tiles, and finds the sums at each point.
func (t *winogradTask) multiply(w *task.Worker, b task.Block, inputs, sums []float32) {
	defer isa.FlushDenormals().Restore()
	t.transformInputs(w, b, inputs)
	if t.weights.halves != nil {
		t.multiplyHalves(w, b, inputs, sums)
		return
	}
	product := gemm.Small{Rows: b.Rows, Columns: b.Columns, Depth: t.depth}
	for point := range t.points() {
		weights := t.weights.Panel(b.Column)[point*t.weights.Size:]
		product.A = kernel.Matrix{Data: inputs[point*t.inputs.point:], Pitch: t.inputs.row}
		product.B, product.Next = gemm.PanelsOf(weights, t.weights.Depth), weights[min(t.weights.Size, len(weights)):]
		product.C = kernel.Matrix{Data: sums[point*t.sums.point:], Pitch: t.sums.row}
		product.Multiply(w)
	}
}

// transformOutputs stores some tiles that lie side by side. It returns their first line of pixels, and how many lines they
// have.
func (t *winogradTask) transformOutputs(
	w *task.Worker, job *vector.Transform, strip task.Block, sums []float32,
) (pixels task.Block, lines int) {
	defer isa.FlushDenormals().Restore()
	image, y, left := t.corner(strip.Row)
	pixels = task.Block{Row: (image*t.height+y)*t.width + left, Column: strip.Column, Columns: strip.Columns}
	pixels.Rows, lines = min(strip.Rows*t.side, t.width-left), min(t.side, t.height-y)
	out, epilogue := t.out.Block(w, pixels)

	job.Channels, job.In.Step, job.In.Pitch = strip.Columns, t.span()*t.sums.point, t.sums.point
	job.Bias, job.Clamp = w.Floats(t.weights.Bias)[strip.Column:], epilogue.Clamp
	job.Out.Step, job.ResidualStep = t.width*out.Pitch, t.width*epilogue.Residual.Pitch
	for i := range strip.Rows {
		x := i * t.side
		job.In.Data, job.Rows, job.Columns = sums[i*t.sums.row:], lines, min(t.side, pixels.Rows-x)
		job.Out.Matrix, job.Residual = out.From(x, 0), epilogue.Residual.From(x, 0)
		if finite := w.Vector.Transform(t.output, job); !finite {
			t.redo(w, job, t.inputAt(w, image, y, left+x), strip.Column)
		}
	}
	return pixels, lines
}
