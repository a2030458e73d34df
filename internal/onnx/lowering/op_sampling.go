package lowering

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
		"MaxRoiPool":        op(maxRoiPool, 2, "pooled_shape spatial_scale"),
		"NonMaxSuppression": op(nonMaxSuppression, 5, "center_point_box"),
	}}
}

func gridSample(n *node) {
	op := ops.GridSample{Interpolation: n.interpolation("linear")}
	op.Border = choice(n, "padding_mode", "zeros", map[string]ops.Border{
		"zeros": ops.BorderConstant, "border": ops.BorderReplicate, "reflection": ops.BorderReflect,
	})
	if n.flag("align_corners") {
		op.Units = ops.GridAlignCorners
	}
	x := n.in(0)
	samples := n.Add(op, n.moveAxis(n.toFloat(x), 1, -1), n.withRank(n.in(1), x.Rank()))
	n.out(n.Cast(n.moveAxis(samples, -1, 1), x.Type))
}

// toFloat converts x unless it is of a floating-point type.
func (b *builder) toFloat(x *ir.Value) *ir.Value {
	if ir.IsFloat(x.Type) {
		return x
	}
	return b.atLeastFloat32(x)
}

// appendUnitAxes gives a vector dimensions of 1 after it.
func (b *builder) appendUnitAxes(vector *ir.Value, ones int) *ir.Value {
	return b.reshapeTo(vector, append([]int{-1}, slices.Repeat([]int{1}, ones)...)...)
}

func affineGrid(n *node) {
	n.outputs = n.switchOnCount(n.sub(n.dim(n.joinInts(n.in(1)), 0), intScalar(2)), func(axes int) []value {
		return values(n.affineGrid(axes))
	})
}

// affineGrid works in float64, because a sum of products may nearly cancel. It adds one term for each axis, from the last. A
// row of the grid stays one axis, so that every sum runs along memory.
func (n *node) affineGrid(axes int) *ir.Value {
	theta := n.in(0)
	spatial := n.gatherInts(n.joinInts(n.in(1)), ir.Iota(2 + axes)[2:]...)
	n.requireShape("theta", theta, n.gatherInts(n.joinInts(n.in(1)), 0), ints(axes, axes+1))
	batch, width := n.dim(theta, 0), n.gatherInts(spatial, axes-1)
	column := func(i int) *ir.Value {
		return n.unsqueeze(n.sliceAt(n.Cast(n.withRank(theta, 3), tensor.Float64), 2, i), 1)
	}
	asRow := func(v *ir.Value) *ir.Value {
		ones := ints(slices.Repeat([]int{1}, max(axes-1, 0))...)
		return n.reshape(n.expand(v, width, ints(1)), batch, ones, n.mul(width, ints(axes)))
	}

	grid := asRow(n.add(n.mul(n.appendUnitAxes(n.gridCoordinates(width), 1), column(0)), column(axes)))
	for axis := axes - 2; axis >= 0; axis-- {
		coordinates := n.appendUnitAxes(n.gridCoordinates(n.gatherInts(spatial, axis)), axes-1-axis)
		grid = n.Map(ir.MulAdd, coordinates, asRow(column(axes-1-axis)), grid)
	}
	return n.reshape(n.Cast(grid, theta.Type), batch, spatial, ints(axes))
}

// gridCoordinates returns those of the pixels along an axis, in float64 between −1 and 1.
func (n *node) gridCoordinates(length *ir.Value) *ir.Value {
	steps := n.mulScalar(n.atLeastFloat32(n.arange(length)), 2)
	span := n.atLeastFloat32(length)
	if n.flag("align_corners") {
		span = n.Map(ir.Max, n.sub(span, float64Scalar(1)), float64Scalar(1))
	} else {
		steps = n.add(steps, float64Scalar(1))
	}
	return n.sub(n.div(steps, span), float64Scalar(1))
}

func nonMaxSuppression(n *node) {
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

func maxRoiPool(n *node) {
	bins := n.integers("pooled_shape")
	if len(bins) != 2 {
		n.failf("pooled_shape is %v, expected a height and a width", bins)
		return
	}
	op := ops.MaxRoiPool{Height: bins[0], Width: bins[1], SpatialScale: float32(n.float("spatial_scale", 1))}
	n.out(n.Add(ops.ChannelsFirst(4), n.Add(op, n.Add(ops.ChannelsLast(4), n.in(0)), n.in(1))))
}

func resizes() family {
	return family{"Resampling", map[string]operator{
		"Resize": op(resize, 4, "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "+
			"extrapolation_value keep_aspect_ratio_policy mode nearest_mode"),
		"Upsample": op(upsample, 2, "mode scales"),
	}}
}

func (n *node) interpolation(otherwise string) ops.Interpolation {
	return choice(n, "mode", otherwise, map[string]ops.Interpolation{
		"nearest": ops.Nearest, "linear": ops.Linear, "bilinear": ops.Linear, "cubic": ops.Cubic, "bicubic": ops.Cubic,
	})
}

func resize(n *node) {
	if n.opset < 11 {
		upsample(n)
		return
	}

	op := ops.Resize{
		Axes: n.integers("axes"), Interpolation: n.interpolation("nearest"), CubicA: n.float("cubic_coeff_a", -0.75),
		Antialias: n.flag("antialias"), ExcludeOutside: n.flag("exclude_outside"),
		ExtrapolationValue: n.float("extrapolation_value", 0),
		Transform: choice(n, "coordinate_transformation_mode", "half_pixel", map[string]ops.CoordinateTransform{
			"half_pixel": ops.HalfPixel, "half_pixel_symmetric": ops.HalfPixelSymmetric,
			"pytorch_half_pixel": ops.PyTorchHalfPixel, "align_corners": ops.AlignCorners, "asymmetric": ops.Asymmetric,
			"tf_half_pixel_for_nn": ops.HalfPixelForNearest, "tf_crop_and_resize": ops.CropAndResize,
		}),
		NearestMode: choice(n, "nearest_mode", "round_prefer_floor", map[string]ops.NearestMode{
			"round_prefer_floor": ops.RoundPreferFloor, "round_prefer_ceil": ops.RoundPreferCeil,
			"floor": ops.RoundFloor, "ceil": ops.RoundCeil,
		}),
		AspectPolicy: choice(n, "keep_aspect_ratio_policy", "stretch", map[string]ops.AspectPolicy{
			"stretch": ops.Stretch, "not_larger": ops.NotLarger, "not_smaller": ops.NotSmaller,
		}),
	}

	in := []*ir.Value{n.in(0), nil, nil, nil}
	for i := 1; i < len(in); i++ {
		used := i > 1 || op.Transform == ops.CropAndResize // input 1 is the region to crop
		if v := n.optional(i); used && v != nil && v.Len() != 0 {
			in[i] = v
		}
	}
	n.out(n.Add(op, in...))
}

// upsample is also the Resize of opset 10, which rounds up along the axes that shrink and down along the others.
func upsample(n *node) {
	op := ops.Resize{Interpolation: n.interpolation("nearest"), Transform: ops.Asymmetric, NearestMode: ops.RoundFloor}
	x := n.in(0)
	scales := floats(n.floats("scales"))
	if !n.has("scales") {
		scales = n.in(1)
	}
	if n.file.OpType == "Resize" && op.Interpolation == ops.Nearest && mayShrink(scales) {
		shrink := op
		shrink.NearestMode = ops.RoundCeil
		x = n.Add(shrink, x, nil, n.Map(ir.Min, scales, scalarLike(scales, 1)), nil)
		scales = n.Map(ir.Max, scales, scalarLike(scales, 1))
	}
	n.out(n.Add(op, x, nil, scales, nil))
}

func mayShrink(scales *ir.Value) bool {
	return scales.Const == nil || slices.ContainsFunc(ir.ToFloat64(scales.Const), func(s float64) bool { return s < 1 })
}
