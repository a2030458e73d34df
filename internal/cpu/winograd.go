package cpu

import (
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
}

var tilings = [...]tiling{
	{2, kernel.Input2, kernel.Filter2, kernel.Output2}, // 16 points for 36 products
	{4, kernel.Input4, kernel.Filter4, kernel.Output4}, // 36 for 144
}

func (t tiling) points() int { return (t.side + 2) * (t.side + 2) }

// chooseTiling returns the index of the tiling that is quickest for a convolution, or -1 for the direct method. The
// costs are in cycles of a core that starts two multiply-adds in each. They must not depend on the number of threads,
// since the methods round differently.
func (e *engine) chooseTiling(op ir.Conv, weights, out ir.Shape) int {
	unit := func(list []int) bool { return !slices.ContainsFunc(list, func(n int) bool { return n != 1 }) }
	if !slices.Equal(weights.Spatial(), ir.Shape{3, 3}) || op.Groups != 1 || !unit(op.Strides) || !unit(op.Dilations) {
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
func (e *engine) transformWeights(direct *packed, t tiling, panel func(column int) []float32) *packed {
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
	return &p
}

// A winogradTask takes a block of tiles through the input transform, the products and the output transform, in a
// worker's scratch. Its grid has a row for each tile.
type winogradTask struct {
	grid
	finish
	tiling
	in             backend.Operand // padded to whole tiles
	weights        *packed
	slabs          []slab
	height, width  int // of the output
	across, down   int // tiles in an image
	inputs, sums   int // floats from one point to the next
	inPitch, pitch int // and from one tile to the next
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

func (t *winogradTask) tile(w *worker, tile int) {
	b, job, side := t.block(tile), &w.transform, t.side+2
	job.Scratch = w.scratch[:kernel.TransformScratch]
	inputs := w.scratch[kernel.TransformScratch:]
	sums := inputs[t.points()*t.inputs:]

	job.Channels, job.In.Step, job.In.Pitch = t.weights.depth, t.in.Strides[1], t.in.Strides[2]
	job.Out.Step, job.Out.Pitch = side*t.inputs, t.inputs
	for i := range b.rows {
		image, y, x := t.corner(b.row + i)
		job.In.Data = w.floats(t.in.Buffer)[t.in.Offset+image*t.in.Strides[0]+y*job.In.Step+x*job.In.Pitch:]
		job.Out.Data = inputs[i*t.inPitch:]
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

	job.Channels, job.In.Step, job.In.Pitch = b.columns, side*t.sums, t.sums
	job.Bias, job.Epilogue = w.floats(t.weights.bias)[b.column:], t.clamp
	for i, first := 0, 0; i < b.rows; i++ {
		image, y, x := t.corner(b.row + i)
		pixels := block{row: (image*t.height+y)*t.width + x, column: b.column, columns: b.columns}
		job.Out.Matrix, job.Residual = t.place(w, pixels)
		job.Out.Step, job.ResidualStep = t.width*job.Out.Pitch, t.width*job.Residual.Pitch
		job.In.Data, job.Rows, job.Columns = sums[i*t.pitch:], min(t.side, t.height-y), min(t.side, t.width-x)
		w.set.Transform(t.output, job)
		if x+t.side < t.width && i+1 < b.rows {
			continue
		}
		// A run of tiles has ended, and with it some lines of pixels.
		pixels.row, pixels.rows, first = pixels.row-(i-first)*t.side, (i-first)*t.side+job.Columns, i+1
		for range job.Rows {
			t.complete(w, pixels)
			pixels.row += t.width
		}
	}
}
