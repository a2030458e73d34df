// Package picture reads and writes images, steps for them and their tensors, for the command line.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/draw"
	_ "image/gif" // each of these registers its format
	_ "image/jpeg"
	_ "image/png"

	"github.com/bep/imagemeta"
	"github.com/anylane/anylane/vision"
	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// MaxPixels is above the 200 million of the largest phone cameras. Each takes about 10 bytes while it is decoded.
const MaxPixels = 1 << 28

// Formats names what Read reads.
const Formats = "PNG, JPEG, WebP, BMP, TIFF, GIF, or binary PPM or PGM"

// Read reads an image file, and turns the picture as its EXIF data says. Unless alpha is kept, what is transparent
// becomes white. A colour profile is ignored, as it is when models are trained. The result may share its memory with
// data. The error for an unknown format matches image.ErrFormat.
func Read(data []byte, keepAlpha bool) (image.Image, error) {
	if isNetpbm(data) {
		return decodeNetpbm(data)
	}
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, fmt.Errorf("%w; expected %s", err, Formats)
	}
	var photo image.Image
	if err == nil {
		if err := CheckSize(image.Pt(header.Width, header.Height)); err != nil {
			return nil, err
		}
		photo, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, damaged(err)
	}
	if m, ok := photo.(interface{ Opaque() bool }); !keepAlpha && (!ok || !m.Opaque()) {
		white := image.NewRGBA(photo.Bounds())
		draw.Draw(white, white.Rect, image.White, image.Point{}, draw.Src)
		draw.Draw(white, white.Rect, photo, white.Rect.Min, draw.Over)
		photo = white
	}
	turn, ok := turns[orientation(data, format)]
	if !ok {
		return photo, nil
	}
	steps := []vision.Step{vision.Rotate(turn.degrees)}
	if turn.mirrored {
		steps = append(steps, vision.Mirror())
	}
	return Apply(photo, steps...)
}

// Decode is Read for a caller that wants opaque RGBA, with bounds from (0, 0).
func Decode(data []byte) (*image.RGBA, error) {
	photo, err := Read(data, false)
	if err != nil {
		return nil, err
	}
	return ApplyRGBA(photo)
}

func damaged(cause error) error { return fmt.Errorf("the image is cut short or damaged: %w", cause) }

// CheckSize refuses an image that is empty or has more than MaxPixels.
func CheckSize(size image.Point) error {
	if pixels := float64(size.X) * float64(size.Y); min(size.X, size.Y) < 1 || pixels > MaxPixels {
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

// turns say how to set upright a picture of each EXIF orientation.
var turns = map[uint16]struct {
	degrees  int
	mirrored bool
}{2: {0, true}, 3: {180, false}, 4: {180, true}, 5: {90, true}, 6: {90, false}, 7: {270, true}, 8: {270, false}}
