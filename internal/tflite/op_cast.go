package tflite

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// cast ignores quantisation. Integers wrap round, whereas floating-point numbers saturate, with NaN as the greatest.
func cast(n *node) {
	x := n.raw(0)
	to := n.outputTensor().typ()
	if !ir.IsFloat(x.Type) || !ir.IsInteger(to) {
		n.outCast(x)
		return
	}

	x = lower.AtLeastFloat32(n.Builder, x)
	low, high := ir.IntegerRange(to)
	fits, raised := n.mapScalars(ir.Less, x, high), n.mapScalars(ir.Max, x, low)
	if to.Bits() <= 16 {
		n.outCast(n.Map(ir.Where, fits, raised, lower.ScalarLike(x, high)))
		return
	}
	// A float32 cannot hold the greatest value of a wider type.
	n.outCast(n.Map(ir.Where, fits, n.Cast(raised, to), ir.Scalar(to, high)))
}

// scaledInput is n.in(0), but also dequantises an int32, whose scale other operators ignore.
func (n *node) scaledInput() *ir.Value {
	if t := n.inputTensor(0); t.scaledInt32() {
		q, err := n.quantisation(t)
		n.Fail(err)
		return n.Add(ir.Dequantise{Granularity: q.Granularity}, n.raw(0), q.scale, q.zero)
	}
	return n.in(0)
}

func dequantise(n *node) {
	to := tensor.Float32
	if n.outputTensor().typ() == tensor.Float16 {
		to = tensor.Float16
	}
	n.out(n.Cast(n.scaledInput(), to))
}

// quantise also requantises, to and from int32 too.
func quantise(n *node) {
	from := n.inputTensor(0)
	to := n.outputTensor()
	switch {
	case from.sameScale(to):
		n.out(n.raw(0))
	case to.scaledInt32():
		q, err := n.quantisation(to)
		n.Fail(err)
		n.out(n.Add(ir.Quantise{Granularity: q.Granularity, To: tensor.Int32}, n.scaledInput(), q.scale, q.zero))
	case from.scaledInt32():
		n.out(n.scaledInput())
	default:
		n.out(n.requantised(0))
	}
}
