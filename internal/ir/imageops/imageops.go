// Package imageops defines the primitives behind package vision: filters, resizing, warps and colour conversions of
// 8-bit images. Each is an ir.Op, and package ref computes it.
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

// An ImageOp takes an image: uint8 [height, width, channels], with some pixels and 1 to 4 channels. Its results are
// rounded to the nearest level, halves up, and clamped. Where weights are not small fractions, a device may differ from
// that by one level.
type ImageOp interface {
	ir.Op
	takesImage()
}

func (ImageConv) takesImage()   {}
func (ImageRank) takesImage()   {}
func (Threshold) takesImage()   {}
func (ImageResize) takesImage() {}
func (Warp) takesImage()        {}
func (Recolour) takesImage()    {}
func (FromYCbCr) takesImage()   {}
func (Levels) takesImage()      {}

// A Pixel has a level for each channel.
type Pixel [4]uint8

// An Edge says what lies beyond an image.
type Edge struct {
	Border ops.Border
	Colour Pixel // of a Constant border
}

var errWraps = errors.New("the border of an image cannot wrap round")

// LargestSide keeps every place in an image exact in a float32, and its rows' lengths far inside an int32.
const LargestSide = 1 << 24

// Level rounds and clamps a result.
func Level(v float64) uint8 { return uint8(min(max(math.Floor(v+0.5), 0), 255)) }

var levels = ir.OnlyType(tensor.Uint8)

// plane returns the shape of a value that must be an image.
func plane(name string, v ir.Info) (ir.Shape, error) {
	shape, err := ir.ExpectRank(name, v, 3)
	switch {
	case err != nil:
		return nil, err
	case shape[2] < 1 || shape[2] > len(Pixel{}):
		return nil, fmt.Errorf("%s has shape %v, expected a height, a width and 1 to 4 channels", name, shape)
	case shape[0] == 0 || shape[1] == 0 || max(shape[0], shape[1]) > LargestSide:
		return nil, fmt.Errorf("%s has shape %v, expected sides from 1 to %d", name, shape, LargestSide)
	}
	return shape, nil
}

// onlyImage returns the shape of an op's one input.
func onlyImage(in []ir.Info) (ir.Shape, error) {
	if _, err := ir.CheckInputs(in, ir.Required("the image", levels)); err != nil {
		return nil, err
	}
	return plane("the image", in[0])
}

func checkSize(width, height int) error {
	if min(width, height) < 1 || max(width, height) > LargestSide {
		return fmt.Errorf("the size is %d×%d, expected sides from 1 to %d", width, height, LargestSide)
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

// ImageChain is several image ops in one pass. The first takes the inputs, and each other the result before it.
type ImageChain struct {
	Links []ImageOp
}

// ImageChainOf returns an image op as a chain.
func ImageChainOf(op ir.Op) (ImageChain, bool) {
	if link, ok := op.(ImageOp); ok {
		return ImageChain{[]ImageOp{link}}, true
	}
	c, ok := op.(ImageChain)
	return c, ok
}

func (c ImageChain) String() string {
	names := make([]string, len(c.Links))
	for i, link := range c.Links {
		names[i] = ir.Name(link)
	}
	return strings.Join(names, "+")
}

// Controls implements ir.Controlled.
func (c ImageChain) Controls() []int {
	if first, ok := c.Links[0].(ir.Controlled); ok {
		return first.Controls()
	}
	return nil
}

// Trace returns the shape of the first input, followed by that of each link's result.
func (c ImageChain) Trace(in []ir.Info) (shapes []ir.Shape, last ir.Info, err error) {
	shapes = append(shapes, ir.At(in, 0).Shape)
	for _, link := range c.Links {
		if in, err = ir.Infer(link, in); err != nil {
			return nil, last, err
		}
		shapes = append(shapes, in[0].Shape)
	}
	return shapes, in[0], nil
}

// Infer implements ir.Op.
func (c ImageChain) Infer(in []ir.Info) ([]ir.Info, error) {
	_, last, err := c.Trace(in)
	return []ir.Info{last}, err
}
