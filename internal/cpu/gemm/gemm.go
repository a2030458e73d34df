// Package gemm is the one driver of the CPU's matrix products. It does the cache blocking, the division among threads and
// the epilogue for every number format, around the micro-kernels of package matrix.
//
// The loops are those of Goto and van de Geijn, "Anatomy of high-performance matrix multiplication" (2008), in BLIS's terms:
//
//	for each block of MC rows and some columns       shared among threads    Product.Tile
//	  for each chunk of NC of its columns                                    Product.multiply
//	    for each block of KC of the depth                                    accumulate
//	      for each panel of NR columns, each tile of MR rows                 matrix.Kernel.Multiply
//	  apply the epilogue
//
// There are two differences. The loop over MC is outermost, so that a thread finishes its block and no sum is divided among
// threads. And A is not packed: a kernel reads its rows in place, so that a convolution needs no im2col matrix.
//
//	gemm.go      the driver, and the Format through which a number format joins it
//	blocking.go  the choice of MC, NC and KC, and of the shares of a few threads
//	partition.go the shares of many threads
//	input.go     where the rows of A are, for matrix products and for convolutions
//	pad.go       the border that a convolution's input needs
//	margins.go   leaving out the taps that would only meet that border
//	float32.go   the float32 format; package quantised has the others
//	float16.go   the format for halves, and its packing
//	bfloat16.go  the format for bfloat16, and its packing
//	amx.go       what the formats on AMX share
//	uniform.go   the format for float64, integers and distances, and its packing
//	pack.go      packing float32 weights into panels
//	discard.go   the same, while freeing weights that a load has derived
//	fold.go      the product of two constants, at load
package gemm

import (
	"cmp"

	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A Format is what a number format adds to the driver's loops. The driver sets the call's A, Starts, Taps, Depth, Skip and
// Columns.
type Format interface {
	// BeginBlock does what the rows of a block need once, such as summing them.
	BeginBlock(w *task.Worker, c *matrix.Call, block task.Block)
	// BeginChunk sets the call's B, its bias, where its results go and what is done to them in registers.
	BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block)
	// Multiply computes one depth block. If there are more, the driver has the next add to C.
	Multiply(w *task.Worker, c *matrix.Call, chunk task.Block)
	// EndChunk turns accumulators that were stored as they are into results.
	EndChunk(w *task.Worker, chunk task.Block)
}

// Direct is a Format that only calls a kernel. Others embed it for the methods that they do not need.
type Direct struct{ Kernel *matrix.Kernel }

// BeginBlock implements Format.
func (Direct) BeginBlock(*task.Worker, *matrix.Call, task.Block) {}

// BeginChunk implements Format.
func (Direct) BeginChunk(*task.Worker, *matrix.Call, task.Block) {}

// Multiply implements Format.
func (d Direct) Multiply(_ *task.Worker, c *matrix.Call, _ task.Block) { d.Kernel.Multiply(c) }

// EndChunk implements Format.
func (Direct) EndChunk(*task.Worker, task.Block) {}

// A Product is the task of a matrix product or a convolution, for one set of shapes.
type Product struct {
	Kernel *matrix.Kernel
	Format Format
	Input  Input
	Output elementwise.Output
	Blocking
	// ChunksInScratch says that the format leaves the results of each chunk in the worker's scratch, NC to a row, if the
	// epilogue has a program. That then reads them from there, and not from the output.
	ChunksInScratch bool

	weights    *Packed // if they are float32
	margins    margins
	grid       task.Grid
	imageWidth int // the rows of the product in a row of the image, when fused depth-first
}

// Step divides the product among threads, and returns it as a step that needs no scratch. It is called once all the
// exported fields are set.
func (p *Product) Step(e *task.Engine) *task.Step {
	p.Input.Rows = ir.Coalesce(p.Input.Rows)[0]
	p.grid = p.newGrid(e)
	p.ChunksInScratch = p.ChunksInScratch && p.Output.Program != nil
	if p.ChunksInScratch {
		results := &p.Output.In[0]
		results.Buffer, results.Offset, results.Strides = task.ScratchBuffer, 0, make([]int, len(results.Shape))
		copy(results.Strides[len(results.Shape)-2:], []int{p.NC, 1})
	}
	return &task.Step{Task: p, Tiles: p.grid.Tiles, Temporaries: p.Output.Temporaries(), Scalar: p.Output.Program.IsScalar(e)}
}

// BlockRows returns the most rows that a block has, after Step.
func (p *Product) BlockRows() int { return p.grid.Rows.Longest() }

// IsOneChunk reports whether the whole product is one chunk of one block, after Step.
func (p *Product) IsOneChunk() bool {
	return p.grid.CountBlocks() == 1 && (p.NC == 0 || p.grid.Columns.Length <= p.NC)
}

// Tile implements task.Task.
func (p *Product) Tile(w *task.Worker, tile int) {
	for i, end := p.grid.BlocksOf(tile); i < end; i++ {
		var next []byte
		if i+1 < end {
			next = p.weightsOf(w, i+1)
		} else if p.weights != nil {
			next = w.WeightsAfter(tile)
		}
		p.multiply(w, p.grid.Block(i), next)
	}
}

// FirstWeights implements task.Prefetcher.
func (p *Product) FirstWeights(w *task.Worker, tile int) []byte {
	first, _ := p.grid.BlocksOf(tile)
	return p.weightsOf(w, first)
}

// weightsOf returns the weights from those of a block on, or nil if the format prefetches for itself.
func (p *Product) weightsOf(w *task.Worker, block int) []byte {
	if p.weights == nil {
		return nil
	}
	return p.weights.from(w, p.grid.Block(block)).Data
}

// Stages returns task.Step.Stages for a convolution whose result has the given shape.
func (p *Product) Stages(out ir.Shape, vertical ops.WindowAxis, weights int) []task.Stage {
	p.imageWidth = out.Dim(-2)
	return task.StagesOf(task.Stage{
		Task: p, In: p.Input.Buffer, Out: p.Output.Out.Buffer, Vertical: vertical, Weights: weights,
		LeastRows: task.CeilDiv(task.FusionLimits.LeastPixels, p.imageWidth),
	}, out)
}

// ComputeRows implements task.RowTask.
func (p *Product) ComputeRows(w *task.Worker, first, end int) {
	band := task.Grid{
		Matrices: p.grid.Matrices, Rows: task.SplitBy((end-first)*p.imageWidth, p.Kernel.MR, p.MC),
		Columns: task.SplitBy(p.grid.Columns.Length, p.Kernel.NR, MostColumns),
	}
	for i := range band.CountBlocks() {
		b := band.Block(i)
		b.Row += first * p.imageWidth
		p.multiply(w, b, nil)
	}
}

// multiply computes a block. It prefetches the start of next, which may be nil for the weights that follow its own.
func (p *Product) multiply(w *task.Worker, b task.Block, next []byte) {
	own := locals.Of(w)
	c := &own.call
	p.locateRows(w, own, b)
	p.Format.BeginBlock(w, c, b)

	a, chunk, end := c.A, b, b.Column+b.Columns
	for ; chunk.Column < end; chunk.Column += chunk.Columns {
		chunk.Columns = min(cmp.Or(p.NC, b.Columns), end-chunk.Column)
		c.Columns = chunk.Columns
		if p.Kernel.Format.IsChannelwise() {
			c.A = a[chunk.Column:]
		}
		p.Format.BeginChunk(w, c, chunk)
		c.Next = next
		accumulate(w, c, p.Kernel, p.Format, p.depthOf(b), chunk)
		p.Format.EndChunk(w, chunk)

		if p.ChunksInScratch {
			w.ScratchOrigin = chunk.Row*p.NC + chunk.Column
			p.Output.Evaluate(w, chunk)
		}
	}

	if !p.ChunksInScratch {
		p.Output.Evaluate(w, b)
	}
}

// accumulate runs a call for each depth block. The bias and the residual go with the first, and the clamp with the last.
func accumulate(w *task.Worker, c *matrix.Call, k *matrix.Kernel, format Format, depth []DepthBlock, chunk task.Block) {
	if k.C == matrix.F32 {
		defer isa.FlushDenormals().Restore()
	}
	clamps, next := c.Clamp.Enabled, c.Next
	for i, block := range depth {
		if i%16 == 15 && w.Cancelled() { // a sum is never divided among tiles, however long
			return
		}
		if i > 0 {
			c.Bias, c.Residual = Zeros(), c.C
		}
		c.Taps, c.Depth, c.Skip = block.Taps, block.Depth, block.Skip
		c.Clamp.Enabled = clamps && i == len(depth)-1
		c.Next = next
		if i+1 < len(depth) {
			c.Next = k.RowsFrom(c.B, c.Columns, depth[i+1].Skip)
		} else if next == nil && i > 0 {
			c.Next = k.After(c.B, c.Columns)
		}
		format.Multiply(w, c, chunk)
	}
}

// A local is what each worker needs to call the kernels.
type local struct {
	call     matrix.Call
	amx      matrix.AMXCall
	rounding matrix.Rounding
	bounds   [2]float32 // of a clamp
	starts   [MostRows]int
}

var locals = task.NewLocal[local]()

func (l *local) Forget() {
	l.call.Forget()
	l.amx, l.rounding = matrix.AMXCall{}, matrix.Rounding{}
}

var zeros [MostColumns]uint32

// Zeros returns a row of 32-bit zeros for the widest block, which must not be changed. It is the bias of a product that has
// none.
func Zeros() []byte { return kernel.As[byte](zeros[:]) }
