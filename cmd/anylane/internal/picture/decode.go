// Package picture reads and writes image files for the command line, and converts images to and from tensors.
//
//	decode.go, encode.go        the formats, and EXIF orientation
//	netpbm.go, heif             PPM and PGM; HEIC and AVIF
//	workarounds.go              fixes for faults in other modules' decoders
//	unsupported.go, limit.go    refusing a format by name, or an image by its size
//	profile.go, metadata.go     colour profiles, and where each format keeps one
//	colourspace.go, srgb.go     making an ICC profile from another description, and converting to sRGB
//	layout.go                   images as tensors
//	apply.go                    running steps of package vision once
package picture

import (
	"bytes"
	"cmp"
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
	"github.com/anylane/anylane/cmd/anylane/internal/picture/heif"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/vision"
	_ "golang.org/x/image/bmp"
	_ "golang.org/x/image/tiff"
	_ "golang.org/x/image/webp"
)

// Formats names what Read reads.
const Formats = "PNG, JPEG, HEIC, AVIF, WebP, BMP, TIFF, GIF, or binary PPM or PGM"

// Read reads an image file, and sets the picture upright. Unless alpha is kept, what is transparent becomes white.
// The pixels have the values that the file stores, in the colour space of ProfileOf(data). The result may share its
// memory with data. The error for a file that is no image matches image.ErrFormat.
func Read(data []byte, keepAlpha bool, limit Limit) (image.Image, error) {
	photo, upright, err := decodeAny(data, limit)
	if err != nil {
		return nil, err
	}

	if !keepAlpha && !isOpaque(photo) {
		white := image.NewRGBA(photo.Bounds())
		draw.Draw(white, white.Rect, image.White, image.Point{}, draw.Src)
		draw.Draw(white, white.Rect, photo, white.Rect.Min, draw.Over)
		photo = white
	}
	if len(upright) == 0 {
		return photo, nil
	}
	return Apply(photo, upright...)
}

func isOpaque(photo image.Image) bool {
	m, ok := photo.(interface{ Opaque() bool })
	return ok && m.Opaque()
}

// decodeAny returns the pixels as they are stored, and the steps that make of them the picture to show.
func decodeAny(data []byte, limit Limit) (image.Image, []vision.Step, error) {
	switch {
	case isRawPhoto(data):
		return nil, nil, unsupported("a camera's raw photo")
	case isNetpbm(data):
		photo, err := decodeNetpbm(data, limit)
		return photo, nil, err
	case heif.Is(data):
		return decodeHEIF(data, limit)
	}
	return decodeRegistered(data, limit)
}

func decodeHEIF(data []byte, limit Limit) (image.Image, []vision.Step, error) {
	file, err := heif.Parse(bytes.NewReader(data))
	if err != nil {
		return nil, nil, undecodable("HEIF", err)
	}
	if err := limit.admit(file.Largest); err != nil {
		return nil, nil, err
	}

	photo, err := file.Decode(data)
	if errors.Is(err, heif.ErrNotInBuild) || errors.Is(err, pages.ErrNoMemory) {
		return nil, nil, fmt.Errorf("decoding %s: %w", strings.ToUpper(file.Format), err)
	}
	if err != nil {
		return nil, nil, undecodable(file.Format, err)
	}
	if file.Grey && isOpaque(photo) {
		return photo, append(file.Transforms, vision.Convert(vision.Gray)), nil
	}
	return photo, file.Transforms, nil
}

// decodeRegistered reads the formats that package image knows.
func decodeRegistered(data []byte, limit Limit) (image.Image, []vision.Step, error) {
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	var photo image.Image
	if err == nil {
		if err := limit.admit(image.Pt(header.Width, header.Height)); err != nil {
			return nil, nil, err
		}
		photo, _, err = image.Decode(bytes.NewReader(data))
	}
	if err != nil {
		return nil, nil, explain(data, format, err)
	}

	found := tagsOf(data, format)
	fixDecoderFaults(photo, format, found)
	if inks, ok := photo.(*image.CMYK); ok {
		photo, err = cmykToSRGB(inks, embeddedProfile(data))
	}
	return photo, orientationSteps(found["Orientation"]), err
}

// explain says as much as is known of why package image refused a file.
func explain(data []byte, format string, cause error) error {
	if name := cmp.Or(unsupportedFormat(data), unsupportedJPEG(data)); name != "" {
		return unsupported(name)
	}
	if errors.Is(cause, image.ErrFormat) {
		return fmt.Errorf("%w; expected %s", cause, Formats)
	}
	return undecodable(format, cause)
}

func orientationSteps(orientation uint32) []vision.Step {
	turn, ok := exifOrientations[orientation]
	if !ok {
		return nil
	}
	steps := []vision.Step{vision.Rotate(turn.degrees)}
	if turn.mirrored {
		steps = append(steps, vision.Mirror())
	}
	return steps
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

// exifOrientations say how to set upright a picture of each EXIF orientation.
var exifOrientations = map[uint32]struct {
	degrees  int
	mirrored bool
}{2: {0, true}, 3: {180, false}, 4: {180, true}, 5: {90, true}, 6: {90, false}, 7: {270, true}, 8: {270, false}}
