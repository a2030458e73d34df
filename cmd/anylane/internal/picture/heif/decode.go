package heif

import (
	"encoding/binary"
	"errors"
	"image"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/pages"
)

var errUndecodable = errors.New("its pixels cannot be decoded")

// Decode returns the primary image before its Transforms, as 8-bit RGBA. data is the whole file.
func (f *File) Decode(data []byte) (image.Image, error) {
	if !f.holdsItems(len(data)) {
		return nil, errCutShort
	}

	// A decoder holds the file, its planes and a few copies of the result, at up to 16 bits each. The bound is for coded
	// data that claims more pixels than the container does.
	const fixedBytes, bytesPerPixel = 64 << 20, 40
	memory := fixedBytes + 3*float64(len(data)) + bytesPerPixel*float64(area(f.Largest))

	code, decode := libheif(), f.decodeHEIC
	if f.Format == "avif" {
		code, decode = libavif(), f.decodeAVIF
	}
	if code == nil {
		return nil, ErrNotInBuild
	}
	s, err := newSandbox(code, memory)
	if err != nil {
		return nil, err
	}
	defer s.close()

	decoded, err := decode(s, data)
	if errors.Is(s.err, pages.ErrNoMemory) {
		return nil, s.err
	}
	return decoded, err
}

// decodeAVIF calls decode(file, fileSize, headerOnly, allFrames, *width, *height, *depth, *frames, *duration, pixels).
func (f *File) decodeAVIF(s *sandbox, data []byte) (image.Image, error) {
	// With this major brand, libavif decodes the primary image of an animation, and not its track.
	file := s.store(slices.Concat(data[:8], []byte("avif"), data[12:]))
	width, height, depth, frames := s.reserve(4), s.reserve(4), s.reserve(4), s.reserve(4)
	duration := s.store(make([]byte, 8)) // a float64
	decode := func(headerOnly, pixels uint64) bool {
		return s.call("decode", file, uint64(len(data)), headerOnly, 0, width, height, depth, frames, duration, pixels) != 0
	}
	if !decode(1, 0) || s.load(width) != f.Size.X || s.load(height) != f.Size.Y {
		return nil, errUndecodable
	}

	deep := s.load(depth) > 8
	size := 4 * uint64(area(f.Size))
	if deep {
		size *= 2
	}
	pixels := s.reserve(size)
	// Damaged AV1 data is reported as success, with neither the pixels nor their duration written.
	if !decode(0, pixels) || s.load(duration+4) == 0 {
		return nil, errUndecodable
	}

	decoded := s.bytes(pixels, size)
	result := image.NewRGBA(image.Rectangle{Max: f.Size})
	if !deep {
		copy(result.Pix, decoded)
		return result, nil
	}
	for i := range result.Pix {
		const step = math.MaxUint16 / math.MaxUint8
		result.Pix[i] = uint8((int(binary.LittleEndian.Uint16(decoded[2*i:])) + step/2) / step)
	}
	return result, nil
}

// decodeHEIC calls decode(file, fileSize, headerOnly, *width, *height, *colourSpace, *chroma, *premultiplied, pixels).
func (f *File) decodeHEIC(s *sandbox, data []byte) (image.Image, error) {
	data = f.asRGB(data)
	file := s.store(data)

	// The rows come as libheif allocates them: at least 64 pixels, and a multiple of 16 bytes.
	stride := (4*uint64(max(f.Size.X, 64)) + 15) &^ 15
	size := stride * uint64(f.Size.Y)
	pixels := s.reserve(size)
	width, height, colourSpace, chroma, premultiplied := s.reserve(4), s.reserve(4), s.reserve(4), s.reserve(4), s.reserve(4)
	const rgb = 1
	decoded := s.call("decode", file, uint64(len(data)), 0, width, height, colourSpace, chroma, premultiplied, pixels)
	if decoded == 0 || s.load(colourSpace) != rgb {
		return nil, errUndecodable
	}

	result := &image.NRGBA{Pix: slices.Clone(s.bytes(pixels, size)), Stride: int(stride), Rect: image.Rectangle{Max: f.Size}}
	if _, isPremultiplied := f.referent(f.primary, "prem"); isPremultiplied {
		return (*image.RGBA)(result), nil
	}
	return result, nil
}
