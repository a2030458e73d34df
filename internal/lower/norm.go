package lower

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// StdDev is √(variance + epsilon).
func StdDev(b *ir.Builder, variance *ir.Value, epsilon float64) *ir.Value {
	return b.Map(ir.Sqrt, b.Map(ir.Add, variance, ScalarLike(variance, epsilon)))
}

// BatchNorm returns what a batch norm multiplies its input by, and what it then adds. Both are at least float32, and
// must be applied so: the shift cancels the product of the mean and the factor, which float16 would round apart.
func BatchNorm(b *ir.Builder, scale, bias, mean, variance *ir.Value, epsilon float64) (factor, shift *ir.Value) {
	scale = AtLeastFloat32(b, scale)
	factor = b.Map(ir.Div, scale, StdDev(b, b.Cast(variance, scale.Type), epsilon))
	return factor, b.Map(ir.Sub, b.Cast(bias, scale.Type), b.Map(ir.Mul, b.Cast(mean, scale.Type), factor))
}

// GroupNorm normalises x [N, C, ...] and leaves it as [N, groups, rest]. 0 groups means one for each channel.
func GroupNorm(b *ir.Builder, x *ir.Value, groups int, epsilon float64) *ir.Value {
	if groups > 0 {
		channels, count := Dim(b, x, 1), ir.Ints(groups)
		Require(b, channels, ir.MultipleOf, count, "cannot divide %d channels into %d groups", channels, count)
	}
	return b.Add(ops.Norm{Epsilon: epsilon}, b.Add(ops.Reshape{}, x, ir.Ints(0, groups, -1)))
}

// LpNorm is the p-th root of a sum of p-th powers.
func LpNorm(b *ir.Builder, x *ir.Value, p int, sum func(*ir.Value) *ir.Value) *ir.Value {
	switch p {
	case 1:
		return sum(b.Map(ir.Abs, x))
	case 2:
		return b.Map(ir.Sqrt, sum(b.Map(ir.Mul, x, x)))
	}
	return b.Map(ir.Pow, sum(b.Map(ir.Pow, b.Map(ir.Abs, x), ScalarLike(x, float64(p)))), ScalarLike(x, 1/float64(p)))
}

// The norms below square their input, which would overflow float16.

// LpNormalise divides each vector along an axis by its LpNorm. One of zeros stays so.
func LpNormalise(b *ir.Builder, x *ir.Value, p, axis int) *ir.Value {
	wide := AtLeastFloat32(b, x)
	length := LpNorm(b, wide, p, func(x *ir.Value) *ir.Value {
		return b.Add(ops.Reduce{Kind: ops.ReduceSum, KeepDims: true}, x, ir.Ints(axis))
	})
	length = b.Map(ir.Where, b.Map(ir.Equal, length, ScalarLike(wide, 0)), ScalarLike(wide, 1), length)
	return b.Cast(b.Map(ir.Div, wide, length), x.Type)
}

// LocalResponseNorm is x / (bias + alpha·mean)^beta for x [N, C, ...], where the mean is of the squares in size
// neighbouring channels. It finds those by pooling x as [N, C, pixels].
func LocalResponseNorm(b *ir.Builder, x *ir.Value, size int, alpha, beta, bias float64) *ir.Value {
	wide := AtLeastFloat32(b, x)
	window := ops.Window{Size: []int{size}, Pads: []int{(size - 1) / 2, size / 2}}
	squares := b.Add(ops.Reshape{}, b.Map(ir.Mul, wide, wide), ir.Ints(0, 0, -1))
	mean := Reshape(b, b.Add(ops.Pool{Window: window, Average: true, CountIncludePad: true}, squares),
		b.Add(ir.ShapeOf{}, x))
	base := b.Map(ir.MulAdd, mean, ScalarLike(wide, alpha), ScalarLike(wide, bias))
	return b.Cast(b.Map(ir.Mul, wide, b.Map(ir.Pow, base, ScalarLike(wide, -beta))), x.Type)
}
