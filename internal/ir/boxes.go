package ir

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/tensor"
)

// NonMaxSuppression picks, for each image and class, the best boxes that do not overlap a better one. Its inputs are
// the boxes [N, count, 4] and the scores [N, classes, count], and optionally the most to pick for a class (else none),
// the intersection over union above which a box is dropped (else 0), and the score that a box must exceed. The
// result is int64 [picked, 3]: image, class, box.
type NonMaxSuppression struct {
	Centred bool // a box is its centre and size, not two opposite corners
}

// DataDependent implements DataDependent.
func (NonMaxSuppression) DataDependent() {}

// Infer implements Op.
func (NonMaxSuppression) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the boxes", floats, false}, input{"the scores", floats, false},
		input{"the limit", indices, true}, input{"the overlap", floats, true}, input{"the least score", floats, true})
	if err != nil {
		return nil, err
	}
	return []Info{{Type: tensor.Int64, Shape: Shape{Unknown, 3}}}, cmp.Or(
		shaped("the list of boxes", in[0], Unknown, Unknown, 4),
		shaped("the table of scores", in[1], in[0].Dim(0), Unknown, in[0].Dim(1)),
		single("the limit", in[2]), single("the overlap", in[3]), single("the least score", in[4]))
}

// RoiAlign resamples regions of x [N, H, W, C] to [regions, Height, Width, C]. Its other inputs are the regions
// [regions, 4], as x1, y1, x2, y2, and the image that each lies in.
type RoiAlign struct {
	Height, Width int
	Samples       int     // along each side of a bin; 0 for about one for each pixel
	Scale         float64 // from the regions' units to pixels
	HalfPixel     bool    // pixel centres lie at halves, and a region may be smaller than a pixel
	Largest       bool    // a bin is the largest weighted corner of any sample, as ONNX has it, not the samples' mean
}

// MaxSamples bounds the samples along one side of a bin of RoiAlign.
const MaxSamples = 1 << 12

// Infer implements Op.
func (r RoiAlign) Infer(in []Info) ([]Info, error) {
	in, err := signature(in, input{"the input", floats, false}, input{name: "the regions"},
		input{"the images", indices, false})
	if err != nil {
		return nil, err
	}
	if r.Height < 1 || r.Width < 1 || r.Samples < 0 || r.Samples > MaxSamples {
		return nil, fmt.Errorf("cannot take %d by %d bins of %d samples", r.Height, r.Width, r.Samples)
	}
	return []Info{{Type: in[0].Type, Shape: Shape{in[1].Dim(0), r.Height, r.Width, in[0].Dim(3)}}}, cmp.Or(
		shaped("the input", in[0], UnknownShape(4)...), shaped("the list of regions", in[1], Unknown, 4),
		shaped("the list of images", in[2], in[1].Dim(0)))
}
