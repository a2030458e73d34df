package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/internal/testing/tinyonnx"
	"github.com/anylane/anylane/tensor"
	"golang.org/x/image/draw"
)

// identity copies the input x to the output y.
func identity(element int, dims ...any) []byte {
	return tinyonnx.Model(tinyonnx.Input("x", element, dims...), tinyonnx.Output("y", "Identity", "x"))
}

func (s *shell) writeArray(name string, t *tensor.Tensor) {
	var contents bytes.Buffer
	s.check(npy.Write(&contents, t))
	s.write(name, contents.Bytes())
}

func (s *shell) writeArchive(name string, arrays anylane.Tensors) {
	var contents bytes.Buffer
	s.check(npy.WriteArchive(&contents, arrays))
	s.write(name, contents.Bytes())
}

// writePhoto writes a 13×7 PNG whose every pixel is 255, 102, 51.
func (s *shell) writePhoto(name string) {
	photo := image.NewRGBA(image.Rect(0, 0, 13, 7))
	draw.Draw(photo, photo.Rect, image.NewUniform(color.RGBA{255, 102, 51, 255}), image.Point{}, draw.Src)
	var contents bytes.Buffer
	s.check(png.Encode(&contents, photo))
	s.write(name, contents.Bytes())
}

func (s *shell) readPhoto(name string) *image.RGBA {
	photo, err := picture.Decode(s.read(name), picture.DefaultLimit)
	s.check(err)
	return photo
}
