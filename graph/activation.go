package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// Relu returns the larger of x and 0.
func (g *Graph) Relu(x Value) Value { return g.unary(x, lower.Relu) }

// PRelu returns x above zero and slope·x below. The slope is broadcast.
func (g *Graph) PRelu(x, slope Value) Value { return g.elementwise(ir.PRelu, x, slope) }

// Sigmoid returns 1 / (1 + exp(−x)).
func (g *Graph) Sigmoid(x Value) Value { return g.elementwise(ir.Sigmoid, x) }

// Tanh returns the hyperbolic tangent of x.
func (g *Graph) Tanh(x Value) Value { return g.elementwise(ir.Tanh, x) }

// Silu returns x·Sigmoid(x), which is also called swish.
func (g *Graph) Silu(x Value) Value { return g.elementwise(ir.Silu, x) }

// Gelu returns x times the normal distribution function of x.
func (g *Graph) Gelu(x Value) Value { return g.elementwise(ir.Gelu, x) }

// GeluTanh returns the usual approximation of Gelu by Tanh.
func (g *Graph) GeluTanh(x Value) Value { return g.elementwise(ir.GeluTanh, x) }

// HardSwish returns x·HardSigmoid(x, 1/6, 1/2).
func (g *Graph) HardSwish(x Value) Value { return g.elementwise(ir.HardSwish, x) }

// Softplus returns log(1 + exp x).
func (g *Graph) Softplus(x Value) Value { return g.elementwise(ir.Softplus, x) }

// Mish returns x·Tanh(Softplus(x)).
func (g *Graph) Mish(x Value) Value { return g.unary(x, lower.Mish) }

// LeakyRelu returns x above zero and slope·x below.
func (g *Graph) LeakyRelu(x Value, slope float64) Value {
	return g.unaryFloat(x, func(b *ir.Builder, x *ir.Value) *ir.Value { return lower.LeakyRelu(b, x, slope) })
}

// Elu returns x above zero and alpha·(exp x − 1) below.
func (g *Graph) Elu(x Value, alpha float64) Value {
	return g.unaryFloat(x, func(b *ir.Builder, x *ir.Value) *ir.Value { return lower.Elu(b, x, alpha, 1) })
}

// HardSigmoid returns slope·x + offset, held between 0 and 1.
func (g *Graph) HardSigmoid(x Value, slope, offset float64) Value {
	return g.unaryFloat(x, func(b *ir.Builder, x *ir.Value) *ir.Value { return lower.HardSigmoid(b, x, slope, offset) })
}

// Softmax turns x into probabilities along an axis.
func (g *Graph) Softmax(x Value, axis int) Value { return g.apply(ops.Softmax{Axis: axis}, x) }

// LogSoftmax returns the logarithm of Softmax, without its underflow.
func (g *Graph) LogSoftmax(x Value, axis int) Value {
	return g.apply(ops.Softmax{Axis: axis, Log: true}, x)
}
