package vision

import (
	"cmp"
	"fmt"

	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/tensor"
)

// Convert changes the format to Gray, RGB, BGR, RGBA or NRGBA. Grey is 0.299·red + 0.587·green + 0.114·blue, or for
// YCbCr or a frame that has at most been converted, the luma as it is. A format without alpha just drops it.
func Convert(to Format) Step {
	return Step{"Convert", func(r *lowering) error {
		switch {
		case !to.isPacked():
			return fmt.Errorf("cannot convert to %v; expected Gray, RGB, BGR, RGBA or NRGBA", to)
		case to == r.format:
			return nil
		case r.decoder != nil && len(r.ops) == 0:
			r.decode(to)
			return nil
		}
		err := r.add(conversion(r.format, to))
		r.format = to
		return err
	}}
}

// Channel makes a Gray image of one channel, counted from 0 in the order of the format's name. YCbCr and frames have become RGBA.
func Channel(index int) Step {
	return Step{"Channel", func(r *lowering) error {
		if index < 0 || index >= r.format.channels() {
			return fmt.Errorf("%v has no channel %d", r.format, index)
		}
		var row imageops.ColourRow
		row[index] = 1
		err := r.add(imageops.ColourMatrix{Rows: []imageops.ColourRow{row}})
		r.format = Gray
		return err
	}}
}

// lumaWeights are those of red, green and blue in ITU-R BT.601.
var lumaWeights = [...]float64{0.299, 0.587, 0.114}

// conversion returns the matrix from one packed format to another. A row weighs four channels, and adds its last
// number.
func conversion(from, to Format) imageops.ColourMatrix {
	op := imageops.ColourMatrix{Rows: make([]imageops.ColourRow, to.channels())}
	for colour, channel := range to.colours() {
		weight := 1.0
		if to == Gray {
			weight = lumaWeights[colour]
		}
		op.Rows[channel][from.colours()[colour]] = weight
	}

	const alpha, constant = 3, 4
	switch {
	case to.channels() < 4: // alpha is dropped
	case from.channels() < 4:
		op.Rows[alpha][constant] = 255
	case to == RGBA:
		op.Rows[alpha][alpha] = 1
		op.Alpha = imageops.Premultiply
	default:
		op.Rows[alpha][alpha] = 1
		op.Alpha = imageops.Unpremultiply
	}
	return op
}

// makeOpaque sets alpha to 255, after a step that makes nonsense of it. Otherwise an opaque photo would come out
// invisible.
func (r *lowering) makeOpaque() error {
	if r.format.channels() < 4 {
		return nil
	}
	return r.add(conversion(RGB, RGBA))
}

// A Normalisation turns a level from 0 to 255 into (level·Scale − Mean) / Std. The zero value gives float32 from 0
// to 1, as [1, channels, height, width] with red first.
type Normalisation struct {
	Type         tensor.Type // Float32, or Uint8 or Int8, which are rounded and clamped
	Scale        float64     // 0 stands for 1/255, or with an integer type for 1
	Mean, Std    [3]float64  // for red, green and blue, whatever their order; grey has the first; a Std of 0 is 1
	BGR          bool        // blue comes first
	ChannelsLast bool        // the shape is [1, height, width, channels]
}

// Normalise makes a tensor for a model, with one channel for Gray and otherwise three. It is the last step. Converting
// a frame, resizing it and normalising it are together one pass.
func Normalise(n Normalisation) Step {
	return Step{"Normalise", func(r *lowering) error {
		op := imageops.ToTensor{Type: cmp.Or(n.Type, tensor.Float32)}
		scale := cmp.Or(n.Scale, 1)
		if n.Scale == 0 && op.Type == tensor.Float32 {
			scale = 1.0 / 255
		}

		channels := min(r.format.channels(), 3)
		for colour := range channels {
			if n.BGR {
				colour = channels - 1 - colour
			}
			std := cmp.Or(n.Std[colour], 1)
			op.Channels = append(op.Channels, imageops.Normalisation{
				Channel: r.format.colours()[colour], Scale: scale / std, Bias: -n.Mean[colour] / std,
			})
		}
		r.tensor = &n
		return r.add(op)
	}}
}
