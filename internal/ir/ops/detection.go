package ops

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// NonMaxSuppression picks, for each image and class, the best boxes that do not overlap a better one. Its inputs are
// the boxes [N, count, 4] and the scores [N, classes, count], and optionally the most to pick for a class (else none),
// the intersection over union above which a box is dropped (else 0), and the score that a box must exceed. The
// result is int64 [picked, 3]: image, class, box.
type NonMaxSuppression struct {
	CentrePointBox bool // a box is its centre and size, not two opposite corners
}

// DataDependent implements ir.DataDependent.
func (NonMaxSuppression) DataDependent() {}

// Infer implements ir.Op.
func (NonMaxSuppression) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the boxes", ir.FloatTypes), ir.Required("the scores", ir.FloatTypes),
		ir.Optional("the limit", ir.IndexTypes), ir.Optional("the overlap", ir.FloatTypes),
		ir.Optional("the least score", ir.FloatTypes))
	if err != nil {
		return nil, err
	}
	return []ir.Info{{Type: tensor.Int64, Shape: ir.Shape{ir.Unknown, 3}}}, cmp.Or(
		ir.ExpectShape("the list of boxes", in[0], ir.Unknown, ir.Unknown, 4),
		ir.ExpectShape("the table of scores", in[1], in[0].Dim(0), ir.Unknown, in[0].Dim(1)),
		ir.ExpectOneElement("the limit", in[2]), ir.ExpectOneElement("the overlap", in[3]),
		ir.ExpectOneElement("the least score", in[4]))
}

// SoftNonMaxSuppression picks boxes [count, 4], each two opposite corners, in order of their scores [count]. Each pick
// drops the boxes whose intersection over union with it is at least a threshold, and multiplies the other scores by
// exp(−IoU² / 2σ), unless σ is 0 (Bodla et al., "Soft-NMS", 2017). Of equal scores the earlier is picked first.
//
// The other inputs are the most to pick, the threshold, the score that a box must exceed, and σ. The results are the
// int64 indices and the scores of the picks, both filled up with zeros to that most, and their int64 number.
type SoftNonMaxSuppression struct{}

// ShapeInputs implements ir.HasShapeInputs.
func (SoftNonMaxSuppression) ShapeInputs() []int { return []int{2} }

// Infer implements ir.Op.
func (SoftNonMaxSuppression) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the boxes", ir.FloatTypes), ir.Required("the scores", ir.FloatTypes),
		ir.Required("the limit", ir.IndexTypes), ir.Required("the overlap", ir.FloatTypes),
		ir.Required("the least score", ir.FloatTypes), ir.Required("sigma", ir.FloatTypes))
	if err != nil {
		return nil, err
	}
	limit, err := singleDimension("the limit", in[2])
	picks := ir.Info{Type: tensor.Int64, Shape: ir.Shape{limit}}
	return []ir.Info{picks, picks.WithType(in[1].Type), {Type: tensor.Int64}}, cmp.Or(err,
		ir.ExpectShape("the list of boxes", in[0], ir.Unknown, 4), ir.ExpectShape("the list of scores", in[1], in[0].Dim(0)),
		ir.ExpectOneElement("the overlap", in[3]), ir.ExpectOneElement("the least score", in[4]),
		ir.ExpectOneElement("sigma", in[5]))
}

// Flops implements ir.FlopCounter. Each pick may be compared with every box.
func (SoftNonMaxSuppression) Flops(in []ir.Info, out ir.Shape) float64 {
	return float64(in[0].Len()) * float64(min(in[1].Len(), out.Len()))
}

// RoiAlign resamples regions of x [N, H, W, C] to [regions, Height, Width, C]. Its other inputs are the regions
// [regions, 4], as x1, y1, x2, y2, and the image that each lies in.
type RoiAlign struct {
	Height, Width int
	SamplingRatio int     // along each side of a bin; 0 for about one for each pixel
	SpatialScale  float64 // from the regions' units to pixels
	HalfPixel     bool    // pixel centres lie at halves, and a region may be smaller than a pixel
	Max           bool    // a bin is the largest weighted corner of any sample, as ONNX has it, not the samples' mean
}

// MaxSamplingRatio bounds the samples along one side of a bin of RoiAlign.
const MaxSamplingRatio = 1 << 12

// Infer implements ir.Op.
func (r RoiAlign) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes), ir.Required("the regions", ir.SameType),
		ir.Required("the images", ir.IndexTypes))
	if err != nil {
		return nil, err
	}
	if r.Height < 1 || r.Width < 1 || r.SamplingRatio < 0 || r.SamplingRatio > MaxSamplingRatio {
		return nil, fmt.Errorf("cannot take %d by %d bins of %d samples", r.Height, r.Width, r.SamplingRatio)
	}
	return []ir.Info{{Type: in[0].Type, Shape: ir.Shape{in[1].Dim(0), r.Height, r.Width, in[0].Dim(3)}}}, cmp.Or(
		ir.ExpectShape("the input", in[0], ir.UnknownShape(4)...),
		ir.ExpectShape("the list of regions", in[1], ir.Unknown, 4),
		ir.ExpectShape("the list of images", in[2], in[1].Dim(0)))
}

// MaxRoiPool divides regions of x [N, H, W, C] into bins of whole pixels, and takes the maximum of each, or 0 where a bin
// is outside the image. The result is [regions, Height, Width, C]. Its other input is the regions [regions, 5], as the
// image and x1, y1, x2, y2, with both corners included.
type MaxRoiPool struct {
	Height, Width int
	SpatialScale  float32 // from the regions' units to pixels
}

// Infer implements ir.Op.
func (p MaxRoiPool) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the input", ir.FloatTypes), ir.Required("the regions", ir.SameType))
	if err != nil {
		return nil, err
	}
	if p.Height < 1 || p.Width < 1 || !(p.SpatialScale > 0) {
		return nil, fmt.Errorf("cannot take %d by %d bins at a scale of %v", p.Height, p.Width, p.SpatialScale)
	}
	return []ir.Info{{Type: in[0].Type, Shape: ir.Shape{in[1].Dim(0), p.Height, p.Width, in[0].Dim(3)}}}, cmp.Or(
		ir.ExpectShape("the input", in[0], ir.UnknownShape(4)...),
		ir.ExpectShape("the list of regions", in[1], ir.Unknown, 5))
}
