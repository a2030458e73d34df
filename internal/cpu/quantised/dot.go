package quantised

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/isa"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// This file multiplies block-quantised weights by activations that it first quantises to int8 in the same blocks (dynamic
// quantisation). That takes two steps: one quantises each row once, and the other is the product.

const (
	// dotChunkBytes of weights stay in L2 while the tiles of a block's rows pass by: a quarter of the smallest L2 in use.
	dotChunkBytes = 128 << 10
	// dotRows bound a block. Fetching its weights once then costs little, and threads that share few columns share rows too.
	dotRows = 48
	// quantiseCost is the operations on each element of a row.
	quantiseCost = 16
)

// A dotProduct is a prepared node. Other nodes may share its weights, but not its bias.
type dotProduct struct {
	*dotWeights
	bias []float32 // padded as the panels are, or nil
}

func newDotProduct(weights *dotWeights, bias []float32) *dotProduct {
	p := &dotProduct{dotWeights: weights}
	if bias != nil {
		p.bias = task.Aligned[float32](weights.kernel.Padded(len(bias)))
		copy(p.bias, bias)
	}
	return p
}

func (p *dotProduct) emit(e *task.Engine, b backend.Builder, in gemm.Input, out elementwise.Output) {
	product := &gemm.Product{Kernel: p.kernel, Input: p.emitQuantisation(e, b, in), Output: out}
	product.Format = &dotFormat{dotProduct: p, output: &product.Output}
	product.Blocking = gemm.Blocking{MC: dotRows, Depth: []gemm.DepthBlock{{}}, Cost: p.depth}
	if in.Rows.Shape.Len() > p.kernel.MR { // a single tile reads the weights only once
		product.NC = max(1, dotChunkBytes/(p.Blocks*p.parts.Size)) * p.kernel.NR
	}
	b.Emit("block-quantised int8 gemm", product.Step(e))
}

// emitQuantisation returns the input as tiles of int8. The driver takes those for rows of bytes, which is right for the
// first row of a tile, and so of any block.
func (p *dotProduct) emitQuantisation(e *task.Engine, b backend.Builder, in gemm.Input) gemm.Input {
	matrices, rows := in.Stack.Shape.Len(), in.Rows.Shape.Len()
	t := &quantiseTask{weights: p.dotWeights, in: in, rows: task.Whole(rows, p.kernel.MR)}
	t.out = b.Temporary(tensor.Int8, ir.Shape{matrices, rows, p.RowBytes()})
	t.rows.Parts = t.rows.Units()
	t.tiles = e.CountTiles(quantiseCost*float64(matrices*rows)*float64(p.depth), matrices*t.rows.Parts)
	b.Emit("quantise blocks", &task.Step{Task: t, Tiles: t.tiles})

	return gemm.Input{
		Buffer: t.out.Buffer,
		Stack:  ir.View{Shape: t.out.Shape[:1], Strides: t.out.Strides[:1], Offset: t.out.Offset},
		Rows:   ir.View{Shape: t.out.Shape[1:2], Strides: t.out.Strides[1:2]},
	}
}

// A quantiseTask makes the activations of a matrix.DotCall.
type quantiseTask struct {
	weights *dotWeights
	in      gemm.Input
	out     backend.Operand
	rows    task.Split // of one matrix, into the kernel's tiles
	tiles   int
}

func (t *quantiseTask) Tile(w *task.Worker, tile int) {
	defer isa.FlushDenormals().Restore()
	p, q, stack := t.weights, &locals.Of(w).quantisation, &t.in.Stack
	in, out := w.Floats(t.in.Buffer), w.Dense(t.out)
	q.DotLayout = &p.DotLayout
	for i, end := task.Span(t.out.Shape[0]*t.rows.Parts, t.tiles, tile); i < end; i++ {
		index := i / t.rows.Parts
		first, rows := t.rows.Part(i % t.rows.Parts)
		q.Tile, q.Rows = out[(index*t.rows.Length+first)*p.RowBytes():], rows
		for row := range rows {
			start := stack.OffsetOf(index, len(stack.Shape)) + t.in.Rows.OffsetOf(first+row, len(t.in.Rows.Shape))
			q.In, q.Row = in[start:][:p.depth], row
			p.kernel.Quantise(q)
		}
	}
}

// dotFormat is the gemm.Format of a dotProduct. It has one depth block, since a tile of int8 is small enough for that.
type dotFormat struct {
	gemm.Direct
	*dotProduct
	output *elementwise.Output
}

func (f *dotFormat) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	d := &locals.Of(w).dot
	d.DotLayout, d.Rows, d.Columns = &f.DotLayout, chunk.Rows, chunk.Columns
	d.A, d.B, d.Bias = c.A, f.panelOf(chunk.Column), kernel.As[float32](gemm.Zeros())
	if f.bias != nil {
		d.Bias = f.bias[chunk.Column:]
	}
	out, epilogue := f.output.Block(w, chunk)
	d.C, d.Residual, d.Clamp = out, epilogue.Residual, epilogue.Clamp
	f.kernel.MultiplyDot(d)
}
