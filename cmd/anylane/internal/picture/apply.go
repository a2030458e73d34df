package picture

import (
	"context"
	"image"
	"slices"

	"github.com/anylane/anylane/vision"
)

// Apply runs some steps once, on the CPU.
func Apply(m image.Image, steps ...vision.Step) (image.Image, error) {
	p, err := vision.Compile(vision.FormatOf(m), steps)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	return p.Apply(context.Background(), m)
}

// ApplyRGBA is Apply for a result in RGBA.
func ApplyRGBA(m image.Image, steps ...vision.Step) (*image.RGBA, error) {
	m, err := Apply(m, append(slices.Clip(steps), vision.Convert(vision.RGBA))...)
	rgba, _ := m.(*image.RGBA)
	return rgba, err
}
