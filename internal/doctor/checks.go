package doctor

import (
	"github.com/anylane/anylane/graph"
	"github.com/anylane/anylane/tensor"
)

// floatChecks has a case for each family of kernels. Odd sizes reach the edges of their blocks, and small ones let the
// reference finish quickly on a little core.
var floatChecks = []subject{
	{"1×1 convolution", func(n *network) graph.Value {
		return n.Relu(n.Add(n.Conv2D(n.input(1, 15, 17, 48), n.weights(72, 1, 1, 48)), n.bias(72)))
	}},
	{"3×3 convolution", func(n *network) graph.Value {
		return n.Conv2D(n.input(1, 14, 14, 64), n.weights(64, 3, 3, 64), graph.SamePadding())
	}},
	{"first layer", func(n *network) graph.Value {
		return n.HardSwish(n.Conv2D(n.input(1, 33, 31, 3), n.weights(16, 3, 3, 3), graph.Stride(2, 2), graph.SamePadding()))
	}},
	{"depthwise convolution", func(n *network) graph.Value {
		return n.Clamp(n.DepthwiseConv2D(n.input(1, 19, 21, 40), n.weights(40, 3, 3), graph.SamePadding()), 0, 6)
	}},
	{"matrix product", func(n *network) graph.Value { return n.Gelu(n.MatMul(n.input(37, 131), n.matrix(131, 75))) }},
	{"matrix-vector product", func(n *network) graph.Value { return n.MatMul(n.input(1, 515), n.matrix(515, 130)) }},
	{"batched product", func(n *network) graph.Value { return n.MatMul(n.input(4, 19, 32), n.input(4, 32, 21)) }},
	{"max pool", func(n *network) graph.Value {
		return n.MaxPool2D(n.input(1, 17, 15, 24), 3, 3, graph.Stride(2, 2), graph.SamePadding())
	}},
	{"element-wise chain", func(n *network) graph.Value {
		x := n.input(3, 11, 13)
		return n.Add(n.Mul(n.Sigmoid(x), n.Exp(x)), n.Tanh(n.input(11, 1)))
	}},
	{"softmax", func(n *network) graph.Value { return n.Softmax(n.input(7, 1001), 1) }},
	{"layer norm", func(n *network) graph.Value { return n.LayerNorm(n.input(9, 385), n.bias(385), n.bias(385), 1e-5) }},
	{"mean", func(n *network) graph.Value { return n.Mean(n.input(1, 7, 7, 130), 1, 2) }},
	{"transpose", func(n *network) graph.Value { return n.Transpose(n.input(5, 33, 35), 0, 2, 1) }},
	{"concatenation", func(n *network) graph.Value { return n.Concat(1, n.input(9, 5, 3), n.input(9, 6, 3)) }},
	{"resize", func(n *network) graph.Value { return n.Resize(n.input(1, 9, 11, 6), 20, 23, graph.Bilinear) }},
	{"transposed convolution", func(n *network) graph.Value {
		return n.ConvTranspose2D(n.input(1, 9, 7, 12), n.weights(10, 4, 4, 12), graph.Stride(2, 2))
	}},
	{"gather", func(n *network) graph.Value {
		return n.Gather(n.weights(50, 33), 0, n.feed(tensor.Of([]int32{49, 0, 7, 7, 23}, 5)))
	}},
}

var quantisedChecks = []subject{
	{"int8 1×1 convolution", func(n *network) graph.Value {
		return n.quantise(n.Conv2D(n.quantisedInput(1, 15, 17, 48), n.quantisedWeights(72, 1, 1, 48)))
	}},
	{"int8 3×3 convolution", func(n *network) graph.Value {
		x := n.quantisedInput(1, 13, 11, 19)
		return n.quantise(n.Conv2D(x, n.quantisedWeights(22, 3, 3, 19), graph.Stride(2, 2), graph.SamePadding()))
	}},
	{"int8 depthwise convolution", func(n *network) graph.Value {
		return n.quantise(n.DepthwiseConv2D(n.quantisedInput(1, 19, 21, 40), n.quantisedWeights(40, 3, 3), graph.SamePadding()))
	}},
	{"int8 sum", func(n *network) graph.Value {
		return n.quantise(n.Add(n.quantisedInput(7, 45), n.quantisedInput(7, 45)))
	}},
}
