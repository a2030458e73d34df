package lowering

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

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
