// Sgemm computes alpha·A·B + beta·C in float32, checks one element, and says how fast that went.
//
//	go run ./examples/sgemm -device gpu -size 2048
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

const alpha, beta = 2, 0.5

func main() {
	name := flag.String("device", "cpu", "cpu, gpu, auto or opencl:N")
	size := flag.Uint("size", 1024, "the side of each matrix")
	flag.Parse()
	device := must(gpu.OpenNamed(*name))
	defer device.Close()

	g := graph.New()
	matrix := func(name, rows, columns string) graph.Value {
		return g.Input(name, tensor.Float32, g.Dim(rows), g.Dim(columns))
	}
	g.Output("d", g.Gemm(alpha, matrix("a", "m", "k"), matrix("b", "k", "n"), beta, matrix("c", "m", "n")))
	model := must(anylane.Compile(g, anylane.On(device)))
	defer model.Close()

	n := max(1, int(*size))
	a, b, c := random(n*n), random(n*n), random(n*n)
	in := anylane.Tensors{"a": tensor.Of(a, n, n), "b": tensor.Of(b, n, n), "c": tensor.Of(c, n, n)}
	out := must(model.Run(context.Background(), in)) // the first run plans, and on a GPU builds programs
	start := time.Now()
	if err := model.RunInto(context.Background(), in, out); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f GFLOP/s on %s\n", 2*float64(n*n)*float64(n)/1e9/time.Since(start).Seconds(), model.Device())

	want := beta * c[0]
	for k := range n {
		want += alpha * a[k] * b[k*n]
	}
	fmt.Printf("the first element is %g; a plain loop gives %g\n", must(tensor.Data[float32](out["d"]))[0], want)
}

func random(n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = rand.Float32()
	}
	return values
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
