// Driver lets the Python programs in bench/ load, run and time a model. It serves JSON-RPC on standard input and
// output, and times anylane's public API alone.
//
//	engine.go, gemm.go   loading, running and timing a model or a matrix product
//	decode.go            the runs of a language model
//	filter.go            the same for image functions
//	throughput.go        concurrent runs
//	arrays.go            tensors as JSON
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/opencl"
)

func main() {
	log.SetFlags(0)
	name := flag.String("device", "cpu", "cpu, gpu or opencl:N")
	precision := flag.Uint("precision", 0, "an anylane.PrecisionMode")
	strict := flag.Bool("strict", false, "refuse to fall back to the CPU")
	flag.Parse()

	device, err := open(*name)
	options := []anylane.Option{anylane.On(device), anylane.Precision(anylane.PrecisionMode(*precision))}
	if *strict {
		options = append(options, anylane.Strict())
	}
	if err == nil {
		err = rpc.Register(&Engine{options: options})
	}
	if err != nil {
		log.Fatal(err)
	}

	jsonrpc.ServeConn(struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout})
}

func open(name string) (*gpu.Device, error) {
	switch name {
	case "cpu":
		return nil, nil
	case "gpu":
		return gpu.Open()
	}
	var index uint
	if _, err := fmt.Sscanf(name, "opencl:%d", &index); err != nil {
		return nil, fmt.Errorf("the device is %q, want cpu, gpu or opencl:N", name)
	}
	devices, err := opencl.Devices()
	if err != nil {
		return nil, err
	}
	if index >= uint(len(devices)) {
		return nil, fmt.Errorf("there is no %s: the last is opencl:%d", name, len(devices)-1)
	}
	return gpu.Open(gpu.Use(devices[index]))
}
