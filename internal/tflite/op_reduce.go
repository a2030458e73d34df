package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func reductions() family {
	return family{"Reductions", lowerings{
		"MEAN": reduce(ops.ReduceMean), "SUM": reduce(ops.ReduceSum), "REDUCE_PROD": reduce(ops.ReduceProd),
		"REDUCE_MAX": reduce(ops.ReduceMax), "REDUCE_ANY": reduce(ops.ReduceMax),
		"REDUCE_MIN": reduce(ops.ReduceMin), "REDUCE_ALL": reduce(ops.ReduceMin),
		"ARG_MAX": argReduce(false), "ARG_MIN": argReduce(true), "TOPK_V2": topK, "CUMSUM": cumulativeSum,
	}}
}

// reduce allows an axis to be listed twice, and ignores the axes of a scalar.
func reduce(kind ops.Reduction) func(*node) {
	return func(n *node) {
		read := n.in
		if kind == ops.ReduceMax || kind == ops.ReduceMin {
			read = n.inOutputScale
		}
		x := read(0)
		axes := n.constantInts(1, ir.Unknown)
		if x.Rank() == 0 {
			n.out(x)
			return
		}
		op := ops.Reduce{Kind: kind, KeepDims: n.options.flag(0), NoopWithEmptyAxes: true}
		n.out(n.Add(op, x, n.axisSet(axes, x.Rank())))
	}
}

func argReduce(smallest bool) func(*node) {
	return func(n *node) {
		axis := n.constantInts(1, 1)[0]
		n.outCast(n.Add(ops.Squeeze{}, n.Add(ops.ArgReduce{Axis: axis, Min: smallest}, n.in(0)), ints(axis)))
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
