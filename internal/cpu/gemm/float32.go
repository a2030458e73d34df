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
)

// float32Format multiplies by packed weights, and accumulates in the output.
type float32Format struct {
	Direct
	weights Packed
	output  *elementwise.Output
}

// NewFloat32 returns a float32 product. The stack of the weights has the shape of that of the input.
func NewFloat32(e *task.Engine, in Input, depth []DepthBlock, weights Packed, out elementwise.Output) *Product {
	k := e.Matrix[matrix.Float32]
	p := &Product{Kernel: k, Input: in, Output: out, Blocking: float32Blocking(depth, &weights)}
	format := &float32Format{Direct{k}, weights, &p.Output}
	p.Format, p.weights = format, &format.weights
	return p
}

// NewFloat32Conv returns the product whose rows are the windows of an image that needs no padding.
func NewFloat32Conv(
	e *task.Engine, x backend.Operand, axes []ops.WindowAxis, weights Packed, out elementwise.Output,
) *Product {
	groups := weights.Stack.Shape.Len()
	in, taps, depth := convTaps(x, axes, groups)
	return NewFloat32(e, in, SplitDepth(matrix.F32, taps, depth, Unroll), weights, out)
}

// convTaps is ConvInput with the window as a list of taps, and the depth of each.
func convTaps(x backend.Operand, axes []ops.WindowAxis, groups int) (in Input, taps []int, depth int) {
	in, window := ConvInput(x, axes, groups)

	// Taps that lie side by side in memory, as a row of an undilated window does, become one deeper tap.
	window.Shape, window.Strides = append(window.Shape, x.Shape.Dim(-1)/groups), append(window.Strides, 1)
	window = ir.Coalesce(window)[0]
	if window.Strides[len(window.Shape)-1] != 1 {
		window = window.Unsqueeze(len(window.Shape))
	}
	outer := len(window.Shape) - 1
	taps = make([]int, window.Shape[:outer].Len())
	for i := range taps {
		taps[i] = window.OffsetOf(i, outer)
	}
	return in, taps, window.Shape[outer]
}

func (f *float32Format) BeginChunk(w *task.Worker, c *matrix.Call, chunk task.Block) {
	p := &f.weights
	c.B, c.Bias = p.from(w, chunk), Zeros()
	if p.Bias != nil {
		c.Bias = w.Bytes(p.Bias)[4*(chunk.Matrix*p.BiasPitch+chunk.Column):]
	}
	out, epilogue := f.output.Block(w, chunk)
	setOutput(c, out, epilogue)
}

func setOutput(c *matrix.Call, out kernel.Matrix, epilogue vector.Epilogue) {
	c.C, c.Residual, c.Clamp, c.Requantise = out.Bytes(), epilogue.Residual.Bytes(), epilogue.Clamp, nil
}

// A Small is one block of a float32 product, for tasks that do their own blocking: Winograd's convolution, attention and
// recurrent layers.
type Small struct {
	A             kernel.Matrix
	B             matrix.Panels
	C             kernel.Matrix
	Rows, Columns int // no more than MostRows rows
	Depth         []DepthBlock

	Bias []float32 // or nil
	vector.Epilogue
	Next []float32 // the weights that will be used next, to prefetch; nil for those after B
}

// Multiply computes the block.
func (s *Small) Multiply(w *task.Worker) {
	k, c := w.Matrix[matrix.Float32], &locals.Of(w).call
	c.A, c.Next = kernel.As[byte](s.A.Data), kernel.As[byte](s.Next)
	c.SetEvenRows(s.Rows, 4*s.A.Pitch)
	for column := 0; column < s.Columns; column += MostColumns {
		c.B, c.Bias, c.Columns = k.From(s.B, column), Zeros(), min(MostColumns, s.Columns-column)
		if s.Bias != nil {
			c.Bias = kernel.As[byte](s.Bias[column:])
		}
		setOutput(c, s.C.From(0, column), vector.Epilogue{Residual: s.Residual.From(0, column), Clamp: s.Clamp})
		accumulate(w, c, k, Direct{k}, s.Depth, task.Block{})
	}
	c.Next = nil
}
