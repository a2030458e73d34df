package tflite

import "github.com/anylane/anylane/internal/ir"

func resizes() family {
	return family{"Resampling", lowerings{"RESIZE_BILINEAR": resizeBilinear, "RESIZE_NEAREST_NEIGHBOR": resizeNearest}}
}

// resize reads two flags of the options: that the corners align, and that pixels' centres lie at halves.
func (n *node) resize(op ir.Resize, field int, halves ir.Alignment) {
	op.Axes, op.Alignment, op.Rounding = []int{1, 2}, ir.Asymmetric, ir.Down
	switch corners, centres := n.options.flag(field), n.options.flag(field+1); {
	case corners && centres:
		n.refusef("aligned corners together with half-pixel centres are not supported")
	case corners:
		op.Alignment, op.Rounding = ir.AlignCorners, ir.HalfUp
	case centres:
		op.Alignment = halves
	}
	n.out(n.Add(op, n.in(0), nil, nil, n.list(1)))
}

func resizeBilinear(n *node) { n.resize(ir.Resize{Interpolation: ir.Linear}, 2, ir.HalfPixel) }

func resizeNearest(n *node) {
	n.resize(ir.Resize{Interpolation: ir.Nearest}, 0, ir.HalfPixelForNearest)
}
