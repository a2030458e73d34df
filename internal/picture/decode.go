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
	"io"
	"strings"

	"github.com/bep/imagemeta"
	"github.com/anylane/anylane/vision"
	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// Formats names what Read reads.
const Formats = "PNG, JPEG, WebP, BMP, TIFF, GIF, or binary PPM or PGM"

// Read reads an image file, and turns the picture as its EXIF data says. Unless alpha is kept, what is transparent
// becomes white. A colour profile is ignored, as it is when models are trained. The result may share its memory with
// data. The error for an unknown format matches image.ErrFormat.
func Read(data []byte, keepAlpha bool, limit Limit) (image.Image, error) {
	if isNetpbm(data) {
		return decodeNetpbm(data, limit)
	}
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if errors.Is(err, image.ErrFormat) {
		return nil, fmt.Errorf("%w; expected %s", err, Formats)
	}
	var photo image.Image
	if err == nil {
		if err := limit.Check(image.Pt(header.Width, header.Height)); err != nil {
			return nil, err
		}
		photo, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, undecodable(format, err)
	}
	found := tagsOf(data, format)
	correct(photo, format, found)
	if m, ok := photo.(interface{ Opaque() bool }); !keepAlpha && (!ok || !m.Opaque()) {
		white := image.NewRGBA(photo.Bounds())
		draw.Draw(white, white.Rect, image.White, image.Point{}, draw.Src)
		draw.Draw(white, white.Rect, photo, white.Rect.Min, draw.Over)
		photo = white
	}
	turn, ok := turns[found["Orientation"]]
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
func Decode(data []byte, limit Limit) (*image.RGBA, error) {
	photo, err := Read(data, false, limit)
	if err != nil {
		return nil, err
	}
	return ApplyRGBA(photo)
}

func damaged(cause error) error { return fmt.Errorf("the image is cut short or damaged: %w", cause) }

// undecodable does not blame the file for sure, since the decoders do not tell every form that they lack from damage.
func undecodable(format string, cause error) error {
	if errors.Is(cause, io.ErrUnexpectedEOF) || errors.Is(cause, io.EOF) {
		return damaged(cause)
	}
	return fmt.Errorf("the image is cut short, damaged, or a form of %s that cannot be read (%w); "+
		"if it opens elsewhere, save it as PNG", strings.ToUpper(format), cause)
}

var exifFormats = map[string]imagemeta.ImageFormat{
	"jpeg": imagemeta.JPEG, "png": imagemeta.PNG, "tiff": imagemeta.TIFF, "webp": imagemeta.WebP,
}

// tags are the first whole number of each name in a file's EXIF data.
type tags map[string]uint32

// tagsOf gives what there is before any damage, since a viewer too would show the picture.
func tagsOf(data []byte, format string) tags {
	found := tags{}
	_, _ = imagemeta.Decode(imagemeta.Options{
		R: bytes.NewReader(data), ImageFormat: exifFormats[format], Sources: imagemeta.EXIF,
		HandleTag: func(tag imagemeta.TagInfo) error {
			if _, seen := found[tag.Tag]; !seen {
				switch value := tag.Value.(type) {
				case uint16:
					found[tag.Tag] = uint32(value)
				case uint32:
					found[tag.Tag] = value
				}
			}
			if tag.Tag == "Orientation" { // tags are sorted, and this is the last that matters
				return imagemeta.ErrStopWalking
			}
			return nil
		},
	})
	return found
}

// turns say how to set upright a picture of each EXIF orientation.
var turns = map[uint32]struct {
	degrees  int
	mirrored bool
}{2: {0, true}, 3: {180, false}, 4: {180, true}, 5: {90, true}, 6: {90, false}, 7: {270, true}, 8: {270, false}}
