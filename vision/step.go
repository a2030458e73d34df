package vision

import (
	"errors"
	"fmt"
	"image/color"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// A Step is one function of a pipeline. A mistake in its arguments is reported when it is compiled.
type Step struct {
	name  string
	lower func(r *lowering) error
}

// A lowering holds the image primitives that a list of steps lowers to, for one source format.
type lowering struct {
	source       Format
	decoder      *imageops.FromYCbCr // makes the first image, if that is not the first plane
	ops          []imageops.Op
	format       Format         // of the result so far
	border       ops.Border     // for the filters and warps that follow
	borderColour color.Color    // the colour of a constant border
	tensor       *Normalisation // set once Normalise has made the result a tensor
}

func lower(source Format, steps []Step) (*lowering, error) {
	if source < Gray || source > NV12Full {
		return nil, fmt.Errorf("%v is not a format", source)
	}
	r := &lowering{source: source, format: source, border: ops.BorderReplicate}
	if !source.isPacked() {
		r.decode(RGBA)
	}

	for i, s := range steps {
		var err error
		switch {
		case s.lower == nil:
			return nil, fmt.Errorf("step %d is the zero Step", i+1)
		case r.tensor != nil:
			err = errors.New("nothing can follow Normalise")
		default:
			err = s.lower(r)
		}
		if err != nil {
			return nil, fmt.Errorf("step %d, %s: %w", i+1, s.name, err)
		}
	}
	return r, nil
}

// decode sets the format that YCbCr is converted to. Grey is the luma as it is, as in OpenCV.
func (r *lowering) decode(to Format) {
	r.format = to
	r.decoder = nil
	if to != Gray {
		r.decoder = new(r.source.decoder(to))
	}
}

// add appends a primitive, once it has been checked as far as it can be without an image.
func (r *lowering) add(op imageops.Op) error {
	r.ops = append(r.ops, op)
	anySize := ir.Info{Type: tensor.Uint8, Shape: ir.Shape{ir.Unknown, ir.Unknown, r.format.channels()}}
	_, err := ir.Infer(op, []ir.Info{anySize})
	return err
}

func (r *lowering) boundary() imageops.Boundary {
	if r.border != ops.BorderConstant {
		return imageops.Boundary{Border: r.border}
	}
	return imageops.Boundary{Border: r.border, Colour: r.format.pixel(r.borderColour)}
}

// shape returns the shape of the result for an image of some size.
func (r *lowering) shape(height, width int) (ir.Shape, error) {
	first := ir.Info{Type: tensor.Uint8, Shape: ir.Shape{height, width, r.source.channels()}}
	if r.decoder != nil {
		first.Shape[2] = r.decoder.Channels
	}
	_, last, err := imageops.Chain{Links: r.ops}.InferAll([]ir.Info{first})
	return last.Shape, err
}

func border(name string, b ops.Border, outside color.Color) Step {
	return Step{name, func(r *lowering) error {
		r.border = b
		r.borderColour = outside
		return nil
	}}
}

// ReplicateBorder makes the filters and warps after it repeat the pixel at the edge: aa|abcd|dd. It is the default.
func ReplicateBorder() Step { return border("ReplicateBorder", ops.BorderReplicate, nil) }

// ReflectBorder makes them mirror the image about that pixel: cb|abcd|cb. It is OpenCV's default, BORDER_REFLECT_101.
func ReflectBorder() Step { return border("ReflectBorder", ops.BorderReflect, nil) }

// ConstantBorder makes them see one colour all round the image.
func ConstantBorder(c color.Color) Step { return border("ConstantBorder", ops.BorderConstant, c) }
