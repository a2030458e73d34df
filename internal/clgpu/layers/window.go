package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/gemm"
	"github.com/anylane/anylane/internal/ir/ops"
)

func checkSpatialAxes(count int) error {
	if count > gemm.MaxSpatialAxes {
		return fmt.Errorf("it has %d spatial axes, and the kernels at most %d", count, gemm.MaxSpatialAxes)
	}
	return nil
}

// windowArgumentBytes is what WINDOW_PARAMETERS take.
func windowArgumentBytes(spatialAxes int) int { return 6 * 4 * max(spatialAxes, 2) }

// addPerAxis adds a vector argument with a value for each spatial axis.
func addPerAxis(w gemm.Window, l *clruntime.Launch, value func(ops.WindowAxis) int) {
	if w.Volume {
		l.Vector(value(w.Axes[0]), value(w.Axes[1]), value(w.Axes[2]), 1)
	} else {
		l.Vector(value(w.Axes[0]), value(w.Axes[1]))
	}
}

// addWindow adds WINDOW_PARAMETERS.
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
