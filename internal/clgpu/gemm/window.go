package gemm

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir/ops"
)

// MaxSpatialAxes is how many the kernels can slide over.
const MaxSpatialAxes = 3

// A Window is the course of a convolution or a pool along each axis, the innermost first. The zero window stands for
// none.
type Window struct {
	Axes       [MaxSpatialAxes]ops.WindowAxis
	Volume     bool // the third axis is in use
	Transposed bool
}

// WindowOf returns the window over some axes, which are given with the outermost first.
func WindowOf(windowAxes []ops.WindowAxis) Window {
	w := Window{Volume: len(windowAxes) == MaxSpatialAxes}
	for i := range w.Axes {
		w.Axes[i] = ops.WindowAxis{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
		if i < len(windowAxes) {
			w.Axes[i] = windowAxes[len(windowAxes)-1-i]
		}
	}
	return w
}

// Exists reports whether the window is not the zero one.
func (w Window) Exists() bool { return w.Axes[0].Size > 0 }

// Taps returns the number of input pixels under the window, or 1 if there is no window.
func (w Window) Taps() int { return max(1, w.Axes[0].Size*w.Axes[1].Size*w.Axes[2].Size) }

// SharesInputs reports whether the window is of a class for which the depthwise kernel is specialised, so that
// neighbouring outputs share the inputs that they load.
func (w Window) SharesInputs() bool {
	x := w.Axes[0]
	return !w.Transposed && x.Dilation == 1 && x.Stride <= 2 && x.Size <= 7
}

// maxDepthwiseQuads is how many quads of sums and of weights fit a phone's work-item.
const maxDepthwiseQuads = 9

func (w Window) fitsRegisters(outputs int) bool {
	return !w.SharesInputs() || outputs+w.Axes[0].Size <= maxDepthwiseQuads
}

// Defines returns the macros that block.cl and window.cl read.
func (w Window) Defines() string {
	return fmt.Sprintf("WINDOW=%d VOLUME=%d TRANSPOSED=%d", kernels.Flag(w.Exists()), kernels.Flag(w.Volume),
		kernels.Flag(w.Transposed))
}
