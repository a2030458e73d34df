// Package picture turns image files into tensors and back, for the command line.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // each of these registers its format
	_ "image/jpeg"
	_ "image/png"

	"github.com/bep/imagemeta"
	_ "golang.org/x/image/bmp"
	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// MaxPixels is above the 200 million of the largest phone cameras. Each takes about 10 bytes while it is decoded.
const MaxPixels = 1 << 28

// Formats names what Decode reads.
const Formats = "PNG, JPEG, WebP, BMP, TIFF or GIF"

// Decode reads an image file. The picture is turned as its EXIF data says, and what is transparent becomes white. A
// colour profile is ignored, as it is when models are trained. The error for an unknown format matches image.ErrFormat.
func Decode(data []byte) (*image.RGBA, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, fmt.Errorf("%w; expected %s", err, Formats)
	}
	var decoded image.Image
	if err == nil {
		if err := CheckSize(image.Pt(header.Width, header.Height)); err != nil {
			return nil, err
		}
		decoded, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, fmt.Errorf("the image is cut short or damaged: %w", err)
	}
	photo := image.NewRGBA(image.Rectangle{Max: decoded.Bounds().Size()})
	draw.Draw(photo, photo.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(photo, photo.Rect, decoded, decoded.Bounds().Min, draw.Over)
	return upright(photo, orientation(data, format)), nil
}

// CheckSize refuses an image that is empty or has more than MaxPixels.
func CheckSize(size image.Point) error {
	if pixels := float64(size.X) * float64(size.Y); pixels < 1 || pixels > MaxPixels {
		return fmt.Errorf("an image of %d×%d is outside the limits of 1 to %d pixels", size.X, size.Y, MaxPixels)
	}
	return nil
}

var exifFormats = map[string]imagemeta.ImageFormat{
	"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "tiff": imagemeta.TIFF, "webp": imagemeta.WebP,
}

// orientation gives 0 where there is no EXIF data or it is damaged, since a viewer shows such a picture as it is.
func orientation(data []byte, format string) (value uint16) {
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(data), ImageFormat: exifFormats[format], Sources: imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error {
			if tag.Tag != "Orientation" {
				return nil
			}
			value, _ = tag.Value.(uint16)
			return imagemeta.ErrStopWalking
		},
	})
	return value
}

func upright(photo *image.RGBA, orientation uint16) *image.RGBA {
	w, h := float64(photo.Rect.Dx()), float64(photo.Rect.Dy())
	turn, ok := map[uint16]f64.Aff3{
		2: {-1, 0, w, 0, 1, 0}, 3: {-1, 0, w, 0, -1, h}, 4: {1, 0, 0, 0, -1, h},
		5: {0, 1, 0, 1, 0, 0}, 6: {0, -1, h, 1, 0, 0}, 7: {0, -1, h, -1, 0, w}, 8: {0, 1, 0, -1, 0, w},
	}[orientation]
	if !ok {
		return photo
	}
	size := photo.Rect.Size()
	if turn[0] == 0 {
		size.X, size.Y = size.Y, size.X
	}
	turned := image.NewRGBA(image.Rectangle{Max: size})
	draw.NearestNeighbor.Transform(turned, turn, photo, photo.Rect, draw.Src, nil)
	return turned
}
