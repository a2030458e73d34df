package graph_test

import (
	"context"
	"fmt"
	"log"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// show runs a graph whose input is x, and prints its output y.
func show(g *graph.Graph, x *tensor.Tensor) {
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(context.Background(), anylane.Tensors{"x": x})
	if err != nil {
		log.Fatal(err)
	}
	y, _ := tensor.Data[float32](out["y"])
	fmt.Printf("%v %.3g\n", out["y"], y)
}

// A horizontal difference, rectified.
func Example() {
	g := graph.New()
	x := g.Input("x", tensor.Float32, g.Dim("n"), 1, 4, 1)
	g.Output("y", g.Relu(g.Conv2D(x, g.Const(tensor.Of([]float32{-1, 1}, 1, 1, 2, 1)))))
	show(g, tensor.Of([]float32{1, 4, 2, 9}, 1, 1, 4, 1))
	// Output: float32[1 1 3 1] [3 0 7]
}

// The Gram matrix of x, halved, plus one.
func ExampleGraph_Gemm() {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 2, 2)
	g.Output("y", g.Gemm(0.5, x, g.Transpose(x), 1, g.Scalar(tensor.Float32, 1)))
	show(g, tensor.Of([]float32{1, 2, 3, 4}, 2, 2))
	// Output: float32[2 2] [3.5 6.5 6.5 13.5]
}

// Bytes become floats in the planes that a model file expects, all in one compiled graph.
func ExampleGraph_Call() {
	network, err := anylane.Read("../cmd/anylane/demo/upscaler.onnx")
	if err != nil {
		log.Fatal(err)
	}
	g := graph.New()
	x := g.Cast(g.Input("x", tensor.Uint8, 1, 24, 32, 3), tensor.Float32)
	planes := g.Transpose(g.Div(x, g.Scalar(tensor.Float32, 255)), 0, 3, 1, 2)
	fmt.Println(g.Call(network, planes)[0].Shape())
	// Output: [1 3 48 64]
}

func ExampleGraph_RNN() {
	g := graph.New()
	one := g.Const(tensor.Of([]float32{1}, 1, 1))
	states, _ := g.RNN(g.Input("x", tensor.Float32, g.Dim("steps"), 1, 1), graph.Cell{InputWeights: one, StateWeights: one})
	g.Output("y", states)
	show(g, tensor.Of([]float32{1, 0, 0}, 3, 1, 1))
	// Output: float32[3 1 1] [0.762 0.642 0.566]
}

func ExampleGraph_Quantise() {
	g := graph.New()
	scale, zero := g.Scalar(tensor.Float32, 0.5), g.Scalar(tensor.Uint8, 10)
	g.Output("y", g.Dequantise(g.Quantise(g.Input("x", tensor.Float32, 3), scale, zero, 0), scale, zero, 0))
	show(g, tensor.Of([]float32{-9, 0.8, 3.1}, 3))
	// Output: float32[3] [-5 1 3]
}

func ExampleGraph_Resize() {
	g := graph.New()
	g.Output("y", g.Resize(g.Input("x", tensor.Float32, 1, 1, 2, 1), 1, 5, graph.Bilinear|graph.AlignCorners))
	show(g, tensor.Of([]float32{0, 8}, 1, 1, 2, 1))
	// Output: float32[1 1 5 1] [0 2 4 6 8]
}

// The power at each frequency.
func ExampleGraph_RealFFT() {
	g := graph.New()
	spectrum := g.RealFFT(g.Input("x", tensor.Float32, 4))
	g.Output("y", g.Round(g.Sum(g.Mul(spectrum, spectrum), -1)))
	show(g, tensor.Of([]float32{2, 1, 0, 1}, 4))
	// Output: float32[3] [16 4 0]
}

// A detector predicts each box as an offset from an anchor. Decoding those and suppressing overlaps gives its detections, or the
// proposals of a two-stage detector.
func ExampleGraph_NonMaxSuppression() {
	g := graph.New()
	anchors := g.Const(tensor.Of([]float32{10, 10, 8, 8, 11, 10, 8, 8, 40, 40, 8, 8}, 3, 4)) // centre and size
	offsets := g.Input("offsets", tensor.Float32, 3, 4)
	scores := g.Input("scores", tensor.Float32, 3)

	anchor, offset := g.Split(anchors, 1, 2, 2), g.Split(offsets, 1, 2, 2)
	centres := g.Add(anchor[0], g.Mul(offset[0], anchor[1]))
	halves := g.Mul(g.Mul(g.Exp(offset[1]), anchor[1]), g.Scalar(tensor.Float32, 0.5))
	boxes := g.Concat(1, g.Sub(centres, halves), g.Add(centres, halves))
	picked := g.NonMaxSuppression(g.Unsqueeze(boxes, 0), g.Unsqueeze(scores, 0, 1), 10, 0.5, 0.3)
	g.Output("boxes", g.Gather(boxes, 0, g.Gather(picked, 1, g.Scalar(tensor.Int64, 2))))

	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()
	out, _ := model.Run(context.Background(), anylane.Tensors{
		"offsets": tensor.Of([]float32{0, 0, 0, 0, 0, 0, 0, 0, 0.5, 0, 0, 0}, 3, 4),
		"scores":  tensor.Of([]float32{0.9, 0.8, 0.7}, 3),
	})
	fmt.Println(tensor.Data[float32](out["boxes"]))
	// Output: [6 6 14 14 40 36 48 44] <nil>
}
