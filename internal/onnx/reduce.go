package onnx

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
)

func reductions() family {
	table := map[string]operator{
		"CumSum": op(cumulate(false), 2, "exclusive reverse"), "CumProd": op(cumulate(true), 2, "exclusive reverse"),
		"LogCumSumExp": op(func(n *node) { n.primitive(ir.LogCumSumExp{Axis: n.integer("axis", 0)}) }, 1, "axis"),
	}
	for name, formula := range map[string]func(n *node, x *ir.Value) *ir.Value{
		"ReduceSum":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Sum, x) },
		"ReduceMean":      func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Mean, x) },
		"ReduceMax":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Largest, x) },
		"ReduceMin":       func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Smallest, x) },
		"ReduceProd":      func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Product, x) },
		"ReduceL1":        func(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Sum, n.Map(ir.Abs, x)) },
		"ReduceSumSquare": sumOfSquares,
		"ReduceL2":        func(n *node, x *ir.Value) *ir.Value { return n.Map(ir.Sqrt, sumOfSquares(n, n.wide(x))) },
		"ReduceLogSum":    func(n *node, x *ir.Value) *ir.Value { return n.Map(ir.Log, n.reduced(ir.Sum, n.wide(x))) },
		"ReduceLogSumExp": logSumExp,
	} {
		table[name] = op(func(n *node) { n.outLike(formula(n, n.in(0))) }, 2, "axes keepdims noop_with_empty_axes")
	}
	return family{"Reductions", table}
}

func (n *node) reduction(kind ir.Reduction, x *ir.Value, keep bool) *ir.Value {
	op := ir.Reduce{Kind: kind, KeepDims: keep, EmptyIsNone: n.flag("noop_with_empty_axes")}
	if axes := n.operand(1, "axes"); axes != nil {
		return n.Add(op, x, axes)
	}
	return n.Add(op, x)
}

// reduced folds x as the node's axes and attributes say.
func (n *node) reduced(kind ir.Reduction, x *ir.Value) *ir.Value {
	return n.reduction(kind, x, n.integer("keepdims", 1) != 0)
}

func cumulate(product bool) func(*node) {
	return func(n *node) {
		n.primitive(ir.Cumulate{Product: product, Exclusive: n.flag("exclusive"), Reverse: n.flag("reverse")})
	}
}

func sumOfSquares(n *node, x *ir.Value) *ir.Value { return n.reduced(ir.Sum, n.mul(x, x)) }

// logSumExp takes out the largest element first, so that nothing overflows, unless that one is infinite.
func logSumExp(n *node, x *ir.Value) *ir.Value {
	x = n.wide(x)
	largest := n.reduction(ir.Largest, x, true)
	largest = n.where(n.less(n.Map(ir.Abs, largest), like(x, math.Inf(1))), largest, like(x, 0))
	log := n.Map(ir.Log, n.reduced(ir.Sum, n.Map(ir.Exp, n.sub(x, largest))))
	return n.add(log, n.reshape(largest, n.shape(log)))
}
