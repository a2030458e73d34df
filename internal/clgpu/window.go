package clgpu

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir/ops"
)

// mostSpatialAxes is how many window.cl can slide over.
const mostSpatialAxes = 3

// A window is the course of a convolution or a pool along each axis, the innermost first. The zero window stands for
// none.
type window struct {
	Axes       [mostSpatialAxes]ops.WindowAxis
	Volume     bool // the third axis is in use
	Transposed bool
}

func checkSpatialAxes(count int) error {
	if count > mostSpatialAxes {
		return fmt.Errorf("it has %d spatial axes, and the kernels at most %d", count, mostSpatialAxes)
	}
	return nil
}

func windowOf(slides []ops.WindowAxis) window {
	w := window{Volume: len(slides) == mostSpatialAxes}
	for i := range w.Axes {
		w.Axes[i] = ops.WindowAxis{In: 1, Out: 1, Size: 1, Stride: 1, Dilation: 1}
		if i < len(slides) {
			w.Axes[i] = slides[len(slides)-1-i]
		}
	}
	return w
}

func (w window) exists() bool { return w.Axes[0].Size > 0 }

func (w window) taps() int { return max(1, w.Axes[0].Size*w.Axes[1].Size*w.Axes[2].Size) }

func (w window) defines() string {
	return fmt.Sprintf("WINDOW=%d VOLUME=%d TRANSPOSED=%d", flag(w.exists()), flag(w.Volume), flag(w.Transposed))
}

// windowArgumentBytes is what WINDOW_PARAMETERS take.
func windowArgumentBytes(spatialAxes int) int { return 6 * 4 * max(spatialAxes, 2) }

// axes adds an argument of that type.
func (w window) axes(l *launch, value func(ops.WindowAxis) int) {
	if w.Volume {
		l.vector(value(w.Axes[0]), value(w.Axes[1]), value(w.Axes[2]), 1)
	} else {
		l.vector(value(w.Axes[0]), value(w.Axes[1]))
	}
}

// pass adds WINDOW_PARAMETERS.
func (w window) pass(l *launch) {
	for _, s := range w.Axes[:2+flag(w.Volume)] {
		l.vector(s.In, s.Out, s.Stride, s.Before)
		l.vector(s.Size, s.Dilation)
	}
}
