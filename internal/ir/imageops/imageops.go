// Package imageops defines the primitives behind package vision: filters, resizing, warps and colour conversions of
// 8-bit images. Each is an ir.Op, and package ref computes it. A level is the value of one channel of a pixel, from 0
// to 255.
//
//	imageops.go  what all image ops share, and a Chain of them in one pass
//	colour.go    colour matrices, alpha, and YCbCr to RGB
//	filter.go    linear filters, erosion, dilation, the median and thresholds
//	resize.go    resizing as OpenCV and Pillow do it
//	warp.go      affine warps, rotations and flips
//	totensor.go  normalising an image into a network's input
//	strided.go   images whose rows have gaps between them
package imageops

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// An Op takes an image: uint8 [height, width, channels], with some pixels and 1 to 4 channels. Its results are
// rounded to the nearest level, halves up, and clamped. Where weights are not small fractions, a device may differ from
// that by one level.
type Op interface {
	ir.Op
	takesImage()
}

func (Filter2D) takesImage()     {}
func (RankFilter) takesImage()   {}
func (Threshold) takesImage()    {}
func (Resize) takesImage()       {}
func (WarpAffine) takesImage()   {}
func (ColourMatrix) takesImage() {}
func (FromYCbCr) takesImage()    {}
func (ToTensor) takesImage()     {}

// A Pixel has a level for each channel.
type Pixel [4]uint8

// A Boundary says what lies beyond an image.
type Boundary struct {
	Border ops.Border
	Colour Pixel // of ops.BorderConstant
}

var errWraps = errors.New("the border of an image cannot wrap round")

// MaxSide keeps every coordinate in an image exact in a float32, and its rows' lengths far inside an int32.
const MaxSide = 1 << 24

// Saturate rounds and clamps a result.
func Saturate(v float64) uint8 { return uint8(min(max(math.Floor(v+0.5), 0), 255)) }

var uint8Type = ir.OnlyType(tensor.Uint8)

// expectImage returns the shape of a value that must be an image.
func expectImage(name string, v ir.Info) (ir.Shape, error) {
	shape, err := ir.ExpectRank(name, v, 3)
	switch {
	case err != nil:
		return nil, err
	case shape[2] < 1 || shape[2] > len(Pixel{}):
		return nil, fmt.Errorf("%s has shape %v, expected a height, a width and 1 to 4 channels", name, shape)
	case shape[0] == 0 || shape[1] == 0 || max(shape[0], shape[1]) > MaxSide:
		return nil, fmt.Errorf("%s has shape %v, expected sides from 1 to %d", name, shape, MaxSide)
	}
	return shape, nil
}

// expectOneImage returns the shape of an op's one input.
func expectOneImage(in []ir.Info) (ir.Shape, error) {
	if _, err := ir.CheckInputs(in, ir.Required("the image", uint8Type)); err != nil {
		return nil, err
	}
	return expectImage("the image", in[0])
}

func checkSize(width, height int) error {
	if min(width, height) < 1 || max(width, height) > MaxSide {
		return fmt.Errorf("the size is %d×%d, expected sides from 1 to %d", width, height, MaxSide)
	}
	return nil
}

func checkFinite(name string, numbers ...float64) error {
	for _, v := range numbers {
		if !(math.Abs(v) <= 1e30) { // sums of products with levels then stay finite in float32
			return fmt.Errorf("%s holds %v, expected finite numbers up to 1e30", name, v)
		}
	}
	return nil
}

// Chain is several image ops in one pass. The first takes the inputs, and each other the result before it.
type Chain struct {
	Links []Op
}

// ChainOf returns an image op as a chain.
func ChainOf(op ir.Op) (Chain, bool) {
	if link, ok := op.(Op); ok {
		return Chain{[]Op{link}}, true
	}
	c, ok := op.(Chain)
	return c, ok
}

func (c Chain) String() string {
	names := make([]string, len(c.Links))
	for i, link := range c.Links {
		names[i] = ir.Name(link)
	}
	return strings.Join(names, "+")
}

// ShapeInputs implements ir.HasShapeInputs.
func (c Chain) ShapeInputs() []int {
	if first, ok := c.Links[0].(ir.HasShapeInputs); ok {
		return first.ShapeInputs()
	}
	return nil
}

// InferAll returns the shape of the first input, followed by that of each link's result.
func (c Chain) InferAll(in []ir.Info) (shapes []ir.Shape, last ir.Info, err error) {
	shapes = append(shapes, ir.InputAt(in, 0).Shape)
	for _, link := range c.Links {
		if in, err = ir.Infer(link, in); err != nil {
			return nil, last, err
		}
		shapes = append(shapes, in[0].Shape)
	}
	return shapes, in[0], nil
}

// Infer implements ir.Op.
func (c Chain) Infer(in []ir.Info) ([]ir.Info, error) {
	_, last, err := c.InferAll(in)
	return []ir.Info{last}, err
}
