package lowering

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func reductions() family {
	table := map[string]operator{
		"CumSum":       op(cumulative(false), 2, "exclusive reverse"),
		"CumProd":      op(cumulative(true), 2, "exclusive reverse"),
		"LogCumSumExp": op(func(n *node) { n.primitive(ops.LogCumSumExp{Axis: n.integer("axis", 0)}) }, 1, "axis"),
	}

	for name, formula := range map[string]func(n *node, x *ir.Value) *ir.Value{
		"ReduceSum":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceSum, x) },
		"ReduceMean":      func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceMean, x) },
		"ReduceMax":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceMax, x) },
		"ReduceMin":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceMin, x) },
		"ReduceProd":      func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceProd, x) },
		"ReduceL1":        func(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceSum, n.Map(ir.Abs, x)) },
		"ReduceSumSquare": sumOfSquares,
		"ReduceL2": func(n *node, x *ir.Value) *ir.Value {
			return n.Map(ir.Sqrt, sumOfSquares(n, n.atLeastFloat32(x)))
		},
		"ReduceLogSum": func(n *node, x *ir.Value) *ir.Value {
			return n.Map(ir.Log, n.reduced(ops.ReduceSum, n.atLeastFloat32(x)))
		},
		"ReduceLogSumExp": logSumExp,
	} {
		table[name] = op(func(n *node) { n.outLike(formula(n, n.in(0))) }, 2, "axes keepdims noop_with_empty_axes")
	}
	return family{"Reductions", table}
}

func (n *node) reduction(kind ops.Reduction, x *ir.Value, keep bool) *ir.Value {
	op := ops.Reduce{Kind: kind, KeepDims: keep, NoopWithEmptyAxes: n.flag("noop_with_empty_axes")}
	if axes := n.attributeOrInput(1, "axes"); axes != nil {
		return n.Add(op, x, axes)
	}
	return n.Add(op, x)
}

// reduced folds x as the node's axes and attributes say.
func (n *node) reduced(kind ops.Reduction, x *ir.Value) *ir.Value {
	return n.reduction(kind, x, n.integer("keepdims", 1) != 0)
}

func cumulative(product bool) func(*node) {
	return func(n *node) {
		n.primitive(ops.Cumulative{Product: product, Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")})
	}
}

func sumOfSquares(n *node, x *ir.Value) *ir.Value { return n.reduced(ops.ReduceSum, n.mul(x, x)) }

// logSumExp takes out the largest element first, so that nothing overflows, unless that one is infinite.
func logSumExp(n *node, x *ir.Value) *ir.Value {
	x = n.atLeastFloat32(x)
	largest := n.reduction(ops.ReduceMax, x, true)
	largest = n.where(n.less(n.Map(ir.Abs, largest), scalarLike(x, math.Inf(1))), largest, scalarLike(x, 0))
	log := n.Map(ir.Log, n.reduced(ops.ReduceSum, n.Map(ir.Exp, n.sub(x, largest))))
	return n.add(log, n.reshape(largest, n.shape(log)))
}

func losses() family {
	return family{"Losses", map[string]operator{
		"NegativeLogLikelihoodLoss": op(func(n *node) { n.out(n.loss(n.in(0))) }, 3, "ignore_index reduction"),
		"SoftmaxCrossEntropyLoss":   op(crossEntropy, 3, "ignore_index reduction"),
	}}
}

func crossEntropy(n *node) {
	logs := n.Add(ops.Softmax{Axis: 1, Log: true}, n.in(0))
	n.out(n.loss(logs), logs)
}

// loss weighs the log-probabilities [N, classes, ...] of the targets.
func (n *node) loss(logs *ir.Value) *ir.Value {
	targets := n.Cast(n.in(1), tensor.Int64)
	ignored := ir.Scalar(tensor.Bool, 0)
	n.requireShape("the array of targets", targets, n.dim(logs, 0), n.dimRange(logs, 2, toEnd))
	n.requireShape("the list of weights", n.optional(2), n.dim(logs, 1))

	if n.has("ignore_index") {
		ignored = n.Map(ir.Equal, targets, intScalar(n.integer("ignore_index", 0)))
		targets = n.where(ignored, intScalar(0), targets)
	}
	weights := n.expand(scalarLike(logs, 1), n.shape(targets))
	if n.optional(2) != nil {
		weights = n.Add(ops.Gather{}, n.in(2), targets)
	}

	picked := n.squeeze(n.Add(ops.GatherElements{Axis: 1}, logs, n.unsqueeze(targets, 1)), 1)
	each := n.where(ignored, scalarLike(logs, 0), n.Map(ir.Neg, n.mul(picked, weights)))
	sum := n.Add(ops.Reduce{Kind: ops.ReduceSum}, each)
	mean := n.div(sum, n.Add(ops.Reduce{Kind: ops.ReduceSum}, n.where(ignored, scalarLike(logs, 0), weights)))
	return orPlaceholder(choice(n, "reduction", "mean", map[string]*ir.Value{"none": each, "sum": sum, "mean": mean}))
}
