package main

import (
	"bytes"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/natefinch/atomic"
	"github.com/anylane/anylane/internal/picture"
	"github.com/anylane/anylane/vision"
	"golang.org/x/image/bmp"
	"golang.org/x/image/tiff"
)

const imageExtensions = ".png, .jpg, .ppm, .pgm, .bmp or .tiff"

// imageEncoders are by extension.
var imageEncoders = map[string]func(io.Writer, image.Image) error{
	".png": standard(png.Encode), ".jpg": standard(encodeJPEG), ".jpeg": standard(encodeJPEG),
	".ppm": picture.EncodePPM, ".pgm": picture.EncodePGM,
	".bmp": standard(bmp.Encode), ".tif": standard(encodeTIFF), ".tiff": standard(encodeTIFF),
}

func keepsAlpha(file string) bool {
	return slices.Contains([]string{".png", ".tif", ".tiff"}, extension(file))
}

// standard gives an encoder only the standard library's types, for which it is fast.
func standard(encode func(io.Writer, image.Image) error) func(io.Writer, image.Image) error {
	return func(w io.Writer, m image.Image) (err error) {
		if _, packed := m.(*vision.Packed); packed {
			if m, err = picture.ApplyRGBA(m); err != nil {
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

func extension(file string) string { return strings.ToLower(filepath.Ext(file)) }

// save replaces a file only once the new one is whole.
func save(file string, encode func(io.Writer) error) error {
	var contents bytes.Buffer
	if err := encode(&contents); err != nil {
		return fmt.Errorf("writing %s: %w", file, err)
	}
	// Only a regular file can be replaced: a link, a pipe or a device must stay what it is.
	if resolved, err := filepath.EvalSymlinks(file); err == nil {
		file = resolved
	}
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return create(file, contents.Bytes(), err != nil)
	}
	return atomic.WriteFile(file, &contents)
}

// create writes where there is nothing to lose, and so with the user's umask, which the atomic write would ignore.
func create(file string, contents []byte, isNew bool) error {
	err := os.WriteFile(file, contents, 0o666)
	if err != nil && isNew {
		_ = os.Remove(file)
	}
	return err
}
