package ref

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// reducers has the function by which each reduction combines two elements.
var reducers = [...]ir.Func{
	ops.ReduceSum: ir.Add, ops.ReduceMean: ir.Add, ops.ReduceMax: ir.Max, ops.ReduceMin: ir.Min, ops.ReduceProd: ir.Mul,
}

func reduce(op ops.Reduce, c *call) {
	f := reducers[op.Kind]
	switch typ := c.in[0].Type(); {
	case ir.IsFloat(typ):
		reduceIn(op, c, commonFormula[float64](f), math.Inf(-1), math.Inf(1))
	case typ == tensor.Bool:
		reduceIn(op, c, commonFormula[int64](f), 0, 1)
	case ir.IsUnsigned(typ):
		reduceIn(op, c, unsigned(commonFormula[uint64](f)), 0, -1)
	default:
		low := int64(-1) << (typ.Bits() - 1)
		reduceIn(op, c, commonFormula[int64](f), low, ^low)
	}
}

func sumOfPowers(op ops.SumOfPowers, c *call) error {
	f, arguments := ir.Abs, c.in[:1]
	if op.Square {
		f, arguments = ir.Mul, []*tensor.Tensor{c.in[0], c.in[0]}
	}
	powers, err := Eval(c.ctx, ir.Map{Func: f}, arguments...)
	if err == nil {
		reduce(op.Reduce, &call{ctx: c.ctx, infos: c.infos, in: powers, out: c.out})
	}
	return err
}

func quantisedMean(op ops.QuantisedMean, c *call) error {
	scale, zeroPoint := tensor.Of([]float32{float32(op.Scale)}), tensor.Of([]float32{float32(op.ZeroPoint)})
	values, err := Eval(c.ctx, ir.Map{Func: ir.Dequantised}, c.in[0], scale, zeroPoint)
	if err == nil {
		reduce(op.Reduce, &call{ctx: c.ctx, infos: c.infos, in: values, out: c.out})
	}
	return err
}

// reduceIn takes the lowest and the highest value of the input's type.
func reduceIn[T wide](op ops.Reduce, c *call, fold formula[T], low, high T) {
	axes, _, _ := op.Axes(c.infos)
	x, kept := load[T](c.in[0]), slices.Clone(c.infos[0].Shape)
	for _, axis := range axes {
		kept[axis] = 1
	}

	identities := [...]T{ops.ReduceMax: low, ops.ReduceMin: high, ops.ReduceProd: 1}
	out := filled(identities[op.Kind], kept.Len())
	targets := ir.Dense(kept).Broadcast(c.infos[0].Shape)
	for i, at := range targets.All() {
		out[at] = fold(out[at], x[i], 0)
	}

	typ := c.in[0].Type()
	if op.Kind == ops.ReduceMean && (len(x) > 0 || ir.IsFloat(typ)) {
		count := len(x) / len(out)
		for i, sum := range out {
			out[i] = sum / T(count)
			if typ == tensor.Uint64 {
				out[i] = T(uint64(sum) / uint64(count))
			}
		}
		keepEqualValues(out, x, targets)
	}
	store(c.out[0], out)
}

// keepEqualValues makes each mean of equal values exact, although their sum may have rounded or overflowed. The view
// says to which mean each element of x belongs.
func keepEqualValues[T wide](means, x []T, targets ir.View) {
	last, varies := pages.Make[T](len(means)), pages.Make[bool](len(means))
	for i, at := range targets.All() {
		last[at] = x[i]
	}
	for i, at := range targets.All() {
		varies[at] = varies[at] || x[i] != last[at]
	}
	for i := range means {
		if len(x) > 0 && !varies[i] {
			means[i] = last[i]
		}
	}
}

// meanOf returns the mean of count values, of which those that are not listed are 0. The mean of none is 0.
func meanOf(values []float64, count float64) float64 {
	if count > 0 && count == float64(len(values)) && slices.Min(values) == slices.Max(values) {
		return values[0]
	}
	var sum float64
	for _, v := range values {
		sum += v
	}
	return sum / max(count, 1)
}
