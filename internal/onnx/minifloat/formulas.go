package minifloat

import (
	"math"
	"math/bits"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
	"github.com/anylane/anylane/tensor"
)

// These formulas use only functions that every device has in vectors, and each of their operations is exact.

// Decode looks up the values of codes, as float32.
func (f Format) Decode(b *ir.Builder, codes *ir.Value) *ir.Value {
	values := f.Values()
	return b.Add(ops.Gather{}, ir.Const(tensor.Of(values, len(values))), b.Cast(codes, tensor.Int32))
}

// powerBelow returns the greatest power of two that is not above x, among least and its multiples by up to 2^binades at
// least. It returns least if there is none. It is a binary search, since not every device can read a float's bits.
func powerBelow(b *ir.Builder, x, least *ir.Value, binades int) *ir.Value {
	power := least
	for stride := 1 << bits.Len(uint(binades)) / 2; stride > 0; stride /= 2 {
		higher := lower.MulScalar(b, power, math.Ldexp(1, stride))
		power = b.Map(ir.Where, b.Map(ir.Less, x, higher), power, higher)
	}
	return power
}

// Round rounds x, which is float32 or float64, to the nearest value of the format, or of two to the even one. With
// saturate, what is too large becomes the largest. It is not for E8M0.
func (f Format) Round(b *ir.Builder, x *ir.Value, saturate bool) *ir.Value {
	number := func(v float64) *ir.Value { return lower.ScalarLike(x, v) }
	largest := f.largestValue()
	saturate = saturate || f.specials == onlyFinite
	if saturate {
		x = b.Map(ir.Clamp, x, number(-largest), number(largest))
	}

	power := powerBelow(b, b.Map(ir.Abs, x), number(math.Ldexp(1, f.leastExponent)), math.Ilogb(largest)-f.leastExponent)
	step := lower.MulScalar(b, power, math.Ldexp(1, -f.mantissaBits))
	y := b.Map(ir.Mul, b.Map(ir.Round, b.Map(ir.Div, x, step)), step)

	if !saturate {
		overflow := number(math.NaN())
		if f.specials == infinityAndNaN {
			overflow = lower.MulScalar(b, y, math.Inf(1))
		}
		y = b.Map(ir.Where, b.Map(ir.Less, number(largest), b.Map(ir.Abs, y)), overflow, y)
	}
	switch f.specials {
	case nanForNegativeZero:
		y = b.Map(ir.Where, b.Map(ir.Equal, y, number(0)), number(0), y)
	case onlyFinite:
		y = b.Map(ir.Where, b.Map(ir.Equal, y, y), y, number(f.decode(f.nan())))
	}
	return y
}

// A Direction says which of the two powers of two around a number it is rounded to.
type Direction uint8

// Nearest takes a tie up.
const (
	Up Direction = iota
	Down
	Nearest
)

// RoundToE8M0 rounds x, which is float32 or float64, to a power of two. What is out of range, zero and negative numbers
// included, becomes the nearer end of the range with saturate, and otherwise NaN.
func RoundToE8M0(b *ir.Builder, x *ir.Value, direction Direction, saturate bool) *ir.Value {
	number := func(v float64) *ir.Value { return lower.ScalarLike(x, v) }
	held := b.Map(ir.Clamp, x, number(E8M0.decode(0)), number(E8M0.largestValue()))

	// The search starts in one half of the range, since the ratio of its ends is no float32.
	start := b.Map(ir.Where, b.Map(ir.Less, held, number(2)), number(E8M0.decode(0)), number(2))
	y := powerBelow(b, held, start, -E8M0.leastExponent)
	switch direction {
	case Up:
		y = b.Map(ir.Where, b.Map(ir.Less, y, held), lower.MulScalar(b, y, 2), y)
	case Nearest:
		y = b.Map(ir.Where, b.Map(ir.Less, held, lower.MulScalar(b, y, 1.5)), y, lower.MulScalar(b, y, 2))
	}

	if saturate {
		x = held
	}
	return b.Map(ir.Where, b.Map(ir.Equal, held, x), y, number(math.NaN()))
}
