package graph_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/anylane/anylane"
	"github.com/anylane/anylane/gpu"
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/internal/testing/suite"
	"github.com/anylane/anylane/internal/testing/testenv"
	"github.com/anylane/anylane/tensor"
)

// wave is the function of that name in testdata/expected.py.
func wave(shape ...int) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape...)
	values, _ := tensor.Data[float32](t)
	for i := range values {
		values[i] = float32(2 * math.Sin(1.7*float64(i)+float64(len(values))))
	}
	return t
}

// operators applies every operator to operands from in, and to weights.
func operators(g *graph.Graph, in func(shape ...int) graph.Value) map[string]graph.Value {
	w := func(shape ...int) graph.Value { return g.Const(wave(shape...)) }
	number := func(v float64) graph.Value { return g.Scalar(tensor.Float32, v) }
	floats := func(v []float32, shape ...int) graph.Value { return g.Const(tensor.Of(v, shape...)) }
	var none graph.Value
	x, row, image, deep, volume := in(2, 3), w(3), in(1, 3, 4, 2), in(1, 2, 1, 4), in(1, 3, 2, 3, 2)
	top, negative, lower := g.Slice(x, 0, 0, 1), g.Less(x, number(0)), g.Less(x, row)
	best, places := g.TopK(x, -1, 2)
	parts := g.Split(x, 1, 1, 2)
	pad := func(b graph.Border) graph.Value { return g.Pad(x, []int{0, 2}, []int{0, 1}, b) }
	scale, zero := floats([]float32{0.01, 0.3}, 2), g.Const(tensor.Of([]uint8{100, 7}, 2))

	cell := func(gates int) graph.Cell {
		return graph.Cell{
			InputWeights: g.Div(w(2*gates, 4), number(4)), StateWeights: w(2*gates, 2), InputBias: w(2 * gates),
			StateBias: g.Div(w(2*gates), number(2)), State: in(2, 2),
		}
	}
	joined := func(states graph.Value, last ...graph.Value) graph.Value {
		return g.Concat(0, states, g.Stack(0, last...))
	}
	backwards, long := cell(1), cell(4)
	backwards.Reverse, long.Memory = true, g.Neg(long.State)

	integer := func(v graph.Value, t tensor.Type) graph.Value {
		return g.Cast(g.Add(g.Mul(v, number(30)), number(64)), t)
	}
	whole := func(v float64) graph.Value { return g.Scalar(tensor.Uint8, v) }
	bytes, pair := integer(x, tensor.Uint8), in(2, 3, 4, 2)
	twoImages := g.Const(tensor.Of([]int32{1, 0}, 2))

	return map[string]graph.Value{
		"L2Pool2D": g.L2Pool2D(image, 2, 3),
		"MaxUnpool2D": g.MaxUnpool2D(g.MaxPool2D(pair, 2, 2, graph.Stride(2), graph.Overhang()),
			g.MaxPoolIndices2D(pair, 2, 2, graph.Stride(2), graph.Overhang()), 3, 4),
		"SpaceToBatch":         g.SpaceToBatch(pair, 3, 2),
		"BatchToSpace":         g.BatchToSpace(in(12, 1, 2, 2), 3, 2),
		"RoiPool":              g.RoiPool(pair, floats([]float32{0, 0, 3, 2, 1.2, 0.8, 2, 2}, 2, 4), twoImages, 2, 2),
		"CropAndResize":        g.CropAndResize(pair, floats([]float32{0.1, 1, 1, 0.3, -0.4, 0, 1, 1.2}, 2, 4), twoImages, 3, 4),
		"CropAndResize centre": g.CropAndResize(pair, floats([]float32{0, 0, 0.5, 1, 0, 0, 1, 1}, 2, 4), twoImages, 1, 1),
		"Range":                g.Range(number(1), g.Add(g.Largest(x, 0, 1), number(1)), number(0.5)),
		"bits": g.Stack(0, g.ShiftLeft(bytes, whole(2)), g.ShiftRight(bytes, whole(3)), g.And(bytes, whole(60)),
			g.Or(bytes, whole(60)), g.Xor(bytes, whole(60)), g.Not(bytes)),
		"QuantisedMatMul": g.QuantisedMatMul(bytes, whole(70), integer(w(3, 2), tensor.Int8), g.Const(tensor.Of([]int8{60, -3}, 2))),
		"QuantisedConv2D": g.QuantisedConv2D(integer(image, tensor.Uint8), whole(70), integer(w(3, 2, 2, 2), tensor.Int8), none,
			graph.Padding(1), graph.Stride(2)),
		"Conv2D": g.Conv2D(image, w(2, 2, 2, 1),
			graph.Stride(2, 1), graph.Padding(1), graph.Dilation(1, 2), graph.Groups(2)),
		"Conv3D":          g.Conv3D(volume, w(2, 2, 2, 2, 2), graph.Stride(2), graph.Padding(1)),
		"DepthwiseConv2D": g.DepthwiseConv2D(g.Reshape(image, 0, 0, -1, 2), w(4, 2, 3)),
		"ConvTranspose2D": g.ConvTranspose2D(deep, w(2, 3, 2, 4),
			graph.Stride(2), graph.Padding(1, 0, 1, 0), graph.OutputPadding(1)),
		"MaxPool2D":         g.MaxPool2D(image, 2, 2, graph.Stride(2), graph.Overhang()),
		"MaxPool3D":         g.MaxPool3D(volume, 2, 1, 3),
		"AveragePool2D":     g.AveragePool2D(image, 3, 2, graph.Stride(2), graph.Padding(1), graph.CountPadding()),
		"AveragePool3D":     g.AveragePool3D(volume, 2, 2, 2, graph.Stride(2), graph.Padding(1)),
		"BatchNorm":         g.BatchNorm(image, w(2), g.Neg(w(2)), g.Div(w(2), number(2)), g.Abs(w(2)), 0.1),
		"GroupNorm":         g.GroupNorm(deep, 2, w(4), g.Neg(w(4)), 0.1),
		"InstanceNorm":      g.InstanceNorm(image, none, none, 0.1),
		"LocalResponseNorm": g.LocalResponseNorm(deep, 3, 0.5, 0.75, 2),
		"DepthToSpace":      g.DepthToSpace(in(1, 2, 1, 8), 2),
		"SpaceToDepth":      g.SpaceToDepth(in(1, 2, 4, 2), 2),
		"ChannelShuffle":    g.ChannelShuffle(in(1, 1, 2, 6), 2),
		"Resize nearest":    g.Resize(image, 4, 2, graph.Nearest),
		"Resize corners":    g.Resize(image, 2, 5, graph.Bilinear|graph.AlignCorners),
		"Resize bicubic":    g.Resize(image, 4, 3, graph.Bicubic),
		"Resize antialias":  g.Resize(in(1, 5, 7, 1), 2, 3, graph.Bicubic|graph.Antialias),
		"Rescale":           g.Rescale(image, 1.5, graph.Bilinear),
		"RoiAlign": g.RoiAlign(image, floats([]float32{0.5, 0, 4, 2.5}, 1, 4),
			g.Const(tensor.Of([]int32{0}, 1)), 1, 2),
		"MatMul": g.MatMul(in(2, 2, 3), in(3, 2)),
		"Gemm":   g.Gemm(0.5, x, g.Transpose(w(2, 3)), -2, w(2)),
		"activations": g.Stack(0, g.Relu(x), g.LeakyRelu(x, 0.1), g.PRelu(x, row), g.Elu(x, 0.5), g.Sigmoid(x),
			g.HardSigmoid(x, 1.0/3, 0.5), g.Tanh(x), g.Silu(x), g.HardSwish(x), g.Gelu(x), g.GeluTanh(x), g.Softplus(x),
			g.Mish(x), g.Softmax(x, 0), g.LogSoftmax(x, -1), g.Clamp(x, -1, 0.5)),
		"arithmetic": g.Stack(0, g.Add(x, row), g.Sub(x, row), g.Mul(x, row), g.Div(x, row), g.Mod(x, row),
			g.Pow(g.Abs(x), row), g.Max(x, row), g.Min(x, row), g.Neg(x), g.Sign(x), g.Floor(x), g.Ceil(x), g.Round(x),
			g.Sqrt(g.Abs(x)), g.Exp(x), g.Log(g.Abs(x)), g.Sin(x), g.Cos(x), g.Erf(x)),
		"logic": g.Stack(0, g.Equal(x, top), g.NotEqual(x, top), g.Less(x, top), g.LessEqual(x, top), g.Greater(x, top),
			g.GreaterEqual(x, top), g.IsNaN(g.Sqrt(x)), g.And(negative, lower), g.Or(negative, lower),
			g.Xor(negative, lower)),
		"Where": g.Where(negative, x, row),
		"norms": g.Stack(0, g.LayerNorm(x, row, g.Neg(row), 0.1), g.LayerNorm(x, none, row, 0.1), g.RMSNorm(x, row, 0.1),
			g.L2Norm(x, 0)),
		"reductions": g.Stack(0, g.Sum(x, 0), g.Mean(x, 0), g.Product(x, 0), g.Largest(x, 0), g.Smallest(x, 0)),
		"places":     g.Concat(0, g.Stack(0, g.ArgMax(x, 1), g.ArgMin(x, -1)), places),
		"TopK":       best,
		"CumSum":     g.CumSum(x, 1),
		"RNN":        joined(g.RNN(in(3, 2, 4), backwards)),
		"GRU":        joined(g.GRU(in(3, 2, 4), cell(3))),
		"LSTM":       joined(g.LSTM(in(3, 2, 4), long)),
		"Quantise":   g.Dequantise(g.Quantise(x, scale, zero, 0), scale, zero, 0),
		"Tile":       g.Tile(x, 2, 2),
		"Expand":     g.Expand(g.Unsqueeze(x, 1), 1, 2, 1),
		"Split":      g.Concat(1, parts[1], parts[0]),
		"slices":     g.Concat(1, g.Slice(x, 1, 1, 9), g.StridedSlice(x, 1, 0, 3, 2), g.Reverse(x, 1)),
		"Pad":        g.Concat(0, pad(graph.Zeros), pad(graph.Replicate), pad(graph.Reflect), pad(graph.Wrap)),
		"Gather":     g.Gather(x, 1, g.Const(tensor.Of([]int32{2, -3}, 2))),
		"Scatter":    g.Scatter(x, g.Const(tensor.Of([]int64{1}, 1)), row),
		"FFT":        g.Stack(0, g.FFT(in(6, 2), 0), g.InverseFFT(in(6, 2), 0)),
		"RealFFT":    g.RealFFT(in(2, 5)),

		"InverseRealFFT": g.InverseRealFFT(in(2, 3, 2), 5),
		"NonMaxSuppression": g.Gather(g.NonMaxSuppression(
			floats([]float32{0, 0, 2, 2, 0, 0, 2, 1.8, 3, 3, 4, 4, 7, 7, 8, 8}, 1, 4, 4),
			floats([]float32{0.6, 0.9, 0.7, 0.1}, 1, 1, 4), 9, 0.5, 0.2), 1, g.Scalar(tensor.Int64, 2)),
	}
}

func TestOperatorsAgreeWithPyTorch(t *testing.T) {
	t.Run("fixed", func(t *testing.T) { agree(t, nil, false) })
	t.Run("varying", func(t *testing.T) { agree(t, nil, true) })
	t.Run("OpenCL", func(t *testing.T) {
		switch runtime.GOARCH {
		case "amd64":
			t.Setenv("ANYLANE_OPENCL", testenv.Intel(t))
		case "arm", "arm64":
			t.Setenv("ANYLANE_OPENCL", testenv.Oclgrind(t))
		default:
			t.Skip("no runtime is installed for this architecture")
		}
		device, err := gpu.OpenNamed("opencl:0", gpu.Cache(""))
		if err != nil {
			t.Fatal(err)
		}
		defer device.Close()
		agree(t, device, false)
	})
}

func agree(t *testing.T, device *anylane.Device, varying bool) {
	var wanted map[string]struct {
		Shape  []int
		Values []float32
	}
	data, err := os.ReadFile("testdata/expected.json")
	if err == nil {
		err = json.Unmarshal(data, &wanted)
	}
	if err != nil {
		t.Fatal(err)
	}
	g, in := graph.New(), anylane.Tensors{}
	results := operators(g, func(shape ...int) graph.Value {
		name := fmt.Sprint("in", len(in))
		in[name] = wave(shape...)
		if varying {
			shape = slices.Repeat([]int{g.Dim("any")}, len(shape))
		}
		return g.Input(name, tensor.Float32, shape...)
	})
	for name, v := range results {
		g.Output(name, g.Cast(v, tensor.Float32))
	}
	model, err := anylane.Compile(g, anylane.On(device))
	if err != nil {
		t.Fatal(err)
	}
	defer model.Close()
	out, err := model.Run(t.Context(), in)
	if err != nil || len(out) != len(wanted) {
		t.Fatalf("got %d of %d results and error %v", len(out), len(wanted), err)
	}
	for name, want := range wanted {
		if err := suite.Compare(out[name], tensor.Of(want.Values, want.Shape...), 1e-5); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
