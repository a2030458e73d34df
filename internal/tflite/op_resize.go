package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func resizes() family {
	return family{"Resampling", lowerings{"RESIZE_BILINEAR": resizeBilinear, "RESIZE_NEAREST_NEIGHBOR": resizeNearest}}
}

// resizing reads two flags of the options: that the corners align, and that pixels' centres lie at halves.
func (n *node) resizing(interpolation ops.Interpolation, field int, halves ops.CoordinateTransform) ops.Resize {
	op := ops.Resize{Axes: []int{1, 2}, Interpolation: interpolation, Transform: ops.Asymmetric,
		NearestMode: ops.RoundFloor}
	corners, centres := n.options.flag(field), n.options.flag(field+1)
	switch {
	case corners && centres:
		n.refusef("aligned corners together with half-pixel centres are not supported")
	case corners:
		op.Transform, op.NearestMode = ops.AlignCorners, ops.RoundPreferCeil
	case centres:
		op.Transform = halves
	}
	return op
}

// resizeBilinear follows LiteRT's fixed-point kernel only for int16. By default LiteRT leaves int8 to XNNPACK, whose
// coordinates are floating-point.
func resizeBilinear(n *node) {
	op := n.resizing(ops.Linear, 2, ops.HalfPixel)
	if n.inputTensor(0).typ() == tensor.Int16 {
		op.Stepping = ops.Q10Steps
	}
	interpolate := func(x *ir.Value) *ir.Value { return n.Add(op, x, nil, nil, n.intList(1)) }
	n.out(n.roundedMean(n.inOutputScale(0), interpolate))
}

func resizeNearest(n *node) {
	op := n.resizing(ops.Nearest, 0, ops.HalfPixelForNearest)
	op.Stepping = ops.Float32Steps
	if ir.Is8Bit(n.inputTensor(0).typ()) && op.Transform == ops.Asymmetric {
		op.Stepping = ops.Q16Steps
	}
	n.out(n.Add(op, n.inOutputScale(0), nil, nil, n.intList(1)))
}
