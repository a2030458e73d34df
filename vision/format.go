package vision

import (
	"fmt"
	"image"
	"image/color"

	"github.com/anylane/anylane/internal/ir/imageops"
)

// A Format says what the bytes of an image mean.
type Format uint8

// The formats. Luma and chroma are those of ITU-R BT.601.
const (
	Gray     Format = iota + 1 // *image.Gray
	RGB                        // *Packed
	BGR                        // *Packed
	RGBA                       // *image.RGBA, whose colours are multiplied by alpha
	NRGBA                      // *image.NRGBA
	YCbCr                      // *image.YCbCr, with any subsampling
	NV21                       // *Frame with Cr before Cb, and luma from 16 to 235 as in video and OpenCV
	NV12                       // the same with Cb before Cr
	NV21Full                   // NV21 with luma from 0 to 255, as in JPEG
	NV12Full                   // NV12 likewise
)

var formatNames = [...]string{
	Gray: "Gray", RGB: "RGB", BGR: "BGR", RGBA: "RGBA", NRGBA: "NRGBA", YCbCr: "YCbCr",
	NV21: "NV21", NV12: "NV12", NV21Full: "NV21Full", NV12Full: "NV12Full",
}

// String returns the name of the constant.
func (f Format) String() string {
	if f < Gray || f > NV12Full {
		return fmt.Sprintf("Format(%d)", uint8(f))
	}
	return formatNames[f]
}

// FormatOf returns the format of an image. One of a type that has none, such as a palette or 16 bits, counts as Gray or
// NRGBA, and is copied to that each time it is used.
func FormatOf(m image.Image) Format {
	switch m := m.(type) {
	case *image.Gray, *image.Gray16:
		return Gray
	case *image.RGBA:
		return RGBA
	case *image.YCbCr:
		return YCbCr
	case *Packed:
		if m != nil && m.BGR {
			return BGR
		}
		return RGB
	case *Frame:
		if m == nil {
			return NV21
		}
		return m.Format
	}
	return NRGBA
}

// channels returns the bytes of a pixel, or of its luma.
func (f Format) channels() int {
	switch f {
	case RGB, BGR:
		return 3
	case RGBA, NRGBA:
		return 4
	}
	return 1
}

func (f Format) isPacked() bool { return f >= Gray && f <= NRGBA }

func (f Format) isFrame() bool { return f >= NV21 && f <= NV12Full }

// colours returns the channels that hold red, green and blue.
func (f Format) colours() [3]int {
	switch f {
	case Gray:
		return [3]int{}
	case BGR:
		return [3]int{2, 1, 0}
	}
	return [3]int{0, 1, 2}
}

// decoder returns the conversion of luma and chroma to a format with colour.
func (f Format) decoder(to Format) imageops.FromYCbCr {
	return imageops.FromYCbCr{
		Channels: to.channels(), BlueFirst: to == BGR, FullRange: f != NV21 && f != NV12,
		CrFirst: f == NV21 || f == NV21Full,
	}
}

// pixel returns the bytes of a colour, for which nil is black.
func (f Format) pixel(c color.Color) (p imageops.Pixel) {
	if c == nil {
		c = color.Black
	}
	levels := color.RGBAModel.Convert(c).(color.RGBA)
	switch f {
	case Gray:
		return imageops.Pixel{color.GrayModel.Convert(c).(color.Gray).Y}
	case NRGBA:
		levels = color.RGBA(color.NRGBAModel.Convert(c).(color.NRGBA))
	case BGR:
		levels.R, levels.B = levels.B, levels.R
	}
	return imageops.Pixel{levels.R, levels.G, levels.B, levels.A}
}

// wrap returns the image of a packed format whose rows follow each other in pix.
func (f Format) wrap(pix []byte, size image.Point) image.Image {
	stride, bounds := size.X*f.channels(), image.Rectangle{Max: size}
	switch f {
	case Gray:
		return &image.Gray{Pix: pix, Stride: stride, Rect: bounds}
	case RGBA:
		return &image.RGBA{Pix: pix, Stride: stride, Rect: bounds}
	case NRGBA:
		return &image.NRGBA{Pix: pix, Stride: stride, Rect: bounds}
	}
	return &Packed{Pix: pix, Stride: stride, Rect: bounds, BGR: f == BGR}
}
