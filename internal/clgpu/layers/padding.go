package layers

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A phone's GPU loads four elements at once only from an aligned address. So a product in registers first copies a left
// operand that is not in quads, which costs one pass over it and saves three loads in four for every block of columns.

// padsLeft reports whether a product reads its left operand from such a copy.
func (p *product) padsLeft(j ProductOperands, m gemm.Config) bool {
	inQuads := !p.shapes.channelsVary && strided.InQuads(j.Left.View)
	return p.Family.Specialised() && !inQuads && m.M0 > 1 && !m.Left.IsPacked() && p.fitsPadded(j, m)
}

// fitsPadded reports whether one allocation holds the copy, even with the padding of each line.
func (p *product) fitsPadded(j ProductOperands, m gemm.Config) bool {
	last := len(j.Left.Shape) - 1
	rows := float64(j.Left.Shape[:last].Len())
	if x := j.Window.Axes[0]; x.In > 0 {
		rows *= float64(x.Before+x.In+x.After+(m.M0-1)*x.Stride) / float64(x.In)
	}
	rowBytes := intmath.RoundUp(j.Left.Shape[last], 4) * ir.ElementSize(clruntime.StorageType(j.Left))
	return rows*float64(rowBytes) <= float64(p.Limits().MaxAllocation)
}

func padSpec(x backend.Operand) kernels.Spec {
	return kernels.Spec{Kernel: "pad_rows"}.WithOperand('X', clruntime.StorageType(x))
}

// padRows returns a copy of x [..., rows, channels] whose channels are whole quads, with rows of zeros before and after.
func (p *product) padRows(b clruntime.Emitter, x backend.Operand, before, after int) backend.Operand {
	batch := x.Shape[:len(x.Shape)-2]
	x = withoutBroadcast(x)
	rows, channels := x.Shape[len(batch)], x.Shape[len(batch)+1]
	padded := ir.Shape{before + rows + after, intmath.RoundUp(channels, 4)}
	y := b.Temporary(clruntime.StorageType(x), slices.Concat(x.Shape[:len(batch)], padded))
	if y.Shape.Len() > 0 {
		strided.ForEachLaunch(strided.Coalesce([]backend.Operand{y, x}, 2), func(views []backend.Operand) {
			l := elementwise.NewLaunch(p.Engine, padSpec(x), ir.Shape{views[0].Shape[0], views[0].Shape[1], padded[0], padded[1] / 4})
			l.Ints(rows, channels, before)
			l.Strided(views[1])
			l.Strided(views[0])
			b.Emit("pad", l)
		})
	}
	return y.With(y.Broadcast(slices.Concat(batch, padded)))
}

// hasQuadPixels reports whether a convolution is like a first layer: each pixel is one quad once it is padded, so that a
// line of the window is contiguous.
func (p *product) hasQuadPixels(q gemm.Problem) bool {
	x := q.Window.Axes[0]
	plain := q.Batch == 1 && x.Dilation == 1 && !q.Window.Transposed
	return plain && q.Channels < 4 && !p.shapes.channelsVary
}

// padLines copies the input of such a convolution together with the padding of its lines. It returns that, and the window
// in which a line's taps have become the channels of one tap. So the main loop runs along the line, and meets no edge.
func (p *product) padLines(b clruntime.Emitter, x backend.Operand, q gemm.Problem, m gemm.Config) (backend.Operand, gemm.Window) {
	w := q.Window
	axis := w.Axes[0]
	pitch := x.Strides[1]
	x.View = ir.View{
		Shape:   ir.Shape{q.Pixels()[:3].Len(), axis.In, q.Channels},
		Strides: []int{axis.In * pitch, pitch, 1}, Offset: x.Offset,
	}

	// The last block of a line also reads the windows of its rows that do not exist.
	width := max((intmath.RoundUp(axis.Out, m.M0)-1)*axis.Stride+axis.Size, axis.Before+axis.In)
	y := p.padRows(b, x, axis.Before, width-axis.Before-axis.In)
	y.View = ir.View{Shape: ir.Shape{1, y.Shape[:2].Len(), 4 * axis.Size}, Strides: []int{0, 4, 1}}
	w.Axes[0] = ops.WindowAxis{In: width, Out: axis.Out, Size: 1, Stride: axis.Stride, Dilation: 1}
	return y, w
}
