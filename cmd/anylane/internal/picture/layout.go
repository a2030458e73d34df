package picture

import (
	"context"
	"errors"
	"image"
	"image/draw"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

// A Layout says how one image lies in a tensor.
type Layout struct {
	Size         image.Point // a side that is left open is negative
	Channels     int         // 1 or 3
	ChannelsLast bool
	Batched      bool
	Limit        Limit // on the size that a photo is given
}

// LayoutOf recognises a shape, in which an open dimension is negative, as NCHW, NHWC, CHW or HWC. Where it could be
// either, the channels come first.
func LayoutOf(shape []int) (Layout, error) {
	l := Layout{Batched: len(shape) == 4 && shape[0] <= 1}
	if l.Batched {
		shape = shape[1:]
	}
	if len(shape) == 3 && !slices.Contains(shape, 0) {
		for _, channels := range []int{3, 1, ir.Unknown} {
			l.Channels = channels
			if channels == ir.Unknown {
				l.Channels = 3
			}
			if shape[0] == channels {
				l.Size = image.Pt(shape[2], shape[1])
				return l, nil
			}
			if shape[2] == channels && channels != ir.Unknown {
				l.Size, l.ChannelsLast = image.Pt(shape[1], shape[0]), true
				return l, nil
			}
		}
	}
	return l, errors.New("that is not one image of 1 or 3 channels, as NCHW, NHWC, CHW or HWC")
}

// sizeFor returns the size to which a photo is resized. One open side follows its proportions, and with two it stays.
func (l Layout) sizeFor(photo image.Point) image.Point {
	scaled := func(side, by, over int) int {
		return int(min(max(math.Round(float64(side)*float64(by)/float64(over)), 1), math.MaxInt32))
	}
	switch size := l.Size; {
	case size.X < 0 && size.Y < 0:
		return photo
	case size.X < 0:
		return image.Pt(scaled(size.Y, photo.X, photo.Y), size.Y)
	case size.Y < 0:
		return image.Pt(size.X, scaled(size.X, photo.Y, photo.X))
	}
	return l.Size
}

// index returns the place of a channel of a pixel, which is counted row by row.
func (l Layout) index(pixel, channel, pixels int) int {
	if l.ChannelsLast {
		return pixel*l.Channels + channel
	}
	return channel*pixels + pixel
}

// Normalisation maps a colour's value, from 0 to 255, to (value·Scale − Mean) / Std.
type Normalisation struct {
	Scale     float64
	Mean, Std [3]float64 // for red, green and blue, whatever the order of the channels; grey takes the first
	BGR       bool
}

func (v Normalisation) colourOf(channel, channels int) int {
	if v.BGR {
		return channels - 1 - channel
	}
	return channel
}

// Tensor returns a photo as float32, resized to the layout. With crop it keeps its proportions and is cut at the
// centre.
func (l Layout) Tensor(photo *image.RGBA, crop bool, v Normalisation) (*tensor.Tensor, error) {
	size := l.sizeFor(photo.Bounds().Size())
	if err := l.Limit.Check(size); err != nil {
		return nil, err
	}

	fit := vision.Resize
	if crop && min(l.Size.X, l.Size.Y) > 0 {
		fit = vision.Cover
	}
	steps := []vision.Step{fit(size.X, size.Y, vision.Antialiased)}
	if l.Channels == 1 {
		steps = append(steps, vision.Convert(vision.Gray))
	}

	p, err := vision.Compile(vision.FormatOf(photo), append(steps, vision.Normalise(vision.Normalisation{
		Scale: v.Scale, Mean: v.Mean, Std: v.Std, BGR: v.BGR, ChannelsLast: l.ChannelsLast,
	})))
	if err != nil {
		return nil, err
	}
	defer p.Close()
	t, err := p.Tensor(context.Background(), photo)
	if err != nil || l.Batched {
		return t, err
	}
	return tensor.OfBytes(t.Type(), t.Bytes(), t.Shape()[1:]...), nil
}

// Image is the inverse of Layout.Tensor. It clamps what is out of range.
func Image(t *tensor.Tensor, v Normalisation) (*image.RGBA, error) {
	l, err := LayoutOf(t.Shape())
	if err != nil {
		return nil, err
	}
	values := ir.ToFloat64(t)
	pixels := l.Size.X * l.Size.Y
	photo := image.NewRGBA(image.Rectangle{Max: l.Size})
	draw.Draw(photo, photo.Rect, image.Black, image.Point{}, draw.Src)
	for i := range 3 {
		channel := min(i, l.Channels-1)
		colour := v.colourOf(channel, l.Channels)
		for pixel := range pixels {
			level := (values[l.index(pixel, channel, pixels)]*v.Std[colour] + v.Mean[colour]) / v.Scale
			if level > 0 { // which NaN is not
				photo.Pix[4*pixel+v.colourOf(i, 3)] = uint8(math.Round(min(level, 255)))
			}
		}
	}
	return photo, nil
}
