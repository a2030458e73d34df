package layers

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// blockArgumentBytes is what the grid and BLOCK_LIST take, without a window.
const blockArgumentBytes = 16 + 5*4

// blockDefines returns the macros that block.cl reads, but for LAYERED and SPLIT.
func blockDefines(m gemm.Config, w gemm.Window) string {
	return fmt.Sprintf("M0=%d N0=%d %s", m.M0, m.N0, w.Defines())
}

// newBlockLaunch starts the launch of a kernel that includes block.cl, and adds BLOCK_LIST. The results are [batch,
// batch, rows, columns].
func (o outputStage) newBlockLaunch(e *clruntime.Engine, m gemm.Config, w gemm.Window, results ir.Shape) *clruntime.Launch {
	rows, columns := results[2], results[3]
	down, layers := intmath.CeilDiv(rows, m.M0), results[:2].Len()
	if w.Exists() {
		x := w.Axes[0]
		rows /= x.Out
		down, layers = intmath.CeilDiv(x.Out, m.M0), layers*rows
		if w.Transposed {
			down = intmath.CeilDiv(x.Out, m.M0*x.Stride) * x.Stride
		}
	}

	splitStride := 0
	if o.partial != nil {
		layers *= o.partial.Splits
		splitStride = o.partial.Stride
	}

	l := e.NewGridLaunch(o.spec, intmath.CeilDiv(columns, m.N0), down, layers)
	l.GroupSize = cmp.Or(m.Group, l.GroupSize)
	l.GroupWidth = cmp.Or(e.Family.GroupWidth, l.GroupSize)
	l.Ints(rows, columns, results[1], results[0], splitStride)
	if w.Exists() {
		addWindow(w, l)
	}
	return l
}

// withAllAxes adds leading axes of 1 to operands that have no batch.
func withAllAxes(operands []backend.Operand) []backend.Operand {
	return strided.MapViews(operands, func(v ir.View) ir.View { return strided.WithRank(v, strided.Rank) })
}

// zeros returns a pixel of zeros for an input [..., pixels, channels]. Kernels read it in place of the padding.
func zeros(b clruntime.Emitter, x backend.Operand) backend.Operand {
	return b.Constant(ir.Zeros(clruntime.StorageType(x), max(x.Shape[len(x.Shape)-1], 1)))
}

// zeroPointPixel is zeros for a quantised input.
func (p *product) zeroPointPixel(b clruntime.Emitter, x, zeroPoint backend.Operand) backend.Operand {
	channels := max(x.Shape[len(x.Shape)-1], 1)
	if zeroPoint.Const != nil {
		return b.Constant(tensor.OfBytes(x.Type, bytes.Repeat(zeroPoint.Const.Bytes(), channels), channels))
	}

	pixel := b.Temporary(x.Type, ir.Shape{channels})
	elementwise.Copy(p.Engine, b, pixel, zeroPoint.With(ir.View{Offset: zeroPoint.Offset}.Broadcast(pixel.Shape)))
	return pixel
}

func checkSpatialAxes(count int) error {
	if count > gemm.MaxSpatialAxes {
		return fmt.Errorf("it has %d spatial axes, and the kernels at most %d", count, gemm.MaxSpatialAxes)
	}
	return nil
}

// windowArgumentBytes is what a window's arguments take.
func windowArgumentBytes(spatialAxes int) int { return 6 * 4 * max(spatialAxes, 2) }

// addWindow adds two vectors for each axis, as block.cl describes.
func addWindow(w gemm.Window, l *clruntime.Launch) {
	axes := w.Axes[:2]
	if w.Volume {
		axes = w.Axes[:]
	}
	for _, s := range axes {
		l.Vector(s.In, s.Out, s.Stride, s.Before)
		l.Vector(s.Size, s.Dilation)
	}
}
