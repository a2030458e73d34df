package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func reduce(op ir.Reduce, c *call) {
	f := [...]ir.Func{
		ir.Sum: ir.Add, ir.Mean: ir.Add, ir.Largest: ir.Max, ir.Smallest: ir.Min, ir.Product: ir.Mul,
	}[op.Kind]
	switch typ := c.in[0].Type(); {
	case ir.IsFloat(typ):
		reduceIn(op, c, shared[float64](f), math.Inf(-1), math.Inf(1))
	case typ == tensor.Bool:
		reduceIn(op, c, shared[int64](f), 0, 1)
	case ir.IsUnsigned(typ):
		reduceIn(op, c, unsigned(shared[uint64](f)), 0, -1)
	default:
		low := int64(-1) << (typ.Bits() - 1)
		reduceIn(op, c, shared[int64](f), low, ^low)
	}
}

func reduceIn[T wide](op ir.Reduce, c *call, fold formula[T], low, high T) {
	axes, _, _ := op.Axes(c.infos)
	x, kept := load[T](c.in[0]), slices.Clone(c.infos[0].Shape)
	for _, axis := range axes {
		kept[axis] = 1
	}
	start := [...]T{ir.Largest: low, ir.Smallest: high, ir.Product: 1}[op.Kind]
	out := filled(start, kept.Len())
	for i, at := range ir.Dense(kept).Broadcast(c.infos[0].Shape).All() {
		out[at] = fold(out[at], x[i], 0)
	}
	if typ := c.in[0].Type(); op.Kind == ir.Mean && (len(x) > 0 || ir.IsFloat(typ)) {
		count := len(x) / len(out)
		for i, sum := range out {
			if out[i] = sum / T(count); typ == tensor.Uint64 {
				out[i] = T(uint64(sum) / uint64(count))
			}
		}
	}
	store(c.out[0], out)
}
