package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir/ops"
)

// newQuadLaunch starts the launch of a kernel whose work-items each make four channels of y, which has four axes, from the pixels
// of x. The first two axes share the grid's third dimension.
func newQuadLaunch(e *clruntime.Engine, s kernels.Spec, y, x backend.Operand) *clruntime.Launch {
	e.ChooseStorage(y, clruntime.IsHalf(x))
	s.Epilogue = plainStore.Spec([]backend.Operand{y})
	return e.NewGridLaunch(withRoles(s, "X", x), intmath.CeilDiv(y.Shape[3], 4), y.Shape[2], y.Shape[:2].Len())
}

// addPixels adds the input of such a kernel, and whether it is in quads.
func addPixels(l *clruntime.Launch, x backend.Operand) {
	l.Operand(x)
	l.Ints(kernels.Flag(strided.InQuads(x.View)))
}

// addResults adds its EPILOGUE_PARAMETERS.
func addResults(l *clruntime.Launch, y backend.Operand) {
	results := []backend.Operand{y}
	plainStore.AddArguments(l, results, elementwise.AllInQuads(results))
}

func lowerGridSample(op ops.GridSample) clruntime.Preparer {
	taps := max(2*int(op.Interpolation), 1) // Linear reaches 1 pixel each way, Cubic 2
	s := kernels.Spec{Kernel: "grid_sample", Defines: fmt.Sprintf("TAPS=%d BORDER=%d", taps, op.Border)}
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, grid := in[0], in[1]
		if x.Buffer == nil {
			fill(e, b, out[0], 0)
			return nil
		}

		sides := slices.Clone(x.Shape.Spatial())
		slices.Reverse(sides)
		var heights [4]int
		lines := 1
		for i, height := range sides[1:] {
			heights[i] = height
			lines *= taps
		}

		images, channels := x.Shape[0], x.Shape[len(x.Shape)-1]
		y := reshaped(out[0], 1, images, out[0].Shape.Len()/images/channels, channels)
		l := newQuadLaunch(e, s, y, x)
		l.Ints(channels, sides[0], len(sides)-1)
		l.Vector(heights[:]...)
		l.Ints(lines, x.Shape[1:].Len(), int(op.Units))
		addFloats(l, grid)
		addPixels(l, x)
		addResults(l, y)
		b.Emit("grid_sample", l)
		return nil
	})
}

// newRegionLaunch starts the launch of a kernel that includes region.cl, and adds REGION_PARAMETERS.
func newRegionLaunch(e *clruntime.Engine, s kernels.Spec, scale float64, y, x, regions backend.Operand) *clruntime.Launch {
	l := newQuadLaunch(e, s, y, x)
	l.Ints(y.Shape[1], y.Shape[3])
	l.Vector(x.Shape[2], x.Shape[1])
	l.Ints(x.Shape[0])
	l.Float(scale)
	addFloats(l, regions)
	addPixels(l, x)
	return l
}

func lowerRoiAlign(op ops.RoiAlign) clruntime.Preparer {
	defines := fmt.Sprintf("LARGEST=%d MAX_SAMPLING_RATIO=%d.0f", kernels.Flag(op.Max), ops.MaxSamplingRatio)
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		l := newRegionLaunch(e, kernels.Spec{Kernel: "roi_align", Defines: defines}, op.SpatialScale, out[0], in[0], in[1])
		l.Ints(op.SamplingRatio, kernels.Flag(op.HalfPixel), wordsOf(in[2]))
		l.Operand(elementwise.AsWords(in[2]))
		l.IndexFault(ops.Assertion{})
		addResults(l, out[0])
		b.Emit("roi_align", l)
		return nil
	})
}

func lowerMaxRoiPool(op ops.MaxRoiPool) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		l := newRegionLaunch(e, kernels.Spec{Kernel: "roi_pool"}, float64(op.SpatialScale), out[0], in[0], in[1])
		l.Fault(fmt.Errorf("a region lies in none of the %d images", in[0].Shape[0]))
		addResults(l, out[0])
		b.Emit("roi_pool", l)
		return nil
	})
}
