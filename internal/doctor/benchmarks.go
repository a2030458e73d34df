package doctor

import "github.com/anylane/anylane/graph"

var floatBenchmarks = []subject{
	{"MobileNetV1", func(n *network) graph.Value {
		activate := func(x graph.Value) graph.Value { return n.Clamp(x, 0, 6) }
		return mobileNet(n, n.input(1, 224, 224, 3), n.weights, activate)
	}},
	{"product of 1024³", func(n *network) graph.Value { return n.MatMul(n.input(1024, 1024), n.matrix(1024, 1024)) }},
}

var quantisedBenchmarks = []subject{
	{"int8 MobileNetV1", func(n *network) graph.Value {
		activate := func(x graph.Value) graph.Value { return n.dequantise(n.quantise(n.Relu(x))) }
		return mobileNet(n, n.quantisedInput(1, 224, 224, 3), n.quantisedWeights, activate)
	}},
}

// mobileNet has the convolutions of MobileNetV1 (Howard et al., 2017), which make 568 million multiply-adds.
func mobileNet(n *network, x graph.Value, weights func(shape ...int) graph.Value, activate func(graph.Value) graph.Value) graph.Value {
	blocks := []struct{ filters, stride int }{
		{64, 1}, {128, 2}, {128, 1}, {256, 2}, {256, 1}, {512, 2}, {512, 1}, {512, 1}, {512, 1}, {512, 1}, {512, 1}, {1024, 2}, {1024, 1},
	}
	channels := 32
	x = activate(n.Conv2D(x, weights(channels, 3, 3, 3), graph.Stride(2, 2), graph.SamePadding()))
	for _, block := range blocks {
		x = activate(n.DepthwiseConv2D(x, weights(channels, 3, 3), graph.Stride(block.stride, block.stride), graph.SamePadding()))
		x = activate(n.Conv2D(x, weights(block.filters, 1, 1, channels)))
		channels = block.filters
	}
	return n.Mean(x, 1, 2)
}
