package imageops

import (
	"fmt"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// FromStrided sees a vector of bytes as an image whose rows may have gaps between them. Its second input holds the
// height, the width, and the pitch: how far apart rows start.
type FromStrided struct {
	Channels int
}

// ShapeInputs implements ir.HasShapeInputs.
func (FromStrided) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (r FromStrided) Infer(in []ir.Info) ([]ir.Info, error) {
	if _, err := ir.CheckInputs(in, ir.Required("the bytes", uint8Type),
		ir.Required("the layout", ir.IndexTypes)); err != nil {
		return nil, err
	}
	bytes, err := ir.ExpectRank("the bytes", in[0], 1)
	if err != nil {
		return nil, err
	}

	layout, known := in[1].KnownInts()
	if !known {
		return ir.OneOutput(tensor.Uint8, ir.Shape{ir.Unknown, ir.Unknown, r.Channels})
	}
	if len(layout) != 3 || min(layout[0], layout[1]) < 1 || max(layout[0], layout[1]) > MaxSide {
		return nil, fmt.Errorf("the layout is %v, expected a height and a width from 1 to %d, and a pitch",
			layout, MaxSide)
	}

	shape := ir.Shape{int(layout[0]), int(layout[1]), r.Channels}
	needed, err := extent(shape, layout[2])
	if err == nil && bytes[0] != ir.Unknown && bytes[0] < needed {
		err = fmt.Errorf("an image of %v with a pitch of %d needs %d bytes, got %d", shape, layout[2], needed, bytes[0])
	}
	return []ir.Info{{Type: tensor.Uint8, Shape: shape}}, err
}

// extent returns the bytes from the start of an image to the end of its last row.
func extent(image ir.Shape, pitch int64) (int, error) {
	row := image[1] * image[2]
	if pitch < int64(row) || int64(int(pitch)) != pitch {
		return 0, fmt.Errorf("rows of %d bytes cannot start %d apart", row, pitch)
	}
	all, err := tensor.Size(tensor.Uint8, image[0], int(pitch))
	return all - int(pitch) + row, err
}

// View implements ir.Viewer.
func (r FromStrided) View(of ir.View, in []ir.Info, out ir.Shape) (ir.View, bool) {
	layout, _ := in[1].KnownInts()
	return ir.View{Shape: out, Strides: []int{int(layout[2]), r.Channels, 1}, Offset: of.Offset}, of.Contiguous(0)
}

// ToStrided is the inverse of FromStrided: it lays an image out in a vector, with the pitch that its second input
// holds. What the gaps hold is unspecified, except that a device which works in host memory leaves those of an output
// alone.
type ToStrided struct{}

// DataMovement implements ir.DataMovement.
func (ToStrided) DataMovement() {}

// ShapeInputs implements ir.HasShapeInputs.
func (ToStrided) ShapeInputs() []int { return []int{1} }

// Infer implements ir.Op.
func (ToStrided) Infer(in []ir.Info) ([]ir.Info, error) {
	if _, err := ir.CheckInputs(in, ir.Required("the image", uint8Type),
		ir.Required("the pitch", ir.IndexTypes)); err != nil {
		return nil, err
	}
	shape, err := expectImage("the image", in[0])
	if err == nil {
		err = ir.ExpectOneElement("the pitch", in[1])
	}

	size := ir.Unknown
	if pitch, known := in[1].KnownInts(); err == nil && known && shape.Known() {
		size, err = extent(shape, pitch[0])
	}
	return []ir.Info{{Type: tensor.Uint8, Shape: ir.Shape{size}}}, err
}

// Rows returns where the image goes in an output that is contiguous.
func (ToStrided) Rows(out ir.View, in []ir.Info) ir.View {
	pitch, _ := in[1].KnownInts()
	return ir.View{Shape: in[0].Shape, Strides: []int{int(pitch[0]), in[0].Shape[2], 1}, Offset: out.Offset}
}
