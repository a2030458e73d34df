package graph

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

// QuantisedMatMul is MatMul for operands of int8 or uint8, each less its zero point. The result is the exact sums, as int32. A zero
// point has its operand's type, and is a scalar or, for b, a vector with one for each column; the zero Value stands for 0.
//
// To scale the sums, Cast them and Mul, and to requantise, Quantise that. Compiling makes it all one kernel.
func (g *Graph) QuantisedMatMul(a, aZero, b, bZero Value) Value {
	return g.apply(ops.IntegerProduct{Op: ops.MatMul{}}, a, b, g.zeroPoint(aZero, a), g.zeroPoint(bZero, b))
}

// QuantisedConv2D is to Conv2D as QuantisedMatMul is to MatMul. The weights may have a zero point for each filter, and padding counts
// as the input's zero point.
func (g *Graph) QuantisedConv2D(x, xZero, weights, weightsZero Value, options ...Option) Value {
	return g.build(func(b *ir.Builder, in []*ir.Value) *ir.Value {
		lower.RequireRank(b, "the array of weights", in[1], 4)
		w := windowOf(b, 2, options, "Groups")
		return b.Add(ops.IntegerProduct{Op: ops.Conv{Window: w.Window, Groups: w.groups}}, in...)
	}, x, weights, g.zeroPoint(xZero, x), g.zeroPoint(weightsZero, weights))
}

func (g *Graph) zeroPoint(zero, operand Value) Value {
	if zero == (Value{}) {
		return g.scalar(0, operand)
	}
	return zero
}
