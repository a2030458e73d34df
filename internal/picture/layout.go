package picture

import (
	"errors"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
	"golang.org/x/image/draw"
)

// A Layout says how one image lies in a tensor.
type Layout struct {
	Size         image.Point // a side that is left open is negative
	Channels     int         // 1 or 3
	ChannelsLast bool
	Batched      bool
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
			if l.Channels = channels; channels == ir.Unknown {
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

// Fit resizes a photo to the layout's size; with crop it keeps the proportions and cuts at the centre. One open side
// follows the photo's proportions, and with two the photo stays as it is.
func (l Layout) Fit(photo *image.RGBA, crop bool) (*image.RGBA, error) {
	size, part := l.Size, photo.Rect
	scaled := func(side, by, over int) int {
		return int(min(max(math.Round(float64(side)*float64(by)/float64(over)), 1), math.MaxInt32))
	}
	width, height := scaled(part.Dy(), size.X, size.Y), scaled(part.Dx(), size.Y, size.X)
	switch {
	case size.X < 0 && size.Y < 0, size == part.Size():
		return photo, nil
	case size.X < 0:
		size.X = scaled(size.Y, part.Dx(), part.Dy())
	case size.Y < 0:
		size.Y = scaled(size.X, part.Dy(), part.Dx())
	case crop:
		kept := image.Pt(min(width, part.Dx()), min(height, part.Dy()))
		part = image.Rectangle{Max: kept}.Add(part.Min).Add(part.Size().Sub(kept).Div(2))
	}
	if err := CheckSize(size); err != nil {
		return nil, err
	}
	return Resize(photo.SubImage(part), size, draw.BiLinear), nil
}

// Resize scales a whole image. The kernels of package draw are antialiased.
func Resize(from image.Image, size image.Point, filter draw.Scaler) *image.RGBA {
	to := image.NewRGBA(image.Rectangle{Max: size})
	filter.Scale(to, to.Rect, from, from.Bounds(), draw.Src, nil)
	return to
}

// index returns the place of a channel of a pixel, which is counted row by row.
func (l Layout) index(pixel, channel, pixels int) int {
	if l.ChannelsLast {
		return pixel*l.Channels + channel
	}
	return channel*pixels + pixel
}

// Levels maps a colour's value, from 0 to 255, to (value·Scale − Mean) / Std.
type Levels struct {
	Scale     float64
	Mean, Std [3]float64 // for red, green and blue, whatever the order of the channels; grey takes the first
	BGR       bool
}

func (v Levels) colourOf(channel, channels int) int {
	if v.BGR {
		return channels - 1 - channel
	}
	return channel
}

// Values returns the elements and the shape of the tensor for a photo, at the photo's own size.
func (l Layout) Values(photo *image.RGBA, v Levels) (values []float32, shape []int) {
	width, height := photo.Rect.Dx(), photo.Rect.Dy()
	values = make([]float32, width*height*l.Channels)
	for channel := range l.Channels {
		colour := v.colourOf(channel, l.Channels)
		var table [256]float32
		for i := range table {
			table[i] = float32((float64(i)*v.Scale - v.Mean[colour]) / v.Std[colour])
		}
		for y := range height {
			for x := range width {
				pixel := photo.Pix[y*photo.Stride+4*x:]
				level := pixel[colour]
				if l.Channels == 1 {
					level, _, _ = color.RGBToYCbCr(pixel[0], pixel[1], pixel[2])
				}
				values[l.index(y*width+x, channel, width*height)] = table[level]
			}
		}
	}
	if shape = []int{l.Channels, height, width}; l.ChannelsLast {
		shape = []int{height, width, l.Channels}
	}
	if l.Batched {
		shape = slices.Insert(shape, 0, 1)
	}
	return values, shape
}

// Image is the inverse of Layout.Values. It clamps what is out of range.
func Image(t *tensor.Tensor, v Levels) (*image.RGBA, error) {
	l, err := LayoutOf(t.Shape())
	if err != nil {
		return nil, err
	}
	values, pixels := ir.Floats(t), l.Size.X*l.Size.Y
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
