package tflite

import "github.com/anylane/anylane/internal/ir"

type activation func(n *node, x *ir.Value) *ir.Value

// fused are the activations that other operators' options name, by code.
var fused = []activation{func(_ *node, x *ir.Value) *ir.Value { return x }, relu, clamp(-1, 1), clamp(0, 6)}

func activations() family {
	table := lowerings{
		"HARD_SWISH": mapping(ir.HardSwish), "LOGISTIC": mapping(ir.Sigmoid), "TANH": mapping(ir.Tanh),
		"PRELU": mapping(ir.PRelu), "L2_NORMALIZATION": normalise,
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

func relu(n *node, x *ir.Value) *ir.Value { return n.with(ir.Max, x, 0) }

func clamp(low, high float64) activation {
	return func(n *node, x *ir.Value) *ir.Value { return n.with(ir.Clamp, x, low, high) }
}

func leakyRelu(n *node, x *ir.Value) *ir.Value { return n.with(ir.PRelu, x, n.options.float(0)) }

func elu(n *node, x *ir.Value) *ir.Value {
	return n.Map(ir.Add, relu(n, x), n.with(ir.Sub, n.Map(ir.Exp, n.with(ir.Min, x, 0)), 1))
}

func gelu(n *node, x *ir.Value) *ir.Value {
	if n.options.flag(0) {
		return n.Map(ir.GeluTanh, x)
	}
	return n.Map(ir.Gelu, x)
}

func softmax(n *node, x *ir.Value) *ir.Value {
	return n.Add(ir.Softmax{Axis: -1}, n.with(ir.Mul, x, n.options.float(0)))
}

func logSoftmax(n *node, x *ir.Value) *ir.Value { return n.Add(ir.Softmax{Axis: -1, Log: true}, x) }

// normalise divides by the length along the last axis, but by no less than LiteRT does.
func normalise(n *node) {
	const least = 1e-6
	x := n.in(0)
	length := n.Map(ir.Sqrt, n.Add(ir.Reduce{Kind: ir.Sum, KeepDims: true}, square(n, x), ints(-1)))
	n.outActivated(n.Map(ir.Div, x, n.with(ir.Max, length, least)), 0)
}

// localResponse sums squares over nearby channels, as the mean of a pool along them.
func localResponse(n *node, x *ir.Value) *ir.Value {
	radius := n.options.integer(0, 0)
	window := ir.Window{Size: []int{2*radius + 1}, Pads: []int{radius, radius}}
	rows := n.reshape(square(n, x), ints(-1), n.dims(x, -1, toEnd), ints(1))
	mean := n.reshape(n.Add(ir.Pool{Window: window, Average: true, CountPads: true}, rows), n.dims(x, 0, toEnd))
	base := n.with(ir.MulAdd, mean, n.options.float(2)*float64(window.Size[0]), n.options.float(1))
	return n.Map(ir.Mul, x, n.with(ir.Pow, base, -n.options.float(3)))
}
