package layers

import (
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

// This file has Winograd's convolution along one axis, for the long filters of speech models.
//
// A filter of over three taps is cut into groups of four. Since tiles are four outputs apart too, every group meets the
// same transformed tiles, and the product at each point is itself a convolution over tiles, with a tap for each group.
//
// A dilation of d makes d interleaved sequences, the phases. Their tiles take turns too, so that d tiles in a row, a round,
// make 4d consecutive outputs. The outputs after the last whole round are computed directly.

// A lineFilter is a window that extends along one axis only.
type lineFilter struct {
	variant                 vector.LineVariant
	axis, taps              int
	inChannels, outChannels int
}

// lineFilterOf returns the filter of a convolution, if this method can compute it.
func lineFilterOf(op ops.Conv, weights ir.Shape) (f lineFilter, ok bool) {
	f = lineFilter{variant: vector.FourTaps, taps: weights.Spatial().Len(), inChannels: weights.Dim(-1), outChannels: weights[0]}
	if f.taps == 3 {
		f.variant = vector.ThreeTaps
	}
	for axis, size := range weights.Spatial() {
		if size == f.taps {
			f.axis, ok = axis, true
		}
	}
	return f, ok && f.taps >= 3 && op.Groups == 1 && allOnes(op.Strides)
}

// groups returns how many have a weight at a point. Infinity takes only the last tap of a group, which the last may lack.
func (f lineFilter) groups(point int) int {
	if point == f.variant.Points()-1 {
		return max(1, f.taps/vector.LineOutputs)
	}
	return task.CeilDiv(f.taps, vector.LineOutputs)
}

// transformed returns a packed matrix for each point, whose depth runs through the groups.
func (f lineFilter) transformed(e *task.Engine, direct *gemm.Packed) *[]gemm.Packed {
	k, points := e.Matrix[matrix.Float32], make([]gemm.Packed, f.variant.Points())
	for point := range points {
		p := &points[point]
		*p = gemm.Layout(e, ir.Shape{f.groups(point) * f.inChannels, f.outChannels})
		p.Buffer = task.ConstantBuffer(task.Aligned[float32](p.Size))
	}

	r, factors := &vector.Rows{Rows: f.inChannels}, make([]float32, k.NR)
	for column := 0; column < f.outChannels; column += k.NR {
		r.Columns = k.Padded(min(k.NR, f.outChannels-column))
		weightsOf := func(p *gemm.Packed, tap int) kernel.Matrix {
			return kernel.Matrix{Data: p.Panel(column)[tap*r.Rows*r.Columns:], Pitch: r.Columns}
		}
		for tap := range f.taps {
			for point := range points {
				if factor := f.variant.Filter(point)[tap%vector.LineOutputs]; factor != 0 {
					task.Fill(factors, factor)
					r.Out = weightsOf(&points[point], tap/vector.LineOutputs)
					r.In = [3]kernel.Matrix{weightsOf(direct, tap), {Data: factors}, r.Out}
					e.Vector.Map(vector.MulAdd, r)
				}
			}
		}
	}
	return &points
}

// A lineTask has a matrix for each line of its grid, and a row for each output.
type lineTask struct {
	task.Grid
	lineFilter
	length, before, dilation int // of a line of the input, in its rows

	in      backend.Operand // a matrix
	out     elementwise.Output
	direct  gemm.Packed
	weights *[]gemm.Packed

	pointDepths               [][]gemm.DepthBlock
	inPlaceDepth, stagedDepth []gemm.DepthBlock // of the direct method
	inputs, sums              pointLayout
}

const (
	// mostLineDilation keeps a round of tiles, with those that its later groups read, in L2.
	mostLineDilation = 32
	// mostLineColumns are few enough for the threads to share a short line, and enough to pay for its input transform.
	mostLineColumns = 128
	// cyclesPerLineTransform is cyclesPerTransform for these, which make one pass.
	cyclesPerLineTransform = 2.5
)

// newLineTask returns nil unless the method is quicker than the direct one. The axes after the filter's own count as more
// dilation, and those before it as more lines. The grid depends on the shapes alone, since whole blocks are redone.
func newLineTask(e *task.Engine, f lineFilter, batch int, axes []ops.WindowAxis) *lineTask {
	lines, inner := batch, 1
	for i, axis := range axes {
		switch {
		case i != f.axis && (axis.Before != 0 || axis.In != axis.Out):
			return nil
		case i < f.axis:
			lines *= axis.In
		case i > f.axis:
			inner *= axis.In
		}
	}
	axis := axes[f.axis]
	if lines == 0 || inner == 0 || axis.In == 0 || axis.Dilation > mostLineDilation/inner {
		return nil
	}
	t := &lineTask{lineFilter: f, length: axis.In * inner, before: axis.Before * inner, dilation: axis.Dilation * inner}

	const leastTiles = 48 // to pay for streaming the weights past them
	k := e.Matrix[matrix.Float32]
	t.Matrices, t.Columns = lines, task.SplitBy(f.outChannels, k.NR, mostLineColumns)
	tiles := min(gemm.MostRows, max(leastTiles, gemm.L2Floats/(f.variant.Points()*(f.inChannels+t.Columns.Longest()))))
	t.Rows = task.SplitBy(axis.Out*inner, t.round(), vector.LineOutputs*tiles)
	if !t.isQuicker(e) {
		return nil
	}
	return t
}

// round returns the outputs in one.
func (t *lineTask) round() int { return vector.LineOutputs * t.dilation }

// extraRounds returns those whose inputs are transformed for the later groups of the last tiles.
func (t *lineTask) extraRounds() int { return t.groups(0) - 1 }

// halo returns how many more inputs a block reads than it has outputs.
func (t *lineTask) halo() int {
	return t.extraRounds()*t.round() + (t.variant.Points()-vector.LineOutputs)*t.dilation
}

// isQuicker applies the cost model of winograd.go to one line.
func (t *lineTask) isQuicker(e *task.Engine) bool {
	lanes, blocks, leftOver := e.Vector.Lanes, float64(t.Rows.Parts), t.Rows.Length%t.round()
	tiles, depth := float64((t.Rows.Length-leftOver)/vector.LineOutputs), float64(t.inChannels)
	inVectors, outVectors := task.CeilDiv(t.inChannels, lanes)*t.Columns.Parts, task.CeilDiv(t.outChannels, lanes)

	transformed := (tiles+blocks*float64(t.extraRounds()*t.dilation))*float64(inVectors) + tiles*float64(outVectors)
	cost := float64(t.variant.Points())*cyclesPerLineTransform*transformed + blocks*float64(2*t.dilation)*cyclesPerCall
	for point := range t.variant.Points() {
		cost += blocks * (productCycles(e, tiles/blocks, float64(t.groups(point))*depth, t.outChannels) + cyclesPerCall)
	}
	if leftOver > 0 {
		cost += productCycles(e, float64(leftOver), float64(t.taps)*depth, t.outChannels)
	}
	direct := productCycles(e, float64(t.Matrices*t.Rows.Length), float64(t.taps)*depth, t.outChannels)
	return float64(t.Matrices)*cost < leastWinogradGain*direct
}

// step completes the task, given a RowStrided input.
func (t *lineTask) step(e *task.Engine, x backend.Operand, out elementwise.Output) *task.Step {
	rows, _ := elementwise.AsMatrix(x.View)
	t.in, t.out = x.With(rows), out

	padded, tiles := e.Vector.Padded(t.inChannels), t.Rows.Longest()/vector.LineOutputs
	t.inputs = newPointLayout(tiles+t.extraRounds()*t.dilation, padded)
	t.sums = newPointLayout(tiles, e.Matrix[matrix.Float32].Padded(e.Vector.Padded(t.Columns.Longest())))
	for point := range t.variant.Points() {
		t.pointDepths = append(t.pointDepths, t.depthOf(t.groups(point), padded))
	}
	t.inPlaceDepth, t.stagedDepth = t.depthOf(t.taps, rows.Strides[0]), t.depthOf(t.taps, t.inChannels)

	work := float64(t.Matrices) * float64(t.Rows.Length) * float64(t.taps*t.inChannels) * float64(t.outChannels) / 2
	t.Tiles = e.CountComputeBoundTiles(work, t.CountBlocks())
	if t.CountBlocks() < 8*t.Tiles { // tiles of so few blocks would be uneven
		t.Tiles = t.CountBlocks()
	}
	scratch := t.stagedAt() + (t.Rows.Longest()+t.halo())*t.inChannels
	return &task.Step{Task: t, Tiles: t.Tiles, Scratch: scratch, Temporaries: out.Temporaries(), Scalar: out.Program.IsScalar(e)}
}

// depthOf returns the blocks of a product with so many taps, over rows that lie a pitch apart.
func (t *lineTask) depthOf(taps, pitch int) []gemm.DepthBlock {
	offsets := make([]int, taps)
	for i := range offsets {
		offsets[i] = i * t.dilation * pitch
	}
	return gemm.SplitDepth(matrix.F32, offsets, t.inChannels, gemm.Unroll)
}

// stagedAt returns where the scratch has a copy of a block's input, after the transformed inputs and the sums.
func (t *lineTask) stagedAt() int { return t.variant.Points() * (t.inputs.point + t.sums.point) }

func (t *lineTask) Tile(w *task.Worker, tile int) {
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		input, directDepth := t.inputOf(w, b)
		b.Matrix, b.Row = 0, b.Matrix*t.Rows.Length+b.Row

		whole := b
		whole.Rows -= b.Rows % t.round()
		if whole.Rows > 0 && !t.convolve(w, input, whole) {
			whole.Rows = 0 // a NaN or an infinity has spread through its tile
		}
		for row := whole.Rows; row < b.Rows; row += gemm.MostRows {
			part := task.Block{Row: b.Row + row, Rows: min(gemm.MostRows, b.Rows-row), Column: b.Column, Columns: b.Columns}
			t.convolveDirectly(w, input.From(row, 0), directDepth, part)
		}
		t.out.Evaluate(w, b)
	}
}

// inputOf returns the rows that a block reads. Only at the ends of a line are they copied, to be padded with zeros.
func (t *lineTask) inputOf(w *task.Worker, b task.Block) (kernel.Matrix, []gemm.DepthBlock) {
	line := w.FloatBlock(&t.in, task.Block{Row: b.Matrix * t.length})
	first, count := b.Row-t.before, b.Rows+t.halo()
	if first >= 0 && first+count <= t.length {
		return line.From(first, 0), t.inPlaceDepth
	}

	staged := kernel.Matrix{Data: w.Scratch[t.stagedAt():][:count*t.inChannels], Pitch: t.inChannels}
	clear(staged.Data)
	for row := max(first, 0); row < min(first+count, t.length); row++ {
		copy(staged.Row(row-first, t.inChannels), line.Row(row, t.inChannels))
	}
	return staged, t.stagedDepth
}

// convolve computes whole rounds, and reports whether their results are finite.
func (t *lineTask) convolve(w *task.Worker, input kernel.Matrix, b task.Block) bool {
	defer isa.FlushDenormals().Restore()
	job, d, rounds := &locals.Of(w).line, t.dilation, b.Rows/t.round()
	inputs, sums := w.Scratch, w.Scratch[t.variant.Points()*t.inputs.point:]
	phaseOf := func(m kernel.Matrix, phase int) vector.Image {
		return vector.Image{Matrix: kernel.Matrix{Data: m.From(phase, 0).Data, Pitch: d * m.Pitch}, Step: t.round() * m.Pitch}
	}
	pointsOf := func(data []float32, l pointLayout, phase int) vector.Image {
		return vector.Image{Matrix: kernel.Matrix{Data: data[phase*l.row:], Pitch: l.point}, Step: d * l.row}
	}

	job.Tiles, job.Channels = rounds+t.extraRounds(), t.inChannels
	for phase := range d {
		job.In, job.Out = phaseOf(input, phase), pointsOf(inputs, t.inputs, phase)
		w.Vector.TransformInputs(t.variant, job)
	}

	weights := *t.weights
	for point := range weights {
		product := gemm.Small{Rows: rounds * d, Columns: b.Columns, Depth: t.pointDepths[point]}
		product.A = kernel.Matrix{Data: inputs[point*t.inputs.point:], Pitch: t.inputs.row}
		product.B = gemm.PanelsOf(weights[point].Panel(b.Column), weights[point].Depth)
		product.C = kernel.Matrix{Data: sums[point*t.sums.point:], Pitch: t.sums.row}
		product.Next = weights[(point+1)%len(weights)].Panel(b.Column)
		product.Multiply(w)
	}

	out, epilogue := t.out.Block(w, b)
	job.Tiles, job.Channels, job.Bias, job.Clamp = rounds, b.Columns, w.Floats(t.direct.Bias)[b.Column:], epilogue.Clamp
	for phase := range d {
		residual := phaseOf(epilogue.Residual, phase)
		job.In, job.Out = pointsOf(sums, t.sums, phase), phaseOf(out, phase)
		job.Residual, job.ResidualStep = residual.Matrix, residual.Step
		if finite := w.Vector.TransformOutputs(t.variant, job); !finite {
			return false
		}
	}
	return true
}

func (t *lineTask) convolveDirectly(w *task.Worker, input kernel.Matrix, depth []gemm.DepthBlock, b task.Block) {
	product := gemm.Small{
		A: input, B: gemm.PanelsOf(t.direct.Panel(b.Column), t.direct.Depth), Bias: w.Floats(t.direct.Bias)[b.Column:],
		Rows: b.Rows, Columns: b.Columns, Depth: depth,
	}
	product.C, product.Epilogue = t.out.Block(w, b)
	product.Multiply(w)
}
