package vision

import (
	"image"
	"image/color"
)

// Packed is an opaque image with three bytes for each pixel. Pix starts with the pixel at Rect.Min.
type Packed struct {
	Pix    []uint8
	Stride int // the bytes from one row to the next
	Rect   image.Rectangle
	BGR    bool // blue comes first, not red
}

// ColorModel implements image.Image.
func (*Packed) ColorModel() color.Model { return color.RGBAModel }

// Bounds implements image.Image.
func (p *Packed) Bounds() image.Rectangle { return p.Rect }

// At implements image.Image.
func (p *Packed) At(x, y int) color.Color {
	if !image.Pt(x, y).In(p.Rect) {
		return color.RGBA{}
	}
	pixel := p.from(x, y)
	order := FormatOf(p).colours()
	return color.RGBA{pixel[order[0]], pixel[order[1]], pixel[order[2]], 255}
}

// from returns the memory from a pixel onwards.
func (p *Packed) from(x, y int) []uint8 { return p.Pix[(y-p.Rect.Min.Y)*p.Stride+3*(x-p.Rect.Min.X):] }

// SubImage returns part of the image, which shares its memory.
func (p *Packed) SubImage(r image.Rectangle) image.Image {
	if r = r.Intersect(p.Rect); r.Empty() {
		return &Packed{BGR: p.BGR}
	}
	return &Packed{p.from(r.Min.X, r.Min.Y), p.Stride, r, p.BGR}
}

// A Frame is a picture from a camera or a video decoder: a byte of luma for each pixel, and two bytes of chroma for
// each square of four. Each plane starts with the pixel at Rect.Min.
type Frame struct {
	Luma, Chroma             []uint8
	LumaStride, ChromaStride int // the bytes from one row to the next
	Rect                     image.Rectangle
	Format                   Format // NV21, NV12, NV21Full or NV12Full
}

// NewFrame returns the frame that shares its memory with data, in which chroma follows luma and rows have no gaps.
// Data that is too short is an error where the frame is used.
func NewFrame(format Format, data []byte, width, height int) *Frame {
	luma := int(min(max(float64(width)*float64(height), 0), float64(len(data))))
	return &Frame{
		Luma: data[:luma], Chroma: data[luma:], LumaStride: width, ChromaStride: width + width%2,
		Rect: image.Rectangle{Max: image.Pt(width, height)}, Format: format,
	}
}

// ColorModel implements image.Image.
func (*Frame) ColorModel() color.Model { return color.RGBAModel }

// Bounds implements image.Image.
func (f *Frame) Bounds() image.Rectangle { return f.Rect }

// At implements image.Image.
func (f *Frame) At(x, y int) color.Color {
	if !image.Pt(x, y).In(f.Rect) {
		return color.RGBA{}
	}
	luma, chroma := f.from(x, y)
	rgb := f.Format.decoder(RGB).Colour(luma[0], chroma[0], chroma[1])
	return color.RGBA{rgb[0], rgb[1], rgb[2], rgb[3]}
}

// from returns the memory of each plane from a pixel onwards.
func (f *Frame) from(x, y int) (luma, chroma []uint8) {
	corner := f.Rect.Min
	return f.Luma[(y-corner.Y)*f.LumaStride+x-corner.X:],
		f.Chroma[(y>>1-corner.Y>>1)*f.ChromaStride+2*(x>>1-corner.X>>1):]
}

// SubImage returns part of the frame, which shares its memory.
func (f *Frame) SubImage(r image.Rectangle) image.Image {
	if r = r.Intersect(f.Rect); r.Empty() {
		return &Frame{Format: f.Format}
	}
	luma, chroma := f.from(r.Min.X, r.Min.Y)
	return &Frame{luma, chroma, f.LumaStride, f.ChromaStride, r, f.Format}
}
