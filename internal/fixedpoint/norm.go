package fixedpoint

import (
	"math"
	"math/bits"
)

// A LayerNorm has the parameters of a normalisation of int16.
type LayerNorm struct {
	Result        Multiplier // from the units of the scales to those of the result
	LeastVariance int32      // takes the place of one below 1
}

// normBits is the bits after the point of the mean, of a normalised value and of a bias, in the units of the scales.
const normBits = 10

// Apply normalises x in place, multiplies it by the scales and adds the biases. All but the biases fit an int16.
func (n LayerNorm) Apply(x, scales, biases []int32) {
	var sum, squares int64
	for _, v := range x {
		sum += int64(v)
		squares += int64(v * v)
	}

	// The reciprocal of the count is truncated, which understates the variance unless the count is a power of 2.
	const unit = 1 << (2 * normBits)
	count := int64(len(x))
	mean := sum << normBits / count
	variance := int32((squares*(unit/count) - mean*mean) / unit)
	if variance < 1 {
		variance = n.LeastVariance
	}

	inverse := inverseRoot(variance)
	scales, biases = scales[:len(x)], biases[:len(x)]
	for i, v := range x {
		normalised := inverse.Apply(v<<normBits - int32(mean))
		x[i] = Saturate(n.Result.Apply(shiftRight(normalised*scales[i]+biases[i], normBits)))
	}
}

// InverseRootSteps is how many steps of Newton's method find a norm's factor.
const InverseRootSteps = 5

// inverseRoot returns 1/√x. It scales x by a power of 4 into [1/4, 1), and applies Newton's method from 1, in Q3.28.
func inverseRoot(x int32) Multiplier {
	if x <= 1 {
		return Multiplier{Mantissa: math.MaxInt32}
	}
	exponent := -11
	if x >= 1<<29 {
		x, exponent = x/4, exponent-1
	}
	pairs := (29 - bits.Len32(uint32(x))) / 2
	x, exponent = x<<(2*pairs), exponent+pairs

	const one, threeHalves, rootOfAHalf = 1 << 28, 3 << 27, 1518500250 // the last is Q0.31
	half, y := shiftRight(x>>1, 1), int32(one)
	for range InverseRootSteps {
		cube := shiftLeft(multiplyQ31(multiplyQ31(y, y), y), 6)
		y = shiftLeft(multiplyQ31(threeHalves, y)-multiplyQ31(half, cube), 3)
	}
	return Multiplier{Mantissa: multiplyQ31(y, rootOfAHalf) << max(exponent, 0), Exponent: min(exponent, 0)}
}

// shiftLeft saturates.
func shiftLeft(x int32, bits int) int32 {
	return int32(min(max(int64(x)<<bits, math.MinInt32), math.MaxInt32))
}
