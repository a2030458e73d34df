package main

import (
	"context"
	"image"
	"image/draw"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/cmd/anylane/internal/picture"
)

const (
	// receptiveRadius is the radius of the network's receptive field, through its eight 3×3 layers. Tiles that overlap
	// by so much join without a seam.
	receptiveRadius = 8
	// tileSide keeps a layer to 20 MB, and the overlap to 8% of the work.
	tileSide = 384
)

var unitRange = picture.Normalisation{Scale: 1.0 / 255, Std: [3]float64{1, 1, 1}}

func upscalerInput(photo *image.RGBA) (anylane.Tensors, error) {
	t, err := picture.Layout{Size: photo.Rect.Size(), Channels: 3, Batched: true}.Tensor(photo, false, unitRange)
	return anylane.Tensors{"image": t}, err
}

func upscalerOutput(out anylane.Tensors) (*image.RGBA, error) {
	return picture.Image(out["upscaled"], unitRange)
}

// upscale doubles a photo tile by tile, so that the network's memory does not grow with it.
func upscale(
	ctx context.Context, model *anylane.Model, photo *image.RGBA, side int, progress func(done float64),
) (*image.RGBA, error) {
	size := photo.Rect.Size()
	out := anylane.Tensors{}
	large := image.NewRGBA(image.Rectangle{Max: size.Mul(2)})
	for y := 0; y < size.Y; y += side {
		for x := 0; x < size.X; x += side {
			tile := image.Rect(x, y, x+side, y+side).Intersect(photo.Rect)
			seen := photo.SubImage(tile.Inset(-receptiveRadius)).(*image.RGBA)
			in, err := upscalerInput(seen)
			if err == nil {
				err = model.RunInto(ctx, in, out)
			}
			if err != nil {
				return nil, err
			}
			part, err := upscalerOutput(out)
			if err != nil {
				return nil, err
			}
			to := image.Rectangle{tile.Min.Mul(2), tile.Max.Mul(2)}
			draw.Draw(large, to, part, tile.Min.Sub(seen.Rect.Min).Mul(2), draw.Src)
			progress(float64(y*size.X+tile.Max.X*tile.Dy()) / float64(size.X*size.Y))
		}
	}
	return large, nil
}
