package picture

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"io"

	"github.com/anylane/anylane/vision"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

// Extensions names the keys of Encoders.
const Extensions = ".png, .jpg, .ppm, .pgm, .bmp or .tiff"

// An Encoder writes one format of image file.
type Encoder struct {
	KeepsAlpha  bool
	encode      func(io.Writer, image.Image) error
	withProfile func(file []byte, p Profile) []byte // nil if the format holds none
}

var (
	pngEncoder  = &Encoder{encode: standard(png.Encode), withProfile: pngWithProfile, KeepsAlpha: true}
	jpegEncoder = &Encoder{encode: standard(encodeJPEG), withProfile: jpegWithProfile}
	tiffEncoder = &Encoder{encode: standard(encodeTIFF), withProfile: tiffWithProfile, KeepsAlpha: true}
)

// Encoders are by extension.
var Encoders = map[string]*Encoder{
	".png": pngEncoder,
	".jpg": jpegEncoder, ".jpeg": jpegEncoder,
	".tif": tiffEncoder, ".tiff": tiffEncoder,
	".bmp": {encode: standard(bmp.Encode)}, // few readers use the profile that its last version can hold
	".ppm": {encode: encodePPM},
	".pgm": {encode: encodePGM},
}

// Encode writes an image with its profile. It converts the image to sRGB instead if the format holds no profile, or if
// the profile is for grey and the image in colour, or the reverse.
func (e *Encoder) Encode(w io.Writer, m image.Image, p Profile) error {
	if !e.canCarry(p, m) {
		converted, err := p.ToSRGB(m)
		if err != nil {
			return err
		}
		return e.encode(w, converted)
	}

	var file bytes.Buffer
	if err := e.encode(&file, m); err != nil {
		return err
	}
	_, err := w.Write(e.withProfile(file.Bytes(), p))
	return err
}

func (e *Encoder) canCarry(p Profile, m image.Image) bool {
	switch {
	case e.withProfile == nil:
		return false
	case p.icc == nil, p.fromGamma && e == pngEncoder: // PNG's own chunks suit grey and colour alike
		return true
	}
	isGrey := vision.FormatOf(m) == vision.Gray
	return isGrey == (p.model() == modelGrey)
}

// standard gives an encoder only the standard library's types, for which it is fast.
func standard(encode func(io.Writer, image.Image) error) func(io.Writer, image.Image) error {
	return func(w io.Writer, m image.Image) (err error) {
		if _, packed := m.(*vision.Packed); packed {
			if m, err = ApplyRGBA(m); err != nil {
				return err
			}
		}
		return encode(w, m)
	}
}

func encodeTIFF(w io.Writer, m image.Image) error {
	return tiff.Encode(w, m, &tiff.Options{Compression: tiff.Deflate})
}

func encodeJPEG(w io.Writer, m image.Image) error {
	return jpeg.Encode(w, m, &jpeg.Options{Quality: 95})
}
