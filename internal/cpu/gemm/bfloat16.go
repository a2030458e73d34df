package gemm

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/kernel"
	"github.com/anylane/anylane/internal/cpu/kernel/matrix"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A product in bfloat16 reads and writes float32. Its weights are rounded at load, and the rows or windows of each block as they
// are copied to the scratch. The kernels take two neighbours along the depth as one element, a pair.

// PackedBFloat16 is a stack of packed matrices. Their depth is padded with zeros to the kernel's step.
type PackedBFloat16 struct {
	kernel                   *matrix.Kernel
	data                     []byte
	bias                     []float32 // a padded row for each matrix
	matrices, depth, columns int
	pairs, width             int // the padded depth and columns
}

// PrepackBFloat16 is Prepack for bfloat16. The bias of each matrix is the sum of its part of some vectors, which may be nil.
func PrepackBFloat16(e *task.Engine, weights *tensor.Tensor, from ir.View, biases ...[]float32) *PackedBFloat16 {
	p := &PackedBFloat16{kernel: e.Matrix[matrix.BFloat16], depth: from.Shape.Dim(-2), columns: from.Shape.Dim(-1)}
	step := p.kernel.KR
	if e.HasAMX() {
		p.kernel, step = e.Matrix[matrix.BFloat16AMX], matrix.AMXDepthStep/4
	}
	p.matrices = from.Shape[:len(from.Shape)-2].Len()
	p.pairs, p.width = task.RoundUp(task.CeilDiv(p.depth, 2), step), p.kernel.Padded(p.columns)

	p.bias = PadRows(p.matrices, p.columns, p.width, biases...)
	p.data = e.Prepack(weights, from, tensor.BFloat16, func() *backend.Buffer {
		return task.ConstantBuffer(p.pack(e.NewWorker(), ir.Elements[float32](weights), from))
	}).Memory.(task.Memory)
	return p
}

// pack turns the columns of each block into rows, rounds those, and turns their depth steps back.
func (p *PackedBFloat16) pack(w *task.Worker, src []float32, from ir.View) []byte {
	k, packed := p.kernel, task.Aligned[byte](4*p.matrices*p.pairs*p.width)
	stepDepth, stepBytes := 2*k.KR, 4*k.KR
	g := task.Grid{Matrices: p.matrices, Rows: task.SplitBy(p.depth, stepDepth, KC), Columns: task.SplitBy(p.columns, k.NR, k.NR)}
	if from.Strides[len(from.Shape)-1] > from.Strides[len(from.Shape)-2] { // in the order of the source
		g.OrderByColumns()
	}

	r := &locals.Of(w).rounding
	r.In = kernel.Matrix{Data: task.Aligned[float32](k.NR * KC), Pitch: KC}
	r.Out = kernel.Bytes{Data: task.Aligned[byte](k.NR * 2 * KC), Pitch: 2 * KC}
	read := 0
	for i := range g.CountBlocks() {
		b := g.Block(i)
		w.CopyFloats(r.In.Data, task.RowMajor(KC), src, task.PlaneOf(&from, b).Transposed(), b.Columns, b.Rows)
		r.Rows, r.Columns = b.Columns, b.Rows
		k.RoundToBFloat16(r)

		width := k.Padded(b.Columns)
		panel := packed[4*(b.Matrix*p.width+b.Column)*p.pairs+2*b.Row*width:]
		steps := task.RowMajor(r.Out.Pitch / stepBytes).Transposed()
		w.CopyTile(panel, task.RowMajor(width), r.Out.Data, steps, stepBytes, task.CeilDiv(b.Rows, stepDepth), b.Columns)

		read += b.Rows * b.Columns
		if 4*read >= pages.ResidentWindow {
			pages.MarkRead(kernel.As[byte](src[:read]))
			read = 0
		}
	}
	return packed
}

// bfloat16Format has the rounded rows in the scratch. On AMX the sums of a call follow them.
type bfloat16Format struct {
	Direct
	weights  *PackedBFloat16
	product  *Product
	taps     []int // in elements of the input
	tapDepth int
	pitch    int // of the rounded rows, in bytes
	sumsAt   int
}

// NewBFloat16 returns a product in bfloat16 as a step. Each tap is so deep, and is counted in elements. The stack of the weights
// has the shape of that of the input, or is one matrix.
func NewBFloat16(e *task.Engine, in Input, taps []int, depth int, weights *PackedBFloat16, out elementwise.Output) *task.Step {
	k, columnSize := weights.kernel, 4*weights.pairs
	p := &Product{Kernel: k, Input: in, Output: out}
	f := &bfloat16Format{Direct: Direct{k}, weights: weights, product: p, taps: taps, tapDepth: depth}
	f.pitch = CopyPitch(max(columnSize, 2*(weights.depth-depth)+matrix.RoundedSize(depth)))
	if k.Format == matrix.BFloat16AMX {
		p.Blocking, p.Format = AMXBlocking(columnSize, weights.width), bfloat16OnAMX{f}
	} else {
		rows := min(max(2*L2Floats/max(weights.pairs, min(weights.columns, KC)), k.MR), MostRows)
		p.Blocking, p.Format = Blocking{MC: rows, Depth: SplitDepth(k.A, oneTap, weights.pairs, Unroll), Cost: weights.pairs}, f
	}

	step := p.Step(e)
	f.sumsAt = matrix.AMXPadded(p.BlockRows()) * f.pitch / 4
	step.Scratch = f.sumsAt + matrix.AMXRows*p.NC
	return step
}

// NewBFloat16Conv is NewBFloat16 for the windows of an image that needs no padding.
func NewBFloat16Conv(
	e *task.Engine, x backend.Operand, axes []ops.WindowAxis, weights *PackedBFloat16, out elementwise.Output,
) *task.Step {
	in, taps, depth := convTaps(x, axes, weights.matrices)
	return NewBFloat16(e, in, taps, depth, weights, out)
}

func (f *bfloat16Format) BeginBlock(w *task.Worker, c *matrix.Call, b task.Block) {
	rounded, r := kernel.Bytes{Data: kernel.As[byte](w.Scratch), Pitch: f.pitch}, &locals.Of(w).rounding
	for row := 0; row < b.Rows && f.weights.depth < 2*f.weights.pairs; row++ { // since a weight of 0 would not hide a NaN
		clear(rounded.From(row).Data[2*f.weights.depth : 4*f.weights.pairs])
	}

	for run := range EvenRuns(c.Starts) {
		r.Rows, r.Columns = run.Count, f.tapDepth
		for i, tap := range f.taps {
			r.In = kernel.Matrix{Data: kernel.As[float32](c.A[c.Starts[run.First]+4*tap:]), Pitch: run.Pitch / 4}
			r.Out = kernel.Bytes{Data: rounded.From(run.First).Data[2*i*f.tapDepth:], Pitch: f.pitch}
			f.Kernel.RoundToBFloat16(r)
		}
	}
	c.A = rounded.Data
	c.SetEvenRows(b.Rows, f.pitch)
}

func (f *bfloat16Format) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	p := f.weights
	column := chunk.Matrix%p.matrices*p.width + chunk.Column
	c.B, c.Bias = matrix.Panels{Data: p.data[4*column*p.pairs:], Depth: p.pairs}, kernel.As[byte](p.bias[column:])
	out, epilogue := f.product.Output.Block(w, chunk)
	setOutput(c, out, epilogue)
}

type bfloat16OnAMX struct{ *bfloat16Format }

func (f bfloat16OnAMX) Multiply(w *task.Worker, c *matrix.Call, chunk task.Block) {
	sums, r := kernel.Matrix{Data: w.Scratch[f.sumsAt:], Pitch: f.product.NC}, &w.Rows
	bounds := locals.Of(w).bounds[:]
	bounds[0], bounds[1] = c.Clamp.Low, c.Clamp.High

	amx := AMXChunk{
		Kernel: f.Kernel, A: kernel.Bytes{Data: c.A, Pitch: f.pitch}, B: c.B, Bias: c.Bias, Sums: sums.Bytes(),
		Rows: chunk.Rows, Columns: chunk.Columns,
	}
	amx.Multiply(w, func(first, count int) {
		out, function := c.C.Floats().From(first, 0), vector.Copy
		r.Out, r.In[0], r.Rows, r.Columns = out, sums, count, chunk.Columns
		if c.Residual.Data != nil {
			r.In[1], function = c.Residual.Floats().From(first, 0), vector.Add
		}
		if !c.Clamp.Enabled {
			w.Vector.Map(function, r)
			return
		}

		if function == vector.Add {
			r.Out = sums
			w.Vector.Map(function, r)
		}
		r.Out, r.In[1], r.In[2] = out, kernel.Matrix{Data: bounds}, kernel.Matrix{Data: bounds[1:]}
		w.Vector.MapScalars(vector.Clamp, r)
	})
}
