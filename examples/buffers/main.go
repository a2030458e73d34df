// Buffers keeps tensors on the device. A kernel of its own converts pixels, one model finds their edges, and a second
// sums those up. Only the pixels go to the device, and only the two sums come back.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

const side = 32

const source = `__kernel void convert(__global const uchar *pixels, __global float *image) {
	image[get_global_id(0)] = pixels[get_global_id(0)] / 255.0f;
}`

func edgeDetector() *graph.Graph {
	g := graph.New()
	filters := g.Const(tensor.Of([]float32{-1, 0, 1, 0, -1, 1, 0, 0}, 2, 2, 2, 1)) // between rows, between columns
	g.Output("edges", g.Relu(g.Conv2D(g.Input("image", tensor.Float32, 1, side, side, 1), filters)))
	return g
}

func summary() *graph.Graph {
	g := graph.New()
	g.Output("sums", g.Sum(g.Input("edges", tensor.Float32, 1, side-1, side-1, 2), 1, 2))
	return g
}

func main() {
	cl := must(must(opencl.Devices())[0].NewContext()) // or that of opencl.BestGPU()
	defer cl.Close()
	device := must(gpu.Open(gpu.UseContext(cl)))
	defer device.Close()
	first := must(anylane.Compile(edgeDetector(), anylane.On(device)))
	defer first.Close()
	second := must(anylane.Compile(summary(), anylane.On(device)))
	defer second.Close()

	image := must(cl.NewBuffer(opencl.ReadWrite, 4*side*side))
	defer image.Close()
	edges := must(cl.NewBuffer(opencl.ReadWrite, 2*4*side*side))
	defer edges.Close()
	convert(cl, stripes(), image)

	in := gpu.Tensors{"image": {Buffer: image, Type: tensor.Float32, Shape: []int{1, side, side, 1}}}
	between := gpu.Tensors{"edges": {Buffer: edges}} // the run sets its type and shape
	out := gpu.Tensors{}                             // the run adds "sums", on the host
	check(gpu.Run(context.Background(), first, in, between))
	check(gpu.Run(context.Background(), second, between, out))

	sums := must(tensor.Data[float32](out["sums"].Host))
	fmt.Printf("edges: %.0f across, %.0f down\n", sums[0], sums[1])
}

// stripes returns an image with stripes of 4 pixels that run across.
func stripes() []byte {
	pixels := make([]byte, side*side)
	for i := range pixels {
		pixels[i] = byte(i / side / 4 % 2 * 255)
	}
	return pixels
}

// convert runs the program's own kernel. It waits for it, since a model's run does not.
func convert(cl *opencl.Context, pixels []byte, image *opencl.Buffer) {
	queue := must(cl.NewQueue())
	defer queue.Close()
	program := must(cl.Build(source, ""))
	defer program.Close()
	kernel := must(program.NewKernel("convert"))
	defer kernel.Close()
	frame := must(cl.NewBufferFrom(opencl.ReadOnly, pixels))
	defer frame.Close()

	check(kernel.SetArgs(frame, image))
	check(queue.Launch(kernel, []int{len(pixels)}, nil, nil))
	check(queue.Finish())
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
