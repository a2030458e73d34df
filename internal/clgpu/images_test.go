package clgpu

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/bridge"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/vision"
)

// These paths reach each kernel for images, with steps that every device does exactly.
func init() {
	given := func(s *testGraph, format vision.Format, steps ...vision.Step) {
		name := fmt.Sprint("image", len(s.Inputs))
		s.Out(bridge.Unwrap(vision.Input(s.Public(), name, format, steps...)))
		s.Fail(vision.Feed(s.Inputs, name, suite.RandomImage(s.Random, format, image.Pt(11, 6))))
	}
	paths["images"] = func(s *testGraph) {
		given(s, vision.RGB, vision.ReflectBorder(), vision.Gaussian(5))
		given(s, vision.NV21, vision.Letterbox(5, 7, vision.Antialiased, nil), vision.Normalise(vision.Normalisation{}))
	}
	paths["more images"] = func(s *testGraph) {
		given(s, vision.RGBA, vision.ConstantBorder(nil), vision.Median(3), vision.Sobel(3, vision.X|vision.Y))
		given(s, vision.Gray, vision.Median(5), vision.Dilate(3), vision.Threshold(150, vision.ToZero),
			vision.Rotate(90))
		given(s, vision.YCbCr, vision.Warp([6]float64{2, 0, 1, 0.5, 1, -1}, 9, 9, vision.Nearest))
	}
}

func TestASubImageKeepsItsSurroundings(t *testing.T) {
	steps := []vision.Step{vision.Gaussian(3)}
	part := image.Rect(3, 2, 40, 9)
	var results [2]*image.Gray
	for i, options := range [][]anylane.Option{nil, on(newDriver(t, mainDevice(t), sharedCache()), backend.F32)} {
		p, err := vision.Compile(vision.Gray, steps, options...)
		check(t, err)
		results[i] = &image.Gray{Pix: bytes.Repeat([]byte{77}, 500), Stride: 50, Rect: image.Rect(0, 0, 50, 10)}
		photo := suite.RandomImage(newTestGraph().Random, vision.Gray, part.Size())
		check(t, errors.Join(p.ApplyInto(t.Context(), results[i].SubImage(part), photo), p.Close()))
	}
	if !bytes.Equal(results[0].Pix, results[1].Pix) {
		t.Errorf("got %v, but the CPU gives %v", results[1].Pix, results[0].Pix)
	}
}

func TestImages(t *testing.T) {
	suite.Images(t, 23, on(newDriver(t, mainDevice(t), sharedCache()), backend.Mixed)...)
}

// A desktop's filters work on longer runs of bytes than a phone's.
func TestImagesInDesktopBlocks(t *testing.T) {
	d := withFamily(newDriver(t, mainDevice(t), sharedCache()), opencl.NVIDIA)
	suite.Images(t, 23, on(d, backend.F32)...)
}
