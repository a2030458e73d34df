package lower

import "github.com/anylane/anylane/internal/ir"

// Relu is the larger of x and 0.
func Relu(b *ir.Builder, x *ir.Value) *ir.Value { return b.Map(ir.Max, x, ScalarLike(x, 0)) }

// LeakyRelu is x above zero and slope·x below.
func LeakyRelu(b *ir.Builder, x *ir.Value, slope float64) *ir.Value {
	return b.Map(ir.PRelu, x, ScalarLike(x, slope))
}

// Elu is x above zero and alpha·(exp(x·rate) − 1) below. It needs no Where, so it stays in one type.
func Elu(b *ir.Builder, x *ir.Value, alpha, rate float64) *ir.Value {
	below := b.Map(ir.Sub, b.Map(ir.Exp, MulScalar(b, b.Map(ir.Min, x, ScalarLike(x, 0)), rate)), ScalarLike(x, 1))
	return b.Map(ir.Add, Relu(b, x), MulScalar(b, below, alpha))
}

// HardSigmoid is slope·x + offset, held between 0 and 1.
func HardSigmoid(b *ir.Builder, x *ir.Value, slope, offset float64) *ir.Value {
	return b.Map(ir.Clamp, b.Map(ir.MulAdd, x, ScalarLike(x, slope), ScalarLike(x, offset)), ScalarLike(x, 0),
		ScalarLike(x, 1))
}

// Mish is x·tanh(softplus x).
func Mish(b *ir.Builder, x *ir.Value) *ir.Value {
	return b.Map(ir.Mul, x, b.Map(ir.Tanh, b.Map(ir.Softplus, x)))
}
