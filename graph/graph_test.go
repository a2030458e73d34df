package graph_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/tensor"
)

func TestEdgesOfTypesAndWindows(t *testing.T) {
	g := graph.New()
	x := g.Input("x", tensor.Float32, 2, 2)
	image, ones := g.Reshape(x, 1, 2, -1, 1), g.Const(tensor.Of(slices.Repeat([]float32{1}, 4), 1, 2, 2, 1))
	cases := []struct {
		value graph.Value
		want  []float32
	}{
		{g.Cast(g.Clamp(g.Cast(x, tensor.Uint8), -1, 300), tensor.Float32), []float32{1, 254, 3, 4}},
		{g.Cast(g.Clamp(g.Cast(x, tensor.Int32), 1.5, math.Inf(1)), tensor.Float32), []float32{2, 2, 3, 4}},
		{g.Cast(g.Clamp(g.Cast(x, tensor.Int64), math.Inf(-1), math.Inf(1)), tensor.Float32), []float32{1, -2, 3, 4}},
		{g.Cast(g.Cast(g.Sigmoid(x), tensor.Int32), tensor.Float32), []float32{0, 0, 0, 0}},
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

func TestAConstantMayBeReusedOnceCompiled(t *testing.T) {
	g, weights := graph.New(), tensor.New(tensor.Float32, 2, 3)
	g.Output("y", g.Add(g.Const(weights), g.Input("x", tensor.Float32)))
	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	weights.Reset(tensor.Float32, 6, 1)
	if model.Outputs()[0].String() != "float32[2 3]" {
		t.Errorf("the output became %v", model.Outputs()[0])
	}
}

func TestValidateAllocatesNoValuesAndPacksNoWeights(t *testing.T) {
	g := graph.New()
	x, weights := g.Input("x", tensor.Float32, 1, 512, 512, 512), g.Const(tensor.New(tensor.Float32, 512, 3, 3, 512))
	g.Output("y", g.Relu(g.Conv2D(g.Conv2D(x, weights), weights)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := anylane.Validate(g); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 256<<10 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestWideIntegersKeepEveryBit(t *testing.T) {
	const odd = 1<<53 + 1 // the first that a float64 lacks
	signed, unsigned := tensor.Of([]int64{odd, -3}, 1, 1, 2, 1), tensor.Of([]uint64{1<<63 + 1, 1}, 1, 1, 2, 1)
	g := graph.New()
	s, u := g.Input("s", tensor.Int64, signed.Shape()...), g.Input("u", tensor.Uint64, unsigned.Shape()...)
	g.Output("signed pool", g.MaxPool2D(s, 1, 2))
	g.Output("unsigned pool", g.MaxPool2D(u, 1, 2))
	g.Output("unsigned mean", g.Mean(u))
	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(t.Context(), anylane.Tensors{"s": signed, "u": unsigned})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]uint64{"signed pool": odd, "unsigned pool": 1<<63 + 1, "unsigned mean": 1<<62 + 1} {
		if got := binary.NativeEndian.Uint64(out[name].Bytes()); got != want {
			t.Errorf("the %s is %d, want %d", name, got, want)
		}
	}
}

func TestARequantisedProductIsOneKernel(t *testing.T) {
	g := graph.New()
	x, zero := g.Input("x", tensor.Uint8, 9, 16), g.Scalar(tensor.Uint8, 128)
	sums := g.QuantisedMatMul(x, zero, g.Const(tensor.New(tensor.Int8, 16, 8)), graph.Value{})
	scaled := g.Mul(g.Cast(sums, tensor.Float32), g.Scalar(tensor.Float32, 0.01))
	g.Output("y", g.Quantise(scaled, g.Scalar(tensor.Float32, 0.5), zero, 0))
	model, err := anylane.Compile(g)
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()

	steps, err := model.Profile(t.Context(), anylane.Tensors{"x": tensor.New(tensor.Uint8, 9, 16)})
	for _, step := range steps {
		if step.Node != steps[0].Node || step.Kernel == "elementwise" {
			t.Errorf("got the steps %v", steps)
		}
	}
	if err != nil {
		t.Error(err)
	}
}
