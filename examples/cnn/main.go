// Cnn builds a small convolutional network in code. Its weights are set by hand, to tell which way stripes run.
//
//	go run ./examples/cnn -device gpu
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

const side = 32

func network() *graph.Graph {
	g := graph.New()
	constant := func(values []float32, shape ...int) graph.Value { return g.Const(tensor.Of(values, shape...)) }
	edges := constant([]float32{
		-1, -1, -1, 0, 0, 0, 1, 1, 1, // between rows
		-1, 0, 1, -1, 0, 1, -1, 0, 1, // between columns
	}, 2, 3, 3, 1)

	x := g.Input("images", tensor.Float32, g.Dim("batch"), side, side, 1)
	x = g.Relu(g.Add(g.Conv2D(x, edges), constant([]float32{-0.5, -0.5}, 2)))
	x = g.MaxPool2D(x, 2, 2, graph.Stride(2))
	x = g.MatMul(g.Mean(x, 1, 2), constant([]float32{2, -2, -2, 2}, 2, 2))
	g.Output("odds", g.Softmax(x, -1))
	return g
}

func main() {
	name := flag.String("device", "cpu", "cpu, gpu, auto or opencl:N")
	flag.Parse()
	if err := run(*name); err != nil {
		log.Fatal(err)
	}
}

func run(deviceName string) error {
	device, err := gpu.OpenNamed(deviceName)
	if err != nil {
		return err
	}
	defer device.Close()
	model, err := anylane.Compile(network(), anylane.On(device))
	if err != nil {
		return err
	}
	defer model.Close()

	var pixels [2 * side * side]float32
	for i := range side * side {
		row, column := i/side, i%side
		pixels[i] = float32(row / 4 % 2)              // stripes of 4 pixels that run across
		pixels[side*side+i] = float32(column / 4 % 2) // and down
	}
	out, err := model.Run(context.Background(), anylane.Tensors{"images": tensor.Of(pixels[:], 2, side, side, 1)})
	if err != nil {
		return err
	}
	odds, err := tensor.Data[float32](out["odds"])
	for i := 0; i < len(odds); i += 2 {
		fmt.Printf("image %d: %.0f%% across, %.0f%% down\n", i/2, 100*odds[i], 100*odds[i+1])
	}
	return err
}
