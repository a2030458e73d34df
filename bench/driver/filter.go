package main

import (
	"context"
	"image"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/stepspec"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

// A FilterRequest is an image and the steps for it, as the command line writes them.
type FilterRequest struct {
	Format        string
	Width, Height int
	Data          []byte
	Border        string
	Steps         []string
	Threads       int
}

func (f FilterRequest) image() image.Image {
	bounds := image.Rect(0, 0, f.Width, f.Height)
	byFormat := map[string]image.Image{
		"Gray":  &image.Gray{Pix: f.Data, Stride: f.Width, Rect: bounds},
		"RGB":   &vision.Packed{Pix: f.Data, Stride: 3 * f.Width, Rect: bounds},
		"NRGBA": &image.NRGBA{Pix: f.Data, Stride: 4 * f.Width, Rect: bounds},
		"NV21":  vision.NewFrame(vision.NV21, f.Data, f.Width, f.Height),
		"NV12":  vision.NewFrame(vision.NV12, f.Data, f.Width, f.Height),
	}
	return byFormat[f.Format]
}

// Filter stands for Load and Run: it applies the steps once, and Time then repeats that into the same result.
func (e *Engine) Filter(f FilterRequest, reply *Result) error {
	src := f.image()
	steps := []vision.Step{stepspec.Borders()[f.Border]}
	for _, text := range f.Steps {
		step, err := stepspec.Parse(text, func(image.Point) error { return nil })
		if err != nil {
			return err
		}
		steps = append(steps, step)
	}

	p, err := vision.Compile(vision.FormatOf(src), steps, append(e.options, anylane.Threads(f.Threads))...)
	if err != nil {
		return err
	}
	defer e.pipeline.Close() // the last one goes only now, so that a GPU keeps its programs
	e.pipeline = p

	dst, err := p.Apply(context.Background(), src)
	if err != nil {
		return err
	}
	e.runInto = func(ctx context.Context, _, _ anylane.Tensors) error { return p.ApplyInto(ctx, dst, src) }

	var pix []byte
	switch dst := dst.(type) {
	case *image.Gray:
		pix = dst.Pix
	case *vision.Packed:
		pix = dst.Pix
	case *image.NRGBA:
		pix = dst.Pix
	case *image.RGBA:
		pix = dst.Pix
	}
	size := dst.Bounds().Size()
	reply.Outputs = encode(anylane.Tensors{"image": tensor.Of(pix, size.Y, size.X, len(pix)/size.X/size.Y)})
	return nil
}
