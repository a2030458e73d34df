package gemm

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A product of halves is one depth block, however deep, because its totals are float32 only while a kernel holds them. If the
// output is halves and the kernel can apply all of the epilogue, it stores them. Otherwise the totals go to the scratch, and
// the epilogue reads them from there, unrounded.

// halfChunk is the NC of totals in the scratch. With MostRows they take under a quarter of the smallest L2.
const halfChunk = 128

// PackedHalves is a stack of packed matrices of halves.
type PackedHalves struct {
	Data           []byte
	Bias           []float32 // a padded row for each matrix
	Depth, Columns int
	padded         int // the columns, as they are stored
	matrices       int
}

// NewPackedHalves returns matrices of zeros, to be filled by Pack.
func NewPackedHalves(e *task.Engine, matrices, depth, columns int) *PackedHalves {
	p := &PackedHalves{Depth: depth, Columns: columns, padded: e.Matrix[matrix.Float16].Padded(columns), matrices: matrices}
	p.Data = task.Aligned[byte](2 * matrices * depth * p.padded)
	return p
}

// Pack rounds and stores some columns of one matrix, from a column on. They must lie within one panel.
func (p *PackedHalves) Pack(w *task.Worker, b task.Block, src []float32, from task.Plane) {
	k := w.Matrix[matrix.Float16]
	panel := b.Column / k.NR * k.NR
	width := min(k.NR, p.padded-panel)
	to := task.Plane{Offset: (b.Matrix*p.padded+panel)*p.Depth + b.Row*width + b.Column - panel, Row: width, Column: 1}
	w.NarrowFloats(p.Data, to, src, from, b.Rows, b.Columns)
}

// From returns one matrix from a column on.
func (p *PackedHalves) From(index, column int) matrix.Panels {
	return matrix.Panels{Data: p.Data[2*(index*p.padded+column)*p.Depth:], Depth: p.Depth}
}

// PrepackHalves is Prepack for halves. The bias of each matrix is the sum of its part of some vectors, which may be nil.
func PrepackHalves(e *task.Engine, weights *tensor.Tensor, from ir.View, biases ...[]float32) *PackedHalves {
	last, k := len(from.Shape)-1, e.Matrix[matrix.Float16]
	matrices, depth, columns := from.Shape[:last-1].Len(), from.Shape[last-1], from.Shape[last]

	p := &PackedHalves{Depth: depth, Columns: columns, padded: k.Padded(columns), matrices: matrices}
	p.Bias = PadRows(matrices, columns, p.padded, biases...)
	p.Data = e.Prepack(weights, from, tensor.Float16, func() *backend.Buffer {
		made, w, src := NewPackedHalves(e, matrices, depth, columns), e.NewWorker(), ir.Elements[float32](weights)
		panel := task.Aligned[float32](KC * k.NR) // the weights are transposed as float32
		g := task.Grid{Matrices: matrices, Rows: task.SplitBy(depth, 1, KC), Columns: task.SplitBy(columns, k.NR, k.NR)}
		if from.Strides[last] > from.Strides[last-1] { // in the order of the source
			g.OrderByColumns()
		}
		read := 0
		for i := range g.CountBlocks() {
			b := g.Block(i)
			w.CopyFloats(panel, task.RowMajor(k.NR), src, task.PlaneOf(&from, b), b.Rows, b.Columns)
			made.Pack(w, b, panel, task.RowMajor(k.NR))

			read += b.Rows * b.Columns
			if 4*read >= pages.ResidentWindow {
				pages.MarkRead(kernel.As[byte](src[:read]))
				read = 0
			}
		}
		return task.ConstantBuffer(made.Data)
	}).Memory.(task.Memory)
	return p
}

type float16Format struct {
	Direct
	weights *PackedHalves
	product *Product
}

// NewFloat16 returns a product of halves as a step. Each tap is so deep, and is counted in elements. The stack of the weights
// has the shape of that of the input, or is one matrix.
func NewFloat16(
	e *task.Engine, in Input, taps []int, depth int, weights *PackedHalves, out elementwise.Output,
) (*Product, *task.Step) {
	k := e.Matrix[matrix.Float16]
	block := DepthBlock{Taps: make([]int, len(taps)), Depth: depth}
	for i, tap := range taps {
		block.Taps[i] = 2 * tap
	}

	p := &Product{Kernel: k, Input: in, Output: out}
	perRow := max(weights.Depth, min(weights.Columns, KC))
	p.Blocking = Blocking{MC: min(MostRows, 2*L2Floats/perRow), Depth: []DepthBlock{block}, Cost: (weights.Depth + 1) / 2}
	p.Format = &float16Format{Direct{k}, weights, p}
	if out.Program == nil && out.IsInPairs() {
		return p, p.Step(e)
	}

	p.Output, p.NC, p.ChunksInScratch = out.FromFloat32(), halfChunk, true
	step := p.Step(e)
	step.Scratch = p.BlockRows() * p.NC
	return p, step
}

// NewFloat16Conv is NewFloat16 for the windows of an image that needs no padding.
func NewFloat16Conv(
	e *task.Engine, x backend.Operand, axes []ops.WindowAxis, groups int, weights *PackedHalves, out elementwise.Output,
) (*Product, *task.Step) {
	in, taps, depth := convTaps(x, axes, groups)
	return NewFloat16(e, in, taps, depth, weights, out)
}

func (f *float16Format) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	weights, out := f.weights, &f.product.Output
	index := chunk.Matrix % weights.matrices
	c.B, c.Bias = weights.From(index, chunk.Column), kernel.As[byte](weights.Bias[index*weights.padded+chunk.Column:])
	c.Totals, c.Residual, c.Clamp, c.Requantise = kernel.Matrix{}, kernel.Bytes{}, out.Clamp, nil
	if f.product.ChunksInScratch {
		c.Totals = kernel.Matrix{Data: w.Scratch, Pitch: halfChunk}
		return
	}

	c.C = w.ByteBlock(&out.Out, chunk)
	if out.Residual != nil {
		c.Residual = w.ByteBlock(out.Residual, chunk)
	}
}

// MultiplyHalves is Small.Multiply for dense rows of halves, with no bias. The rows of the totals are padded as a panel is.
func MultiplyHalves(w *task.Worker, totals kernel.Matrix, a []byte, b matrix.Panels, rows, columns int) {
	c := &locals.Of(w).call
	c.SetEvenRows(rows, 2*b.Depth)
	c.A, c.Taps, c.Depth, c.Skip = a, oneTap, b.Depth, 0
	c.B, c.Bias, c.Totals, c.Columns, c.Requantise = b, Zeros(), totals, columns, nil
	w.Matrix[matrix.Float16].Multiply(c)
}

var oneTap = []int{0}
