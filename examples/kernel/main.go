// Kernel runs an OpenCL kernel of one's own on the first device that it finds.
package main

import (
	"fmt"
	"log"

	"github.com/anylane/anylane/opencl"
)

const source = `__kernel void scale(__global float *x, float by) { x[get_global_id(0)] *= by; }`

func main() {
	device := must(opencl.Devices())[0] // or opencl.BestGPU()
	context := must(device.NewContext())
	defer context.Close()
	queue := must(context.NewQueue())
	defer queue.Close()
	program := must(context.Build(source, ""))
	defer program.Close()
	kernel := must(program.NewKernel("scale"))
	defer kernel.Close()

	x := []float32{1, 2, 3, 4}
	buffer := must(context.NewBufferFrom(opencl.ReadWrite, opencl.Bytes(x)))
	defer buffer.Close()
	check(kernel.SetArgs(buffer, float32(10)))
	check(queue.Launch(kernel, []int{len(x)}, nil, nil))
	check(queue.Read(buffer, 0, opencl.Bytes(x)))
	fmt.Println(x, "from", device)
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
