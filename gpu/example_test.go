package gpu_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// product returns a graph of one matrix product, and an input for it.
func product() (*graph.Graph, anylane.Tensors) {
	g := graph.New()
	g.Output("y", g.MatMul(g.Input("x", tensor.Float32, 1, 2), g.Const(tensor.Of([]float32{1, 2, 3, 4}, 2, 2))))
	return g, anylane.Tensors{"x": tensor.Of([]float32{10, 1}, 1, 2)}
}

func run(device *gpu.Device) []float32 {
	g, in := product()
	model, err := anylane.Compile(g, anylane.On(device), anylane.Precision(anylane.Mixed))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), in)
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out["y"])
	return y
}

func ExampleOpen() {
	device, err := gpu.Open()
	if err != nil {
		log.Print(err) // says what was tried and what to do; a nil device is the CPU
	}
	defer device.Close()
	fmt.Println(run(device))
	// Output: [13 24]
}

func ExampleUse() {
	all, err := opencl.Devices()
	if err != nil {
		log.Fatal(err)
	}
	device, err := gpu.Open(gpu.Use(all[0]))
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	fmt.Println(device, run(device))
}

func ExampleCache() {
	// An Android app has no cache folder that Go can find, and passes the one from Context.getCacheDir.
	device, err := gpu.Open(gpu.Cache("/data/user/0/com.example.app/cache/anylane"))
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	fmt.Println(run(device))
}

func ExampleTune() {
	device, err := gpu.Open()
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()
	run(device) // shows the device the layers and their shapes
	progress := func(done float64) { log.Printf("%.0f%%", 100*done) }
	results, err := gpu.Tune(context.Background(), device, time.Minute, progress)
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range results {
		fmt.Println(r.Layer, r.Kernel, r.Default, r.Best)
	}
	run(device) // a model that is loaded now takes the winners
}

func ExampleRun() {
	best, err := opencl.BestGPU()
	if err != nil {
		log.Fatal(err)
	}
	cl, err := best.NewContext()
	if err != nil {
		log.Fatal(err)
	}
	defer cl.Close()
	device, err := gpu.Open(gpu.UseContext(cl))
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	g, in := product()
	model, err := anylane.Compile(g, anylane.On(device))
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	buffer, err := cl.NewBuffer(opencl.ReadWrite, 2*4)
	if err != nil {
		log.Fatal(err)
	}
	defer buffer.Close()

	out := gpu.Tensors{"y": {Buffer: buffer}}
	if err := gpu.Run(context.Background(), model, gpu.Tensors{"x": {Host: in["x"]}}, out); err != nil {
		log.Fatal(err)
	}
	fmt.Println(out["y"].Type, out["y"].Shape) // the elements are in buffer, for a kernel or another model
}
