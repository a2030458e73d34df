package graph_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"regexp"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/suite"
	"github.com/anylane/anylane/tensor"
)

// A horizontal difference, rectified.
func Example() {
	g := graph.New()
	x := g.Input("x", tensor.Float32, g.Dim("n"), 1, 4, 1)
	g.Output("edges", g.Relu(g.Conv2D(x, g.Const(tensor.Of([]float32{-1, 1}, 1, 1, 2, 1)))))
	model, err := anylane.Compile(g)
	if err != nil {
		log.Fatal(err)
	}
	defer model.Close()

	out, err := model.Run(context.Background(), anylane.Tensors{"x": tensor.Of([]float32{1, 4, 2, 9}, 1, 1, 4, 1)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tensor.Data[float32](out["edges"]))
	// Output: [3 0 7] <nil>
}

func TestOperators(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 2, 2)
	image, ones := g.Reshape(x, 1, 2, -1, 1), g.Const(tensor.Of(slices.Repeat([]float32{1}, 4), 1, 2, 2, 1))
	cases := []struct {
		value graph.Value
		want  []float32
	}{
		{g.Div(g.Sub(g.Mul(x, x), x), g.Add(x, x)), []float32{0, -1.5, 1, 1.5}},
		{g.Clamp(x, 0, 3), []float32{1, 0, 3, 3}},
		{g.Cast(g.Clamp(g.Cast(x, tensor.Uint8), -1, 300), tensor.Float32), []float32{1, 254, 3, 4}},
		{g.Cast(g.Clamp(g.Cast(x, tensor.Int32), 1.5, math.Inf(1)), tensor.Float32), []float32{2, 2, 3, 4}},
		{g.Cast(g.Clamp(g.Cast(x, tensor.Int64), math.Inf(-1), math.Inf(1)), tensor.Float32), []float32{1, -2, 3, 4}},
		{g.Sigmoid(x), []float32{0.731059, 0.119203, 0.952574, 0.982014}},
		{g.Tanh(x), []float32{0.761594, -0.964028, 0.995055, 0.999329}},
		{g.Silu(x), []float32{0.731059, -0.238406, 2.857722, 3.928055}},
		{g.Gelu(x), []float32{0.841345, -0.0455, 2.99595, 3.999873}},
		{g.Cast(g.Cast(g.Sigmoid(x), tensor.Int32), tensor.Float32), []float32{0, 0, 0, 0}},
		{g.MatMul(x, g.Transpose(x)), []float32{5, -5, -5, 25}},
		{g.Softmax(x, 0), []float32{0.119203, 0.002473, 0.880797, 0.997527}},
		{g.Concat(0, g.Sum(x, 0), g.Mean(x, -1)), []float32{4, 2, -0.5, 3.5}},
		{g.Slice(x, 1, -1, 9), []float32{-2, 4}},
		{g.Conv2D(image, ones, graph.SamePadding()), []float32{6, 2, 7, 4}},
		{g.Conv2D(image, ones, graph.Padding(1, 1, 1, 1), graph.Stride(2, 1), graph.Dilation(1, 2)), []float32{-2, 1, 4, 3}},
		{g.Conv2D(g.Reshape(x, 1, 1, 2, 2), g.Reshape(ones, 2, 1, 2, 1), graph.Groups(2)), []float32{4, 2}},
		{g.MaxPool2D(image, 1, 2), []float32{1, 4}},
		{g.AveragePool2D(image, 2, 2, graph.SamePadding(), graph.Stride(1)), []float32{1.5, 1, 3.5, 4}},
	}
	for i, c := range cases {
		g.Output(fmt.Sprint(i), g.Reshape(c.value, -1))
	}
	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	out, err := model.Run(t.Context(), anylane.Tensors{"x": tensor.Of([]float32{1, -2, 3, 4}, 2, 2)})
	if err != nil {
		t.Fatal(err)
	}
	for i, c := range cases {
		if err := suite.Compare(out[fmt.Sprint(i)], tensor.Of(c.want, len(c.want)), 1e-5); err != nil {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestTheFirstMistakeNamesItsCall(t *testing.T) {
	for want, build := range map[string]func(g *graph.Graph, x graph.Value){
		`^MatMul at graph_test.go:\d+: cannot multiply \[\? 3\] by \[2 2\]`: func(g *graph.Graph, x graph.Value) {
			g.Output("y", g.Softmax(g.MatMul(x, g.Const(tensor.New(tensor.Float32, 2, 2))), 7))
		},
		`^Add at graph_test.go:\d+: the second operand is int32, expected float32`: func(g *graph.Graph, x graph.Value) {
			g.Add(x, g.Cast(x, tensor.Int32))
		},
		`^Const at .*needs 4 elements, got 1`: func(g *graph.Graph, _ graph.Value) { g.Const(tensor.Of([]float32{1}, 4)) },
		`^Conv2D at .*expected 4 dimensions`:  func(g *graph.Graph, x graph.Value) { g.Conv2D(x, x) },
		`^Relu at .*not from this graph`:      func(g *graph.Graph, _ graph.Value) { g.Relu(graph.Value{}) },
		`^Output at .*not from this graph`: func(g *graph.Graph, _ graph.Value) {
			g.Output("y", graph.New().Input("x", tensor.Bool))
		},
		`^Cast at .*not an element type`: func(g *graph.Graph, x graph.Value) { g.Cast(x, 0) },
		`two inputs are named "x"`:       func(g *graph.Graph, _ graph.Value) { g.Input("x", tensor.Bool) },
		`"z".*negative dimension`:        func(g *graph.Graph, _ graph.Value) { g.Input("z", tensor.Bool, -7) },
		`has no output`:                  func(*graph.Graph, graph.Value) {},
	} {
		g := graph.New()
		build(g, g.Input("x", tensor.Float32, g.Dim("n"), 3))
		if err := anylane.Validate(g); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAConstantMayBeReusedOnceCompiled(t *testing.T) {
	g, weights := graph.New(), tensor.New(tensor.Float32, 2, 3)
	g.Output("y", g.Add(g.Const(weights), g.Input("x", tensor.Float32)))
	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	if weights.Reset(tensor.Float32, 6, 1); model.Outputs()[0].String() != "float32[2 3]" {
		t.Errorf("the output became %v", model.Outputs()[0])
	}
}
