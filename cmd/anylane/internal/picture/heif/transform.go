package heif

import (
	"errors"
	"image"
	"math"

	"github.com/anylane/anylane/vision"
)

// describeTransforms turns the transformative properties into steps. They apply in the order in which they are listed.
func (f *File) describeTransforms(properties []box) error {
	size := f.Size
	for _, property := range properties {
		p := fieldReader{rest: property.payload}
		switch property.kind {
		case "clap":
			aperture, err := cleanAperture(&p, size)
			if err != nil {
				return err
			}
			f.Transforms = append(f.Transforms, vision.Crop(aperture))
			size = aperture.Size()
		case "irot":
			anticlockwise := int(p.uint(1) & 3)
			f.Transforms = append(f.Transforms, vision.Rotate((4-anticlockwise)%4*90))
			if anticlockwise%2 == 1 {
				size = image.Pt(size.Y, size.X)
			}
		case "imir":
			if topToBottom := p.uint(1)&1 == 0; topToBottom {
				f.Transforms = append(f.Transforms, vision.Rotate(180))
			}
			f.Transforms = append(f.Transforms, vision.Mirror())
		}
		if p.err != nil {
			return p.err
		}
	}
	return nil
}

// cleanAperture reads four fractions: a width, a height, and the offset of their centre from that of the image.
func cleanAperture(clap *fieldReader, size image.Point) (image.Rectangle, error) {
	fraction := func() float64 { return float64(int32(clap.uint(4))) / float64(clap.uint(4)) }
	width, height := math.Round(fraction()), math.Round(fraction())
	dx, dy := fraction(), fraction()

	spareX, spareY := float64(size.X)-width, float64(size.Y)-height
	if !(width >= 1 && height >= 1 && spareX >= 0 && spareY >= 0) || math.IsNaN(dx+dy) {
		return image.Rectangle{}, errors.New("its clean aperture does not fit in the image")
	}
	left := min(max(spareX/2+dx, 0), spareX)
	top := min(max(spareY/2+dy, 0), spareY)
	return image.Rect(0, 0, int(width), int(height)).Add(image.Pt(int(left), int(top))), nil
}
