package vision

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"math"

	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A Method is a way to interpolate between pixels.
type Method uint8

// The methods. The first three are OpenCV's. The last two are Pillow's BILINEAR and BICUBIC, with which most networks
// for classification were trained.
const (
	Nearest     Method = iota // one pixel
	Bilinear                  // a blend of four, which aliases when it shrinks an image to less than half
	Area                      // the mean of all that the new pixel covers
	Antialiased               // bilinear, but wider by as much as the image shrinks
	Bicubic                   // Catmull-Rom, widened likewise
)

// Resize stretches an image to a size.
func Resize(width, height int, m Method) Step {
	return resize("Resize", width, height, m, ops.Stretch, nil)
}

// Cover cuts the largest centre of an image that has the proportions of a size, and resizes that.
func Cover(width, height int, m Method) Step {
	return resize("Cover", width, height, m, ops.NotSmaller, nil)
}

// Letterbox resizes an image to fit a size with its proportions kept, and centres it between bars of a colour. The
// shorter side is rounded to the nearest pixel, and an odd pixel of the bars goes to the right or the bottom.
func Letterbox(width, height int, m Method, bars color.Color) Step {
	return resize("Letterbox", width, height, m, ops.NotLarger, bars)
}

func resize(name string, width, height int, m Method, fit ops.AspectPolicy, bars color.Color) Step {
	return Step{name, func(r *lowering) error {
		return r.add(imageops.Resize{Width: width, Height: height, Sampler: imageops.Sampler(m), AspectPolicy: fit,
			PadColour: r.format.pixel(bars)})
	}}
}

// Crop keeps part of an image, which must lie inside it.
func Crop(part image.Rectangle) Step {
	return Step{"Crop", func(r *lowering) error {
		region := imageops.Rect{X: part.Min.X, Y: part.Min.Y, Width: part.Dx(), Height: part.Dy()}
		return r.add(imageops.Resize{Region: region, Width: region.Width, Height: region.Height})
	}}
}

// quarterTurns are the affine matrices, from the result to the source, of one, two and three clockwise quarter turns.
var quarterTurns = [...][6]float64{1: {0, 1, 0, -1, 0}, 2: {-1, 0, 0, 0, -1}, 3: {0, -1, 0, 1, 0}}

// Rotate turns an image clockwise by a multiple of 90 degrees.
func Rotate(degrees int) Step {
	return Step{"Rotate", func(r *lowering) error {
		if degrees%90 != 0 {
			return fmt.Errorf("%d degrees are not a multiple of 90; Warp turns by any angle", degrees)
		}
		quarters := degrees / 90 & 3
		if quarters == 0 {
			return nil
		}
		return r.add(imageops.WarpAffine{M: quarterTurns[quarters], Reorient: true})
	}}
}

// Mirror swaps left and right.
func Mirror() Step {
	return Step{"Mirror", func(r *lowering) error {
		return r.add(imageops.WarpAffine{M: [6]float64{-1, 0, 0, 0, 1}, Reorient: true})
	}}
}

// Warp moves the pixel at (x, y) to (m[0]·x + m[1]·y + m[2], m[3]·x + m[4]·y + m[5]) in an image of the given size,
// like OpenCV's warpAffine. The centres of pixels are whole numbers. The method is Nearest or Bilinear.
func Warp(m [6]float64, width, height int, method Method) Step {
	return Step{"Warp", func(r *lowering) error {
		if method > Bilinear {
			return errors.New("the method must be Nearest or Bilinear")
		}

		// The primitive maps the result to the source, and so takes the inverse.
		scale := 1 / (m[0]*m[4] - m[1]*m[3])
		if math.IsInf(scale, 0) || math.IsNaN(scale) {
			return fmt.Errorf("the transform %v has no inverse", m)
		}
		a, b, c, d := m[4]*scale, -m[1]*scale, -m[3]*scale, m[0]*scale
		inverse := [6]float64{a, b, -a*m[2] - b*m[5], c, d, -c*m[2] - d*m[5]}
		return r.add(imageops.WarpAffine{M: inverse, Width: width, Height: height, Bilinear: method == Bilinear,
			Boundary: r.boundary()})
	}}
}
