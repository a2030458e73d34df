package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Accumulators that cannot be requantised in registers go to the scratch a chunk at a time, and are requantised from L1.
const (
	chunkAccumulators = 4 << 10  // half of the smallest L1 in use
	chunkWeights      = 16 << 10 // bytes; shallow weights allow wide chunks, which write whole rows of the output
	leastChunk        = 64       // columns, a multiple of every NR
	mostChunk         = 256
)

// int8Format is the gemm.Format of an int8 product, depthwise convolution or max pool.
type int8Format struct {
	*layout
	packed, parameters *backend.Buffer
	needsRowSums       bool
	output             matrix.Output
	quantiser          matrix.Quantiser
	table              *byteTable // for the requantised results, or nil

	shortInput  *shortInputTask // that has to come first, or nil
	product     gemm.Product
	matrixOf    ir.View // the weights for each matrix of the input
	inRegisters bool    // the kernel requantises, and there are no chunks
}

// emitWindows is emit for the windows of an image.
func (f *int8Format) emitWindows(
	e *task.Engine, b backend.Builder, name string, x backend.Operand, axes []ops.WindowAxis, out elementwise.Output,
) {
	in, window := gemm.ConvInput(f.convertInput(e, b, x, axes), axes, f.matrices())
	if f.tapDepth > x.Shape.Dim(-1)/f.matrices() { // a tap is a whole row of the window
		window.Shape[len(axes)-1] = 1
	}
	var taps []int
	for _, at := range window.All() {
		taps = append(taps, at*f.kernel.A.Size())
	}
	f.emit(e, b, name, in, taps, out)
}

// emit adds the product, whose taps are so many bytes from the start of a row.
func (f *int8Format) emit(e *task.Engine, b backend.Builder, name string, in gemm.Input, taps []int, out elementwise.Output) {
	f.matrixOf = ir.Dense(f.from.Shape[:len(f.from.Shape)-2])
	if len(in.Stack.Shape) > 0 {
		f.matrixOf = f.matrixOf.Broadcast(in.Stack.Shape)
	}
	isOnAMX := f.kernel.Format == matrix.Int8AMX
	f.inRegisters = !isOnAMX && f.kernel.CanRequantise(f.output, f.columns, f.needsRowSums)

	p := &f.product
	*p = gemm.Product{Kernel: f.kernel, Format: f, Input: in, Output: out, Blocking: f.blocking(taps), ChunksInScratch: true}
	step := p.Step(e)
	step.Scratch = p.BlockRows() * (p.NC + f.kernel.ColumnStep) // the accumulators, then the row sums

	if isOnAMX {
		p.Format, step.Scratch = newAMXFormat(f, taps)
		name += " amx"
	}

	if small := newSmallProduct(f); small != nil {
		step.Task = small
	} else if f.shortInput != nil {
		b.Emit("int8 input", &task.Step{Task: f.shortInput, Tiles: 1})
	}
	b.Emit(name, step)
}

// blocking has one depth block, since bytes are small enough for that.
func (f *int8Format) blocking(taps []int) gemm.Blocking {
	if f.kernel.Format == matrix.Int8AMX {
		return gemm.AMXBlocking(f.columnSize, f.width)
	}
	b := gemm.Blocking{Depth: []gemm.DepthBlock{{Taps: taps, Depth: f.paddedTapDepth}}}

	// A depth step costs about what a float32 multiply-add does. A per-channel tap also has to widen its input.
	b.Cost = f.depth / f.kernel.KR
	if f.kernel.Format.IsChannelwise() {
		b.Cost *= 2
	}

	fitting := chunkWeights / max(f.columnSize, 1) / leastChunk * leastChunk
	b.NC = min(f.width, max(leastChunk, min(mostChunk, fitting)))
	b.MC = chunkAccumulators / b.NC
	if f.inRegisters { // then a block need only keep its rows in L2, or in L1 if they are short
		b.NC, b.MC = 0, max(b.MC, 2*chunkWeights/max(f.columnSize, f.width))
	}
	b.MC = min(b.MC, gemm.MostRows)
	return b
}

func (f *int8Format) BeginBlock(w *task.Worker, c *matrix.Call, b task.Block) {
	r := &locals.Of(w).requantisation
	f.beginRequantisation(w, r, b.Rows)
	c.Requantise = nil
	if !f.needsRowSums {
		return
	}

	summer := f.kernel.ForRowSums()
	r.RowSums, r.RowSumsPitch = r.Accumulators[b.Rows*r.Pitch:], summer.ColumnStep
	depth := &f.product.Depth[0]
	c.Taps, c.Depth, c.Skip, c.Columns = depth.Taps, depth.Depth, 0, 1
	c.B, c.Bias = f.panels(w.Bytes(f.packed), f.matrices(), 0), w.Bytes(f.parameters)[4*rowSumBiasAt:]
	c.C = kernel.Bytes{Data: kernel.As[byte](r.RowSums), Pitch: 4 * r.RowSumsPitch}
	summer.Multiply(c)
}

func (f *int8Format) beginRequantisation(w *task.Worker, r *matrix.Requantisation, rows int) {
	r.Output, r.Quantiser, r.Rows = f.output, f.quantiser, rows
	r.Accumulators, r.Pitch, r.ZeroPoints = kernel.As[int32](w.Scratch), f.product.NC, nil
}

func (f *int8Format) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	r, index := &locals.Of(w).requantisation, f.matrixOf.OffsetOf(chunk.Matrix, len(f.matrixOf.Shape))
	channels := f.channelsOf(kernel.As[int32](w.Bytes(f.parameters)), index, chunk.Column)
	r.Columns, r.Scale, r.Shift = chunk.Columns, channels.scale, channels.shift
	if f.needsRowSums {
		r.ZeroPoints = channels.zeroPoints
	}

	c.B, c.Bias = f.panels(w.Bytes(f.packed), index, chunk.Column), kernel.As[byte](channels.initial)
	if f.output == matrix.RequantisedSum {
		r.Residual = f.residual(w, chunk)
	}
	if f.inRegisters {
		c.Requantise, r.Out = r, w.ByteBlock(&f.product.Output.Out, chunk)
	} else {
		c.C = kernel.Bytes{Data: kernel.As[byte](w.Scratch), Pitch: 4 * r.Pitch}
	}
}

// residual returns zeros for a sum that has none, which only requantises twice.
func (f *int8Format) residual(w *task.Worker, chunk task.Block) kernel.Bytes {
	if f.product.Output.Residual == nil {
		return kernel.Bytes{Data: gemm.Zeros()}
	}
	return w.ByteBlock(f.product.Output.Residual, chunk)
}

func (f *int8Format) Multiply(_ *task.Worker, c *matrix.Call, _ task.Block) { f.kernel.Multiply(c) }

func (f *int8Format) EndChunk(w *task.Worker, chunk task.Block) {
	if !f.inRegisters {
		f.requantise(w, chunk)
	}
	f.applyTable(w, chunk)
}

func (f *int8Format) applyTable(w *task.Worker, chunk task.Block) {
	if f.table != nil {
		f.table.apply(w.ByteBlock(&f.product.Output.Out, chunk), chunk.Rows, chunk.Columns)
	}
}

// requantise turns the accumulators in the scratch into results.
func (f *int8Format) requantise(w *task.Worker, chunk task.Block) {
	r, out := &locals.Of(w).requantisation, &f.product.Output
	if f.product.ChunksInScratch {
		r.Out = kernel.Bytes{Data: kernel.As[byte](w.Scratch), Pitch: 4 * r.Pitch}
	} else {
		r.Out = w.ByteBlock(&out.Out, chunk)
	}
	f.kernel.Requantise(r)
}
