// Package picture turns image files into tensors and back, for the command line.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/draw"

	"github.com/kovidgoyal/imaging"
)

// MaxPixels is above the 200 million of the largest phone cameras. Each takes about 10 bytes while it is decoded.
const MaxPixels = 1 << 28

// Formats names what Decode reads.
const Formats = "PNG, JPEG, WebP, BMP, TIFF, GIF or Netpbm"

// Decode reads an image file. The picture is turned as its EXIF data says, and what
// is transparent becomes white. A colour profile is ignored, as it is when models are trained. The error for any other
// format is image.ErrFormat.
func Decode(data []byte) (*image.NRGBA, error) {
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, err
	}
	if pixels := int64(header.Width) * int64(header.Height); err == nil && (pixels < 1 || pixels > MaxPixels) {
		return nil, fmt.Errorf("the image is %d×%d, expected 1 to %d pixels", header.Width, header.Height, MaxPixels)
	}
	var decoded image.Image
	if err == nil {
		decoded, err = imaging.Decode(bytes.NewReader(data),
			imaging.Backends(imaging.GO_IMAGE), imaging.ColorSpace(imaging.NO_CHANGE_OF_COLORSPACE))
	}
	if err != nil {
		return nil, fmt.Errorf("the image is cut short or damaged: %w", err)
	}
	photo := imaging.Clone(decoded)
	if photo.Opaque() {
		return photo, nil
	}
	backed := imaging.New(photo.Rect.Dx(), photo.Rect.Dy(), color.White)
	draw.Draw(backed, backed.Rect, photo, image.Point{}, draw.Over)
	return backed, nil
}
