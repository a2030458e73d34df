// Package fixedpoint is the arithmetic that defines TFLite's integer LSTM, to the bit. It follows Jacob et al., "Quantization
// and training of neural networks for efficient integer-arithmetic-only inference" (2018), with gemmlowp's roundings.
//
// Qm.n is a signed number with m bits before its point and n after it.
//
//	fixedpoint.go  multiplying by a real number
//	activation.go  the sigmoid and tanh of 16-bit numbers
//	norm.go        layer normalisation
package fixedpoint

import "math"

// A Multiplier is the real number Mantissa · 2^(Exponent − 31).
type Multiplier struct {
	Mantissa int32 // not negative
	Exponent int   // from −31 to 31
	TiesUp   bool  // in both roundings
}

// MultiplierOf returns the nearest to a number that is not negative, or 0 for one below 2⁻³². The result is not valid for a
// number that is NaN, or is 2³¹ or more.
func MultiplierOf(number float64) Multiplier {
	if !(number >= 0 && number < 1<<31) {
		return Multiplier{Mantissa: -1}
	}
	fraction, exponent := math.Frexp(number)
	mantissa := math.Round(fraction * (1 << 31))
	if mantissa == 1<<31 {
		mantissa, exponent = 1<<30, exponent+1
	}
	if exponent < -31 {
		return Multiplier{}
	}
	return Multiplier{Mantissa: int32(mantissa), Exponent: exponent}
}

// Shift returns the multiplier that divides a product of two int16 by 2^bits, and rounds once, with a tie away from zero. Its
// mantissa is too near to 1 to change such a product.
func Shift(bits int) Multiplier { return Multiplier{Mantissa: math.MaxInt32, Exponent: -bits} }

// IsValid reports whether both parts are in their ranges.
func (m Multiplier) IsValid() bool { return m.Mantissa >= 0 && m.Exponent >= -31 && m.Exponent <= 31 }

// Apply rounds twice: after the mantissa with a tie upwards, and after a negative exponent with a tie away from zero
// unless TiesUp. A positive exponent comes first, and may wrap round.
func (m Multiplier) Apply(x int32) int32 {
	product, bits := multiplyQ31(x<<max(m.Exponent, 0), m.Mantissa), max(-m.Exponent, 0)
	if m.TiesUp {
		return int32((int64(product) + 1<<bits>>1) >> bits)
	}
	return shiftRight(product, bits)
}

// multiplyQ31 is a·b / 2³¹, with a tie upwards.
func multiplyQ31(a, b int32) int32 { return int32((int64(a)*int64(b) + 1<<30) >> 31) }

// shiftRight is x / 2^bits, with a tie away from zero.
func shiftRight(x int32, bits int) int32 {
	if bits == 0 {
		return x
	}
	return int32((int64(x) + int64(x>>31) + 1<<(bits-1)) >> bits)
}

// Saturate holds x within the range of an int16.
func Saturate(x int32) int32 { return min(max(x, math.MinInt16), math.MaxInt16) }
