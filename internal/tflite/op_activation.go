package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

type activation func(n *node, x *ir.Value) *ir.Value

// fusedActivations are the activations that other operators' options name, by code.
var fusedActivations = []activation{func(_ *node, x *ir.Value) *ir.Value { return x }, relu, clamp(-1, 1), clamp(0, 6)}

func activations() family {
	table := lowerings{
		"HARD_SWISH": elementwise(ir.HardSwish), "LOGISTIC": elementwise(ir.Sigmoid), "TANH": elementwise(ir.Tanh),
		"PRELU": elementwise(ir.PRelu), "L2_NORMALIZATION": l2Normalise,
	}
	for name, formula := range map[string]activation{
		"RELU": relu, "RELU6": clamp(0, 6), "RELU_N1_TO_1": clamp(-1, 1), "RELU_0_TO_1": clamp(0, 1),
		"LEAKY_RELU": leakyRelu, "ELU": elu, "GELU": gelu, "SOFTMAX": softmax, "LOG_SOFTMAX": logSoftmax,
		"LOCAL_RESPONSE_NORMALIZATION": localResponse,
	} {
		table[name] = func(n *node) { n.out(formula(n, n.in(0))) }
	}
	return family{"Activations and norms", table}
}

func relu(n *node, x *ir.Value) *ir.Value { return lower.Relu(n.Builder, x) }

func clamp(low, high float64) activation {
	return func(n *node, x *ir.Value) *ir.Value { return n.mapScalars(ir.Clamp, x, low, high) }
}

func leakyRelu(n *node, x *ir.Value) *ir.Value {
	return lower.LeakyRelu(n.Builder, x, n.options.float(0))
}

func elu(n *node, x *ir.Value) *ir.Value { return lower.Elu(n.Builder, x, 1, 1) }

func gelu(n *node, x *ir.Value) *ir.Value {
	if n.options.flag(0) {
		return n.Map(ir.GeluTanh, x)
	}
	return n.Map(ir.Gelu, x)
}

func softmax(n *node, x *ir.Value) *ir.Value {
	return n.Add(ops.Softmax{Axis: -1}, lower.MulScalar(n.Builder, x, n.options.float(0)))
}

func logSoftmax(n *node, x *ir.Value) *ir.Value { return n.Add(ops.Softmax{Axis: -1, Log: true}, x) }

// l2Normalise divides by at least 1e-6. The integer kernels have no such floor, and leave a vector of zeros as it is.
func l2Normalise(n *node) {
	x := n.in(0)
	if n.inputTensor(0).quantised() || !ir.IsFloat(x.Type) {
		n.outActivated(lower.LpNormalise(n.Builder, x, 2, -1), 0)
		return
	}

	const leastNorm = 1e-6
	wide := lower.AtLeastFloat32(n.Builder, x)
	norm := n.Map(ir.Sqrt, n.Add(ops.Reduce{Kind: ops.ReduceSum, KeepDims: true}, square(n, wide), ints(-1)))
	n.outActivated(n.Cast(n.Map(ir.Div, wide, n.mapScalars(ir.Max, norm, leastNorm)), x.Type), 0)
}

// localResponse has a radius, and an alpha for the sum of the squares and not their mean.
func localResponse(n *node, x *ir.Value) *ir.Value {
	size := 2*n.options.integer(0, 0) + 1
	x = n.Add(ops.ChannelsFirst(4), x)
	bias, alpha, beta := n.options.float(1), n.options.float(2), n.options.float(3)
	return n.Add(ops.ChannelsLast(4), lower.LocalResponseNorm(n.Builder, x, size, alpha*float64(size), beta, bias))
}
