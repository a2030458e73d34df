package graph

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// NonMaxSuppression picks, for each image and class, up to limit of the best boxes. The boxes [N, count, 4] are two
// opposite corners each, and the scores are [N, classes, count]. A box is dropped if its score is not above minScore, or
// if its intersection over union with one that was picked is above maxOverlap. The result is int64 [picked, 3]: image,
// class and box.
func (g *Graph) NonMaxSuppression(boxes, scores Value, limit int, maxOverlap, minScore float64) Value {
	if limit < 0 || !(maxOverlap >= 0 && maxOverlap <= 1) {
		return g.fail(fmt.Errorf("got a limit of %d and an overlap of %v, expected 0 or more and 0 to 1", limit, maxOverlap))
	}
	return g.apply(ops.NonMaxSuppression{}, boxes, scores, g.ints(limit),
		g.Scalar(tensor.Float32, maxOverlap), g.Scalar(tensor.Float32, minScore))
}

// RoiAlign resamples regions of x [N, H, W, C] to [count, height, width, C], by averaging. The regions [count, 4] are
// left, top, right and bottom in pixels, whose centres lie at halves; images [count] says which image each is in.
func (g *Graph) RoiAlign(x, regions, images Value, height, width int) Value {
	return g.apply(ops.RoiAlign{Height: height, Width: width, SpatialScale: 1, HalfPixel: true}, x, regions, images)
}

// RoiPool divides regions of x [N, H, W, C] into height × width bins of whole pixels, and returns the largest element of each, as in
// Fast R-CNN. The operands are as for RoiAlign, but that the corners are rounded to pixels, and both are included.
func (g *Graph) RoiPool(x, regions, images Value, height, width int) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		requireRegions(b, in[0], in[1], in[2])
		images := b.Add(ops.Unsqueeze{}, b.Cast(in[2], in[1].Type), ir.Ints(1))
		return b.Add(ops.MaxRoiPool{Height: height, Width: width, SpatialScale: 1}, in[0], b.Add(ops.Concat{Axis: 1}, images, in[1]))
	}, x, regions, images)
}

func requireRegions(b *ir.Builder, x, regions, images *ir.Value) {
	lower.RequireRank(b, "the input", x, 4)
	lower.RequireRank(b, "the list of images", images, 1)
	lower.RequireShape(b, "the array of regions", regions, lower.Shape(b, images), ir.Ints(4))
}

// maxCropSide bounds the tables of fractions that CropAndResize makes at once.
const maxCropSide = 1 << 16

// CropAndResize resamples boxes of x [N, H, W, C] bilinearly to [count, height, width, C], as TensorFlow does. The boxes [count, 4] are
// top, left, bottom and right, where 0 and 1 are the centres of the outer pixels; images [count] says which image each is in. A box
// whose corners are swapped is flipped, and a sample outside the image is 0.
func (g *Graph) CropAndResize(x, boxes, images Value, height, width int) Value {
	if min(height, width) < 1 || max(height, width) > maxCropSide {
		return g.fail(fmt.Errorf("got a size of %d×%d, expected sides from 1 to %d", height, width, maxCropSide))
	}
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		x, boxes := in[0], b.Cast(in[1], tensor.Float32)
		requireRegions(b, x, boxes, in[2])
		rows, isRowInside := cropSamples(b, x, boxes, 1, []int{height, 1, 1})
		columns, isColumnInside := cropSamples(b, x, boxes, 2, []int{1, width, 1})

		// The images are sampled as one, each below the last, so that none is copied.
		batch, imageHeight := lower.Dim(b, x, 0), lower.Dim(b, x, 1)
		firstRows := b.Add(ops.Gather{}, b.Map(ir.Mul, lower.Arange(b, batch), imageHeight), in[2])
		rows = b.Map(ir.Add, rows, b.Add(ops.Unsqueeze{}, b.Cast(firstRows, tensor.Float32), ir.Ints(1, 2, 3)))
		stacked := lower.Rearrange(b, x, "n h w c", "nh w c", nil)

		count := lower.Dim(b, boxes, 0)
		plane := lower.JoinInts(b, count, ir.Ints(height, width, 1))
		grid := b.Add(ops.Concat{Axis: 3}, b.Add(ops.Expand{}, columns, plane), b.Add(ops.Expand{}, rows, plane))
		sampling := ops.GridSample{Interpolation: ops.Linear, Border: ops.BorderReplicate, Units: ops.GridPixels}
		samples := b.Add(sampling, b.Add(ops.Unsqueeze{}, stacked, ir.Ints(0)),
			lower.Reshape(b, grid, ir.Ints(1), count, ir.Ints(height*width, 2)))

		crops := lower.Reshape(b, samples, count, ir.Ints(height, width), lower.Dim(b, x, 3))
		return b.Map(ir.Where, b.Map(ir.And, isRowInside, isColumnInside), crops, lower.ScalarLike(x, 0))
	}, x, boxes, images)
}

// cropSamples returns the coordinates in pixels along one axis of x at which each box is sampled, as [count, shape...], and which of
// them lie in the image. The others are 0.
func cropSamples(b *ir.Builder, x, boxes *ir.Value, axis int, shape []int) (pixels, isInside *ir.Value) {
	fractions := []float32{0.5}
	if n := slices.Max(shape); n > 1 {
		fractions = make([]float32, n)
		for i := range fractions {
			fractions[i] = float32(i) / float32(n-1)
		}
	}
	side := func(column int) *ir.Value {
		return b.Add(ops.Unsqueeze{}, b.Add(ops.Gather{Axis: 1}, boxes, ir.Ints(column)), ir.Ints(2, 3))
	}
	start, end, zero, one := side(axis-1), side(axis+1), lower.ScalarLike(boxes, 0), lower.ScalarLike(boxes, 1)

	// Rounding must not take a sample past its box, and so perhaps out of the image.
	at := b.Map(ir.Add, start, b.Map(ir.Mul, b.Map(ir.Sub, end, start), ir.Const(tensor.Of(fractions, shape...))))
	at = b.Map(ir.Min, b.Map(ir.Max, at, b.Map(ir.Min, start, end)), b.Map(ir.Max, start, end))
	isInside = b.Map(ir.And, b.Map(ir.LessEqual, zero, at), b.Map(ir.LessEqual, at, one))
	last := b.Map(ir.Sub, b.Cast(lower.Dim(b, x, axis), tensor.Float32), one)
	return b.Map(ir.Mul, b.Map(ir.Where, isInside, at, zero), last), isInside
}
