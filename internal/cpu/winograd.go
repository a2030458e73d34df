package cpu

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/ir"
)

// A tiling is a form of Winograd's convolution: for each square tile of outputs, a product at each of a few points
// replaces the nine of the direct method for each pixel.
type tiling struct {
	side                  int
	input, filter, output kernel.TransformKind
	middleTap             float32 // a filter's, over the difference of its points 1 and 2
}

var tilings = [...]tiling{
	{2, kernel.Input2, kernel.Filter2, kernel.Output2, 1},                  // 16 points for 36 products
	{4, kernel.Input4, kernel.Filter4, kernel.Output4, -0.75 * math.Sqrt2}, // 36 for 144
}

func (t tiling) points() int { return (t.side + 2) * (t.side + 2) }

func suitsWinograd(op ir.Conv, weights ir.Shape) bool {
	unit := func(list []int) bool { return !slices.ContainsFunc(list, func(n int) bool { return n != 1 }) }
	return slices.Equal(weights.Spatial(), ir.Shape{3, 3}) && op.Groups == 1 && unit(op.Strides) && unit(op.Dilations)
}

// chooseTiling returns the index of the tiling that is quickest for a convolution, or -1 for the direct method. The
// costs are in cycles of a core that starts two multiply-adds in each. They must not depend on the number of threads,
// since the methods round differently.
func (e *engine) chooseTiling(op ir.Conv, weights, out ir.Shape) int {
	if !suitsWinograd(op, weights) {
		return -1
	}
	const (
		memoryRate = 4.0 // bytes of weights that come from memory in a cycle, beside the arithmetic
		tileStart  = 12  // what starting and finishing a row of sums costs, as steps of depth
		perVector  = 4.0 // cycles to transform one vector at one point, with the cache misses that follow from it
		perCall    = 150
	)
	depth, vectors := float64(weights[3]), float64(ceilDiv(weights[0], e.set.Lanes))
	product := func(rows, depth float64) float64 {
		return max(rows*(depth+tileStart)*vectors/2, depth*vectors*float64(4*e.set.Lanes)/memoryRate)
	}
	best, least := -1, 0.9*product(float64(out[:3].Len()), 9*depth)
	for i, t := range tilings {
		tiles, points := float64(out[0]*ceilDiv(out[1], t.side)*ceilDiv(out[2], t.side)), float64(t.points())
		transforms := tiles * (points*perVector*(float64(ceilDiv(weights[3], e.set.Lanes))+vectors) + 2*perCall)
		if cost := points*(product(tiles, depth)+perCall) + transforms; cost < least {
			best, least = i, cost
		}
	}
	return best
}

// transformWeights turns the weights of a 3×3 convolution, given panel by panel, into a packed matrix for each point.
func (e *engine) transformWeights(direct *packed, t tiling, panel func(column int) []float32) *tiledWeights {
	p := e.newPacked(ir.View{Shape: ir.Shape{t.points(), direct.depth / 9, direct.columns}})
	data := aligned[float32](t.points() * p.size)
	p.buffer, p.bias = fixed(data), direct.bias
	job := &kernel.Transform{Scratch: aligned[float32](kernel.TransformScratch)}
	for column := 0; column < p.columns; column += e.set.Panel {
		job.Channels = p.depth * e.set.Padded(min(e.set.Panel, p.columns-column))
		job.In = kernel.Square{Matrix: kernel.Matrix{Data: panel(column), Pitch: job.Channels},
			Step: 3 * job.Channels}
		job.Out = kernel.Square{Matrix: kernel.Matrix{Data: data[column*p.depth:], Pitch: p.size},
			Step: (t.side + 2) * p.size}
		e.set.Transform(t.filter, job)
	}
	tiled := &tiledWeights{packed: p}
	if direct.buffer != nil {
		tiled.direct = direct
	}
	return tiled
}

// A winogradTask takes a block of tiles through the input transform, the products and the output transform, in a
// worker's scratch. Its grid has a row for each tile.
type winogradTask struct {
	grid
	finish
	tiling
	in             backend.Operand // padded to whole tiles
	weights        *tiledWeights
	slabs          []slab
	directSlabs    []slab // for redo
	height, width  int    // of the output
	across, down   int    // tiles in an image
	inputs, sums   int    // floats from one point to the next
	inPitch, pitch int    // and from one tile to the next
}

// skewed returns a distance of at least n floats that is an odd number of cache lines, so that a column of such rows
// spreads over all sets of a cache.
func skewed(n int) int { return (ceilDiv(n, cacheLine/4) | 1) * cacheLine / 4 }

func (e *engine) emitWinograd(b backend.Builder, x backend.Operand, slides []ir.Slide, t *winogradTask) {
	t.height, t.width = slides[0].Out, slides[1].Out
	t.down, t.across = ceilDiv(t.height, t.side), ceilDiv(t.width, t.side)
	whole := slices.Clone(slides)
	whole[0].Out, whole[1].Out = t.down*t.side, t.across*t.side
	t.in, t.slabs = e.pad(b, x, whole), slabs([]int{0}, t.weights.depth)
	taps := make([]int, 9)
	for i := range taps {
		taps[i] = i/3*t.in.Strides[1] + i%3*t.in.Strides[2]
	}
	t.directSlabs = slabs(taps, t.weights.depth)

	count, depth, columns := x.Shape[0]*t.down*t.across, t.weights.depth, t.weights.columns
	// Enough tiles to pay for streaming the weights past them, and beyond that only as many as stay in L2.
	most := min(mostRows, max(5*kernel.TileRows, blockFloats/(t.points()*(depth+columns))))
	t.grid = grid{matrices: 1, rows: splitBy(count, kernel.TileRows, most),
		columns: splitBy(columns, e.set.Panel, slabDepth)}
	work := float64(count+4) * float64(t.points()) * float64(depth+16) * float64(columns+16)
	// Dividing the columns repeats the input transform, so that it is done no finer than the threads need.
	if tiles := e.tiles(work, e.threads); t.rows.parts < tiles && columns > count {
		t.columns.parts = max(t.columns.parts, min(t.columns.units(), ceilDiv(tiles, t.rows.parts)))
	} else {
		t.rows.parts = min(t.rows.units(), ceilDiv(t.rows.parts, tiles)*tiles)
	}
	t.tiles, t.byColumns = t.rows.parts*t.columns.parts, true
	t.inPitch, t.pitch = e.set.Padded(depth), e.set.Padded(t.columns.longest())
	t.inputs, t.sums = skewed(t.rows.longest()*t.inPitch), skewed(t.rows.longest()*t.pitch)
	b.Emit("winograd", &step{task: t, tiles: t.tiles, scratch: kernel.TransformScratch + t.points()*(t.inputs+t.sums)})
}

// corner returns the image of a tile, and the place of its first pixel.
func (t *winogradTask) corner(tile int) (image, y, x int) {
	line := tile / t.across
	return line / t.down, line % t.down * t.side, tile % t.across * t.side
}

// padded returns the padded input from a pixel on.
func (t *winogradTask) padded(w *worker, image, y, x int) []float32 {
	return w.floats(t.in.Buffer)[t.in.Offset+image*t.in.Strides[0]+y*t.in.Strides[1]+x*t.in.Strides[2]:]
}

func (t *winogradTask) tile(w *worker, tile int) {
	b := t.block(tile)
	w.transform.Scratch = w.scratch[:kernel.TransformScratch]
	inputs := w.scratch[kernel.TransformScratch:]
	sums := inputs[t.points()*t.inputs:]

	t.multiply(w, b, inputs, sums)
	for first := 0; first < b.rows; {
		count := min(b.rows-first, t.across-(b.row+first)%t.across)
		strip := block{row: b.row + first, rows: count, column: b.column, columns: b.columns}
		pixels, lines := t.transformOutputs(w, strip, sums[first*t.pitch:])
		for range lines {
			t.complete(w, pixels)
			pixels.row += t.width
		}
		first += count
	}
}

// multiply transforms the inputs of a block of tiles, and finds the sums at each point.
func (t *winogradTask) multiply(w *worker, b block, inputs, sums []float32) {
	defer kernel.FlushDenormals().Restore()
	job := &w.transform
	job.Channels, job.In.Step, job.In.Pitch = t.weights.depth, t.in.Strides[1], t.in.Strides[2]
	job.Out.Step, job.Out.Pitch = (t.side+2)*t.inputs, t.inputs
	for i := range b.rows {
		image, y, x := t.corner(b.row + i)
		job.In.Data, job.Out.Data = t.padded(w, image, y, x), inputs[i*t.inPitch:]
		w.set.Transform(t.input, job)
	}

	all := w.floats(t.weights.buffer)
	for point := range t.points() {
		weights := kernel.Panels{Data: all[point*t.weights.size:], Rows: t.weights.depth}.From(b.column)
		w.gemm.Next = weights.Data[min(t.weights.size, len(weights.Data)):]
		w.times(kernel.Matrix{Data: sums[point*t.sums:], Pitch: t.pitch},
			kernel.Matrix{Data: inputs[point*t.inputs:], Pitch: t.inPitch},
			b.rows, weights, b.columns, t.slabs)
	}
	w.gemm.Next = nil
}

// transformOutputs stores some tiles that lie side by side. It returns their first line of pixels, and how many lines
// they have.
func (t *winogradTask) transformOutputs(w *worker, b block, sums []float32) (pixels block, lines int) {
	defer kernel.FlushDenormals().Restore()
	image, y, left := t.corner(b.row)
	job := &w.transform
	job.Channels, job.In.Step, job.In.Pitch = b.columns, (t.side+2)*t.sums, t.sums
	job.Bias, job.Epilogue = w.floats(t.weights.bias)[b.column:], t.clamp

	pixels = block{row: (image*t.height+y)*t.width + left, column: b.column, columns: b.columns}
	pixels.rows, lines = min(b.rows*t.side, t.width-left), min(t.side, t.height-y)
	out, residual := t.place(w, pixels)
	job.Out.Step, job.ResidualStep = t.width*out.Pitch, t.width*residual.Pitch
	for i := range b.rows {
		x := i * t.side
		job.In.Data, job.Rows, job.Columns = sums[i*t.pitch:], lines, min(t.side, pixels.rows-x)
		job.Out.Matrix, job.Residual = out.From(x, 0), residual.From(x, 0)
		if finite := w.set.Transform(t.output, job); !finite {
			t.redo(w, image, y, left+x, b.column)
		}
	}
	return pixels, lines
}
