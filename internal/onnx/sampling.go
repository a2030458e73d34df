package onnx

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func samplers() family {
	return family{"Grids and regions", map[string]operator{
		"GridSample": op(gridSample, 2, "align_corners mode padding_mode").needsRanks(1),
		"AffineGrid": op(affineGrid, 2, "align_corners"),
		"RoiAlign": op(roiAlign, 3, "coordinate_transformation_mode mode "+
			"output_height output_width sampling_ratio spatial_scale"),
		"NonMaxSuppression": op(suppress, 5, "center_point_box"),
	}}
}

func gridSample(n *node) {
	op := ops.GridSample{Interpolation: n.interpolation("linear"), Border: choice(n, "padding_mode", "zeros",
		map[string]ops.Border{"zeros": ops.BorderConstant, "border": ops.BorderReplicate,
			"reflection": ops.BorderReflect})}
	if n.flag("align_corners") {
		op.Units = ops.GridAlignCorners
	}
	x := n.in(0)
	samples := n.Add(op, n.moveAxis(n.floating(x), 1, -1), n.ranked(n.in(1), x.Rank()))
	n.out(n.Cast(n.moveAxis(samples, -1, 1), x.Type))
}

// floating converts x unless it is of a floating-point type.
func (b *builder) floating(x *ir.Value) *ir.Value {
	if ir.IsFloat(x.Type) {
		return x
	}
	return b.wide(x)
}

// trailing gives a vector dimensions of 1 after it.
func (b *builder) trailing(vector *ir.Value, ones int) *ir.Value {
	return b.regroup(vector, append([]int{-1}, slices.Repeat([]int{1}, ones)...)...)
}

func affineGrid(n *node) {
	n.outputs = n.byCount(n.sub(n.dim(n.list(n.in(1)), 0), index(2)), func(axes int) []value {
		return values(n.affineGrid(axes))
	})
}

// affineGrid works in float64, because a sum of products may nearly cancel.
func (n *node) affineGrid(axes int) *ir.Value {
	theta, spatial := n.in(0), n.pick(n.list(n.in(1)), ir.Iota(2 + axes)[2:]...)
	n.requireShape("theta", theta, n.pick(n.list(n.in(1)), 0), ints(axes, axes+1))
	columns := []*ir.Value{n.expand(double(1), spatial, ints(1))}
	for axis := range axes {
		length := n.pick(spatial, axis)
		steps, span := n.times(n.wide(n.count(length)), 2), n.wide(length)
		if n.flag("align_corners") {
			span = n.Map(ir.Max, n.sub(span, double(1)), double(1))
		} else {
			steps = n.add(steps, double(1))
		}
		places := n.trailing(n.sub(n.div(steps, span), double(1)), axes-axis)
		columns = slices.Insert(columns, 0, n.expand(places, spatial, ints(1)))
	}
	points := n.regroup(n.concat(-1, columns...), -1, axes+1)
	points = n.matMul(points, n.transpose(n.Cast(theta, tensor.Float64), 0, 2, 1))
	return n.Cast(n.reshape(points, n.dim(theta, 0), spatial, ints(axes)), theta.Type)
}

func suppress(n *node) {
	n.primitive(ops.NonMaxSuppression{CentrePointBox: n.flag("center_point_box")})
}

func roiAlign(n *node) {
	convention := "half_pixel"
	if n.opset < 16 {
		convention = "output_half_pixel"
	}
	op := ops.RoiAlign{
		Height: n.integer("output_height", 1), Width: n.integer("output_width", 1),
		SamplingRatio: max(0, n.integer("sampling_ratio", 0)), SpatialScale: n.float("spatial_scale", 1),
		Max: choice(n, "mode", "avg", map[string]bool{"avg": false, "max": true}),
		HalfPixel: choice(n, "coordinate_transformation_mode", convention,
			map[string]bool{"half_pixel": true, "output_half_pixel": false}),
	}
	n.out(n.Add(ops.ChannelsFirst(4), n.Add(op, n.Add(ops.ChannelsLast(4), n.in(0)), n.in(1), n.in(2))))
}
