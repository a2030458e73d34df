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
	lower func(r *recipe) error
}

// A recipe is the primitives that some steps come to, for one format.
type recipe struct {
	source  Format
	decoder *imageops.FromYCbCr // makes the first image, if that is not the first plane
	ops     []imageops.Op
	format  Format // of the result so far
	border  ops.Border
	outside color.Color
	tensor  *Normalisation // set once the result is no image
}

func lower(source Format, steps []Step) (*recipe, error) {
	if source < Gray || source > NV12Full {
		return nil, fmt.Errorf("%v is not a format", source)
	}
	r := &recipe{source: source, format: source, border: ops.BorderReplicate}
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

// decode says what luma and chroma become. Grey is the luma as it is, as in OpenCV.
func (r *recipe) decode(to Format) {
	if r.format, r.decoder = to, nil; to != Gray {
		r.decoder = new(r.source.decoder(to))
	}
}

// add appends a primitive, once it has been checked as far as it can be without an image.
func (r *recipe) add(op imageops.Op) error {
	r.ops = append(r.ops, op)
	_, err := ir.Infer(op, []ir.Info{{Type: tensor.Uint8,
		Shape: ir.Shape{ir.Unknown, ir.Unknown, r.format.channels()}}})
	return err
}

func (r *recipe) edge() imageops.Boundary {
	if r.border != ops.BorderConstant {
		return imageops.Boundary{Border: r.border}
	}
	return imageops.Boundary{Border: r.border, Colour: r.format.pixel(r.outside)}
}

// shape returns that of the result for an image of some size.
func (r *recipe) shape(height, width int) (ir.Shape, error) {
	first := ir.Info{Type: tensor.Uint8, Shape: ir.Shape{height, width, r.source.channels()}}
	if r.decoder != nil {
		first.Shape[2] = r.decoder.Channels
	}
	_, last, err := imageops.Chain{Links: r.ops}.InferAll([]ir.Info{first})
	return last.Shape, err
}

func border(name string, b ops.Border, outside color.Color) Step {
	return Step{name, func(r *recipe) error {
		r.border, r.outside = b, outside
		return nil
	}}
}

// ReplicateBorder makes the filters and warps after it repeat the pixel at the edge: aa|abcd|dd. It is the default.
func ReplicateBorder() Step { return border("ReplicateBorder", ops.BorderReplicate, nil) }

// ReflectBorder makes them mirror the image about that pixel: cb|abcd|cb. It is OpenCV's default, BORDER_REFLECT_101.
func ReflectBorder() Step { return border("ReflectBorder", ops.BorderReflect, nil) }

// ConstantBorder makes them see one colour all round the image.
func ConstantBorder(c color.Color) Step { return border("ConstantBorder", ops.BorderConstant, c) }
