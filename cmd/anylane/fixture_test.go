package main

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
	"github.com/anylane/anylane/internal/npy"
	"github.com/anylane/anylane/tensor"
	"golang.org/x/image/draw"
	"google.golang.org/protobuf/encoding/protowire"
)

// ONNX's numbers for element types.
const onnxFloat, onnxUint8, onnxInt64 = 1, 2, 7

// field encodes a number, a string, or a message made of other fields.
func field(number protowire.Number, value any, more ...[]byte) []byte {
	if n, ok := value.(int); ok {
		return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
	}
	data, ok := value.([]byte)
	if !ok {
		data = []byte(value.(string))
	}
	data = append(data, slices.Concat(more...)...)
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), data)
}

// onnxInput takes a number or a name for each dimension.
func onnxInput(name string, element int, dims ...any) []byte {
	var shape []byte
	for _, d := range dims {
		kind := protowire.Number(1)
		if _, named := d.(string); named {
			kind = 2
		}
		shape = append(shape, field(1, field(kind, d))...)
	}
	return field(11, field(1, name), field(2, field(1, field(1, element), field(2, shape))))
}

// onnxOutput is a node, and an output of the graph that has the node's name.
func onnxOutput(name, operator string, operands ...string) []byte {
	node := slices.Concat(field(2, name), field(3, name), field(4, operator))
	for _, operand := range operands {
		node = append(node, field(1, operand)...)
	}
	return append(field(1, node), field(12, field(1, name))...)
}

func onnxModel(parts ...[]byte) []byte {
	return slices.Concat(field(1, 8), field(2, "test"), field(7, slices.Concat(parts...)), field(8, field(2, 17)))
}

// identity copies the input x to the output y.
func identity(element int, dims ...any) []byte {
	return onnxModel(onnxInput("x", element, dims...), onnxOutput("y", "Identity", "x"))
}

// pair has two inputs and two outputs.
func pair() []byte {
	return onnxModel(onnxInput("a", onnxFloat, "n"), onnxInput("b", onnxFloat, "n"),
		onnxOutput("difference", "Sub", "a", "b"), onnxOutput("sum", "Add", "a", "b"))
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
