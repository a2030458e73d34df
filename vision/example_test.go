package vision_test

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"log"
	"slices"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
	"github.com/anylane/anylane/vision"
)

func Example() {
	dot := image.NewGray(image.Rect(0, 0, 5, 3))
	dot.SetGray(2, 1, color.Gray{160})

	blur, err := vision.Compile(vision.FormatOf(dot), []vision.Step{vision.Gaussian(3)})
	if err != nil {
		log.Fatal(err)
	}
	defer blur.Close()
	blurred, err := blur.Apply(context.Background(), dot)
	if err != nil {
		log.Fatal(err)
	}
	for row := range slices.Chunk(blurred.(*image.Gray).Pix, 5) {
		fmt.Printf("%d\n", row)
	}
	// Output:
	// [0 10 20 10 0]
	// [0 20 40 20 0]
	// [0 10 20 10 0]
}

// Part of an image is filtered in place.
func ExamplePipeline_ApplyInto() {
	ramp := &image.Gray{Pix: []uint8{10, 60, 110, 160, 210}, Stride: 5, Rect: image.Rect(0, 0, 5, 1)}
	middle := ramp.SubImage(image.Rect(1, 0, 4, 1))

	p, err := vision.Compile(vision.Gray, []vision.Step{vision.Threshold(100, vision.Binary)})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	if err := p.ApplyInto(context.Background(), middle, middle); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d\n", ramp.Pix)
	// Output: [10 0 255 255 210]
}

// A camera's frame becomes the input of a detector.
func ExamplePipeline_Tensor() {
	p, err := vision.Compile(vision.NV21, []vision.Step{
		vision.Letterbox(416, 416, vision.Bilinear, color.Gray{114}),
		vision.Normalise(vision.Normalisation{Scale: 1, BGR: true}),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer p.Close()
	frame := vision.NewFrame(vision.NV21, make([]byte, 640*480*3/2), 640, 480)
	x, err := p.Tensor(context.Background(), frame)
	if err != nil {
		log.Fatal(err)
	}
	values, _ := tensor.Data[float32](x)
	fmt.Println(x, values[0])
	// Output: float32[1 3 416 416] 114
}

// The steps and a network compile as one model. A network from a file would come from anylane.Read.
func ExampleInput() {
	network := graph.New()
	network.Output("y", network.Relu(network.Input("x", tensor.Float32, 1, 3, 1, 1)))

	g := graph.New()
	x := vision.Input(g, "photo", vision.RGB,
		vision.Cover(1, 1, vision.Area), vision.Normalise(vision.Normalisation{Scale: 1, Mean: [3]float64{50, 50, 50}}))
	g.Output("scores", g.Call(network, x)[0])
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	photo := &vision.Packed{Pix: slices.Repeat([]uint8{200, 100, 0}, 6*4), Stride: 6 * 3, Rect: image.Rect(0, 0, 6, 4)}
	in := anylane.Tensors{}
	if err := vision.Feed(in, "photo", photo); err != nil {
		log.Fatal(err)
	}
	out, err := model.Run(context.Background(), in)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["scores"]))
	// Output: [150 50 0] <nil>
}
