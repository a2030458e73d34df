package gemm

import (
	"fmt"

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

// Uniform is a stack of matrices that are packed for a kernel of one of the uniform formats of package matrix.
type Uniform struct {
	kernel         *matrix.Kernel
	buffer         *backend.Buffer
	depth, columns int
	size           int     // the elements in one matrix
	stack          ir.View // where each starts
	// Bias is optional and dense, with a row for each matrix.
	Bias backend.Operand
}

func layOutUniform(k *matrix.Kernel, shape ir.Shape) Uniform {
	u := Uniform{kernel: k, depth: shape.Dim(-2), columns: shape.Dim(-1), stack: ir.Dense(shape[:len(shape)-2])}
	u.size = u.depth * k.Padded(u.columns)
	for i := range u.stack.Strides {
		u.stack.Strides[i] *= u.size
	}
	return u
}

// PrepackUniform packs a view of constant weights now.
func PrepackUniform(e *task.Engine, k *matrix.Kernel, weights *tensor.Tensor, from ir.View) Uniform {
	u := layOutUniform(k, from.Shape)
	u.buffer = task.Share(e, task.KeyOf([2]any{k, fmt.Sprint(from)}, weights), func() *backend.Buffer {
		u.buffer = task.ConstantBuffer(task.Aligned[byte](u.stack.Shape.Len() * u.size * k.B.Size()))
		e.RunNow(u.packStep(e, task.ConstantBuffer(weights.Bytes()), from))
		pages.MarkRead(weights.Bytes())
		return u.buffer
	})
	return u
}

// EmitUniformPack adds the step that packs weights which are only known in a run.
func EmitUniformPack(e *task.Engine, b backend.Builder, k *matrix.Kernel, weights backend.Operand) Uniform {
	u := layOutUniform(k, weights.Shape)
	if u.size > 0 {
		u.buffer = b.Temporary(weights.Type, ir.Shape{u.stack.Shape.Len(), u.size}).Buffer
		b.Emit("pack", u.packStep(e, weights.Buffer, weights.View))
	}
	return u
}

// A uniformPackTask has a panel for each block.
type uniformPackTask struct {
	task.Grid
	Uniform
	src  *backend.Buffer
	from ir.View
}

func (u Uniform) packStep(e *task.Engine, src *backend.Buffer, from ir.View) *task.Step {
	rows, panels := task.Whole(u.depth, max(u.depth, 1)), task.SplitBy(u.columns, u.kernel.NR, u.kernel.NR)
	g := e.NewGrid(u.stack.Shape.Len(), rows, panels, 16*float64(from.Shape.Len()))
	isScalar := u.kernel.B.Size() == 8 && from.Strides[len(from.Strides)-1] != 1
	return &task.Step{Task: &uniformPackTask{g, u, src, from}, Tiles: g.Tiles, Scalar: isScalar}
}

func (t *uniformPackTask) Tile(w *task.Worker, tile int) {
	dst, src := w.Bytes(t.buffer), w.Bytes(t.src)
	for i, end := t.BlocksOf(tile); i < end; i++ {
		b := t.Block(i)
		to := task.Plane{Offset: b.Matrix*t.size + b.Column*t.depth, Row: t.kernel.Padded(b.Columns), Column: 1}
		from := task.PlaneOf(&t.from, b)
		switch {
		case t.kernel.B.Size() == 4:
			w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, t.depth, b.Columns)
		case from.Column == 1: // an element moves as two words
			to.Offset, to.Row, from.Offset, from.Row = 2*to.Offset, 2*to.Row, 2*from.Offset, 2*from.Row
			w.CopyFloats(kernel.As[float32](dst), to, kernel.As[float32](src), from, t.depth, 2*b.Columns)
		default:
			task.CopyPlane(kernel.As[uint64](dst), to, kernel.As[uint64](src), from, t.depth, b.Columns)
		}
	}
}

type uniformFormat struct {
	Direct
	weights Uniform
	out     *backend.Operand
}

// NewUniform returns a product as a step. Its output has no epilogue.
func NewUniform(e *task.Engine, in Input, weights Uniform, out elementwise.Output) *task.Step {
	return newUniform(e, in, []int{0}, weights.depth, weights, out)
}

// NewUniformConv is NewUniform for the windows of an image that needs no padding.
func NewUniformConv(
	e *task.Engine, x backend.Operand, axes []ops.WindowAxis, weights Uniform, out elementwise.Output,
) *task.Step {
	in, taps, depth := convTaps(x, axes, weights.stack.Shape.Len())
	return newUniform(e, in, taps, depth, weights, out)
}

func newUniform(e *task.Engine, in Input, taps []int, depth int, weights Uniform, out elementwise.Output) *task.Step {
	if len(in.Stack.Shape) > 0 {
		weights.stack = weights.stack.Broadcast(in.Stack.Shape)
	}
	k := weights.kernel
	p := &Product{Kernel: k, Input: in, Output: out}
	p.Blocking = float32Blocking(SplitDepth(k.A, taps, depth, Unroll), &Packed{Depth: weights.depth, Columns: weights.columns})
	p.MC, p.Cost = max(p.MC*4/k.A.Size(), k.MR), p.Cost*2*e.Vector.Lanes/min(k.ColumnStep, e.Vector.Lanes)
	p.Format = &uniformFormat{Direct{k}, weights, &p.Output.Out}

	step := p.Step(e)
	step.Scalar = !k.IsVectorised()
	return step
}

func (f *uniformFormat) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	u, size := &f.weights, f.Kernel.B.Size()
	start := u.stack.OffsetOf(chunk.Matrix, len(u.stack.Shape))
	c.B, c.Bias = f.Kernel.From(matrix.Panels{Data: w.Bytes(u.buffer)[size*start:], Depth: u.depth}, chunk.Column), Zeros()
	c.C, c.Residual, c.Clamp, c.Requantise = w.ByteBlock(f.out, chunk), kernel.Bytes{}, kernel.Clamp{}, nil
	if u.Bias.Buffer != nil { // as a residual whose rows are all the same
		c.Residual.Data = w.Dense(u.Bias)[size*(chunk.Matrix*u.columns+chunk.Column):]
	}
}
