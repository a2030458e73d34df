package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func reductions() family {
	return family{"Reductions", lowerings{
		"MEAN": reduce(ops.ReduceMean), "SUM": reduce(ops.ReduceSum), "REDUCE_PROD": reduce(ops.ReduceProd),
		"REDUCE_MAX": reduce(ops.ReduceMax), "REDUCE_ANY": reduce(ops.ReduceMax),
		"REDUCE_MIN": reduce(ops.ReduceMin), "REDUCE_ALL": reduce(ops.ReduceMin),
		"ARG_MAX": argReduce(false), "ARG_MIN": argReduce(true), "TOPK_V2": topK, "CUMSUM": cumulativeSum,
	}}
}

// logicalReductions has what stands for a sum and a product of bool.
var logicalReductions = map[ops.Reduction]ops.Reduction{ops.ReduceSum: ops.ReduceMax, ops.ReduceProd: ops.ReduceMin}

// reduce allows a constant axis to be listed twice, and ignores the axes of a scalar.
func reduce(kind ops.Reduction) func(*node) {
	return func(n *node) {
		read := n.in
		if kind == ops.ReduceMax || kind == ops.ReduceMin {
			read = n.inOutputScale
		}
		x := read(0)
		op := ops.Reduce{Kind: kind, KeepDims: n.options.flag(0), NoopWithEmptyAxes: true}
		if logicalKind, ok := logicalReductions[kind]; ok && x.Type == tensor.Bool {
			op.Kind = logicalKind
		}

		switch axes := n.intList(1); {
		case x.Rank() == 0:
			n.out(x)
		case !n.isComputed(1):
			n.out(n.Add(op, x, n.axisSet(n.constantInts(1, ir.Unknown), x.Rank())))
		case axes.Len() == ir.Unknown || axes.Len() > x.Rank():
			n.out(n.Add(op, x, axes))
		default:
			n.out(n.withRank(n.Add(op, x, axes), x.Rank()-axes.Len()))
		}
	}
}

func argReduce(smallest bool) func(*node) {
	return func(n *node) {
		x := n.in(0)
		axis, swap := n.fixedAxis(x, 1)
		indices := swap(n.Add(ops.ArgReduce{Axis: axis, Min: smallest}, swap(x)))
		n.outCast(n.withRank(n.Add(ops.Squeeze{}, indices, n.axisList(1)), x.Rank()-1))
	}
}

func topK(n *node) {
	if found := n.AddAll(ops.TopK{Axis: -1}, n.raw(0), n.indices(1)); found != nil {
		n.out(found[0])
		n.outCast(found[1])
	}
}

func cumulativeSum(n *node) {
	n.out(n.Add(ops.Cumulative{Exclusive: n.options.flag(0), Reverse: n.options.flag(1)}, n.in(0), n.raw(1)))
}
