package lowering

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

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
