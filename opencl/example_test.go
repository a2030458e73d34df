package opencl_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/anylane/anylane/opencl"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This runs a kernel and times it on the device.
func Example() {
	context := must(must(opencl.BestGPU()).NewContext())
	defer context.Close()
	queue := must(context.NewProfilingQueue())
	defer queue.Close()
	program := must(context.Build(`__kernel void square(__global float *x, int count) {
		int i = get_global_id(0);
		if (i < count) x[i] *= x[i];
	}`, ""))
	defer program.Close()
	kernel := must(program.NewKernel("square"))
	defer kernel.Close()
	x := []float32{1, 2, 3}
	buffer := must(context.NewBufferFrom(opencl.ReadWrite, opencl.Bytes(x)))
	defer buffer.Close()

	const group = 64
	var done opencl.Event
	defer done.Close()
	if err := kernel.SetArgs(buffer, int32(len(x))); err != nil {
		log.Fatal(err)
	}
	if err := queue.Launch(kernel, []int{(len(x) + group - 1) / group * group}, []int{group}, &done); err != nil {
		log.Fatal(err)
	}
	if err := queue.Read(buffer, 0, opencl.Bytes(x)); err != nil {
		log.Fatal(err)
	}
	times := must(done.Times())
	fmt.Println(x, "in", times.Ended-times.Started)
}

func ExampleBestGPU() {
	device, err := opencl.BestGPU()
	if failure, ok := errors.AsType[*opencl.NotFoundError](err); ok {
		fmt.Println("using the CPU:", failure.Reason)
		return
	}
	fmt.Println("using", device.Family, device.Model)
}

func ExampleDevices() {
	for _, device := range must(opencl.Devices()) {
		lanes := must(device.Lanes())
		fmt.Printf("%d %s: OpenCL %v, %d lanes (%s)\n", device.Index, device, device.Version, lanes.Size, lanes.Source)
	}
}

func ExampleOpen() {
	_, err := opencl.Open("/opt/maker/libmaker.so")
	fmt.Println(errors.Is(err, opencl.ErrNoDevice))
	// Output: true
}

func ExampleDiagnose() {
	fmt.Print(opencl.Diagnose())
}

func ExampleDiagnoseRoot() {
	report := must(opencl.DiagnoseRoot("phone")) // after: adb pull /vendor phone/vendor
	fmt.Println(report.Summary)
	if report.App != nil {
		fmt.Println(report.App.Explanation)
	}
}

func ExampleAndroidLibraries() {
	fmt.Println(opencl.AndroidLibraries()[:2])
	// Output: [libOpenCL.so libGLES_mali.so]
}

func ExampleInfo_RowPitch() {
	device := opencl.Info{ImageFromBuffer: true, PitchAlignment: 64, MaxImageWidth: 16384, MaxImageHeight: 16384}
	fmt.Println(device.RowPitch(opencl.RGBAFloat32, 200))
	// Output: 4096 <nil>
}

func ExampleBytes() {
	values := []uint16{0, 0}
	opencl.Bytes(values)[2] = 1
	fmt.Println(len(opencl.Bytes(values)), values[1] != 0)
	// Output: 4 true
}

func ExampleView() {
	memory := opencl.Bytes([]float32{1.5, 2.5}) // or what Queue.Map returns
	fmt.Println(opencl.View[float32](memory))
	// Output: [1.5 2.5]
}
