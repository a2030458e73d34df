package lowering

import (
	"cmp"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

func activations() family {
	table := map[string]operator{
		"Clip":                  op(clip, 3, "min max"),
		"PRelu":                 op(pRelu, 2, ""),
		"Gelu":                  op(gelu, 1, "approximate"),
		"GeGLU":                 op(gatedUnit(gelu), 2, "approximate"),
		"SwiGLU":                op(gatedUnit(swishGate), 2, "alpha"),
		"Selu":                  op(selu, 1, "alpha gamma"),
		"Shrink":                op(shrink, 1, "bias lambd"),
		"Dropout":               op(dropout, 3, "ratio seed is_test").withNote(randomNote),
		"Softmax":               op(softmax(false), 1, "axis"),
		"LogSoftmax":            op(softmax(true), 1, "axis"),
		microsoft + "Gelu":      direct(ir.Map{Func: ir.Gelu}, 1),
		microsoft + "BiasGelu":  op(biased(ir.Gelu), 2, ""),
		microsoft + "FastGelu":  op(biased(ir.GeluTanh), 2, ""),
		microsoft + "QuickGelu": op(quickGelu, 1, "alpha"),
	}

	parameterNames := []string{"alpha", "beta"}
	for name, a := range parametricActivations() {
		table[name] = op(func(n *node) {
			n.out(a.formula(&n.builder, n.in(0), n.float("alpha", a.alpha), n.float("beta", a.beta)))
		}, 1, strings.Join(parameterNames[:a.parameters], " "))
	}
	return family{"Activations", table}
}

// A parametricActivation is an activation with up to two parameters. Fused operators name them too.
type parametricActivation struct {
	formula     func(b *builder, x *ir.Value, alpha, beta float64) *ir.Value
	parameters  int
	alpha, beta float64 // the defaults
}

func parametricActivations() map[string]parametricActivation {
	plain := func(f ir.Func) parametricActivation {
		return parametricActivation{formula: func(b *builder, x *ir.Value, _, _ float64) *ir.Value {
			return b.Map(f, x)
		}}
	}
	return map[string]parametricActivation{
		"Sigmoid": plain(ir.Sigmoid), "Tanh": plain(ir.Tanh), "Softplus": plain(ir.Softplus),
		"HardSwish": plain(ir.HardSwish), "Relu": {formula: relu},
		"Softsign": {formula: softsign}, "Mish": {formula: mish},
		"LeakyRelu": {leakyRelu, 1, 0.01, 0}, "Elu": {elu, 1, 1, 0}, "Celu": {celu, 1, 1, 0}, "Swish": {swish, 1, 1, 0},
		"ThresholdedRelu": {thresholdedRelu, 1, 1, 0}, "HardSigmoid": {hardSigmoid, 2, 0.2, 0.5},
	}
}

func relu(b *builder, x *ir.Value, _, _ float64) *ir.Value { return lower.Relu(&b.Builder, x) }

func softsign(b *builder, x *ir.Value, _, _ float64) *ir.Value {
	return b.div(x, b.add(b.Map(ir.Abs, x), scalarLike(x, 1)))
}

func mish(b *builder, x *ir.Value, _, _ float64) *ir.Value { return lower.Mish(&b.Builder, x) }

func leakyRelu(b *builder, x *ir.Value, alpha, _ float64) *ir.Value {
	return lower.LeakyRelu(&b.Builder, x, alpha)
}

func elu(b *builder, x *ir.Value, alpha, _ float64) *ir.Value {
	return lower.Elu(&b.Builder, x, alpha, 1)
}

func celu(b *builder, x *ir.Value, alpha, _ float64) *ir.Value {
	return lower.Elu(&b.Builder, x, alpha, 1/alpha)
}

func swish(b *builder, x *ir.Value, alpha, _ float64) *ir.Value {
	if alpha == 1 {
		return b.Map(ir.Silu, x)
	}
	return b.mul(x, b.Map(ir.Sigmoid, b.mulScalar(x, alpha)))
}

func thresholdedRelu(b *builder, x *ir.Value, alpha, _ float64) *ir.Value {
	return b.where(b.less(scalarLike(x, alpha), x), x, scalarLike(x, 0))
}

func hardSigmoid(b *builder, x *ir.Value, alpha, beta float64) *ir.Value {
	return lower.HardSigmoid(&b.Builder, x, alpha, beta)
}

func quickGelu(n *node) { n.out(swish(&n.builder, n.in(0), n.float("alpha", 1.702), 0)) }

func selu(n *node) {
	alpha := n.float("alpha", 1.6732632423543772)
	gamma := n.float("gamma", 1.0507009873554805)
	n.out(n.mulScalar(elu(&n.builder, n.in(0), alpha, 0), gamma))
}

func shrink(n *node) {
	x := n.atLeastFloat32(n.in(0))
	bias := scalarLike(x, n.float("bias", 0))
	limit := n.float("lambd", 0.5)
	above := n.where(n.less(scalarLike(x, limit), x), n.sub(x, bias), scalarLike(x, 0))
	n.outLike(n.where(n.less(x, scalarLike(x, -limit)), n.add(x, bias), above))
}

func clip(n *node) {
	x := n.in(0)
	bound := func(i int, name string) *ir.Value {
		if n.has(name) {
			return scalarLike(x, n.float(name, 0))
		} else if n.optional(i) != nil {
			return n.toScalar(n.in(i))
		}
		return nil
	}

	low, high := bound(1, "min"), bound(2, "max")
	switch {
	case low != nil && high != nil:
		x = n.Map(ir.Clamp, x, low, high)
	case low != nil:
		x = n.Map(ir.Max, x, low)
	case high != nil:
		x = n.Map(ir.Min, x, high)
	}
	n.out(x)
}

func pRelu(n *node) {
	x, slope := n.in(0), n.in(1)
	if n.opset < 7 && slope.Rank() <= 1 {
		slope = n.alongAxisOf(slope, x, 1)
	}
	n.requireBroadcast("the slope", slope, n.shape(x))
	n.out(n.Map(ir.PRelu, x, slope))
}

func gelu(n *node) {
	f := choice(n, "approximate", "none", map[string]ir.Func{"none": ir.Gelu, "tanh": ir.GeluTanh})
	n.primitive(ir.Map{Func: f})
}

func swishGate(n *node) { n.out(swish(&n.builder, n.in(0), n.float("alpha", 1), 0)) }

// gatedUnit multiplies an activation of the first input by the second.
func gatedUnit(activation func(*node)) func(*node) {
	return func(n *node) {
		gate, linear := n.in(0), n.in(1)
		n.requireShape("the second input", linear, n.shape(gate))
		n.out(n.mul(firstTensor(n.lowerAs(activation, gate)), linear))
	}
}

func biased(f ir.Func) func(*node) {
	return func(n *node) {
		n.requireShape("the bias", n.optional(1), n.dim(n.in(0), -1))
		n.out(n.Map(f, n.addOptional(n.in(0), n.optional(1))))
	}
}

func dropout(n *node) {
	x := n.in(0)
	keepAll := func() []value { return values(x, n.expand(ir.Scalar(tensor.Bool, 1), n.shape(x))) }
	training, ratio := n.optional(2), cmp.Or(n.optional(1), scalarLike(x, 0.5))
	if training == nil {
		n.outputs = keepAll()
		if n.opset < 10 {
			n.outputs[1].tensor = n.Cast(n.outputs[1].tensor, x.Type)
		}
		return
	}

	drops := n.Map(ir.And, training, n.Map(ir.Not, n.Map(ir.Equal, ratio, scalarLike(ratio, 0))))
	n.outputs = n.ifElse(drops, func() []value {
		wide, ratio := n.atLeastFloat32(x), n.toScalar(ratio)
		isKept := n.Map(ir.LessEqual, n.Cast(ratio, tensor.Float32), n.noise(false, n.shape(x)))
		share := n.sub(scalarLike(wide, 1), n.Cast(ratio, wide.Type))
		return values(n.Cast(n.div(n.mul(wide, n.Cast(isKept, wide.Type)), share), x.Type), isKept)
	}, keepAll)
}

// flattenFrom makes x a matrix whose rows hold the axes from one onwards. Unlike Flatten, it needs x to have that axis.
func (b *builder) flattenFrom(x *ir.Value, axis int) *ir.Value {
	b.require(b.rank(x), ir.AtLeast, intScalar(axis+1), "axis %d is outside the shape %v", intScalar(axis), b.shape(x))
	return b.Add(ops.Flatten{Axis: axis}, x)
}

// alongAxis applies f along the node's axis. Before opset 13 that means all the axes from it onwards, as one.
func (n *node) alongAxis(f func(x *ir.Value, axis int) *ir.Value) {
	x := n.in(0)
	if n.opset >= 13 {
		n.out(f(x, n.integer("axis", -1)))
		return
	}

	if axis := n.integer("axis", 1); isLastAxis(x, axis) {
		n.out(f(x, axis))
	} else {
		n.out(n.reshape(f(n.flattenFrom(x, axis), 1), n.shape(x)))
	}
}

func softmax(log bool) func(*node) {
	return func(n *node) {
		n.alongAxis(func(x *ir.Value, axis int) *ir.Value { return n.Add(ops.Softmax{Axis: axis, Log: log}, x) })
	}
}
