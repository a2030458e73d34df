// Package minifloat has ONNX's floating-point formats of 8 bits and fewer, which no tensor holds.
//
// A constant of such a format is its codes, one to a byte. A value that a model computes is a float32 that has been
// rounded to the format, so that no device needs to know of one.
//
//	format.go     the formats, and the conversion of one number
//	constants.go  quantising and dequantising constants at load
//	formulas.go   rounding and decoding as formulas of primitives
package minifloat

import "math"

// A Format is a sign, an exponent and a mantissa, with denormal numbers as in IEEE 754. E8M0 is only an exponent.
type Format struct {
	bits, mantissaBits int
	leastExponent      int  // of a normal number
	largest            byte // the code of the largest finite number; any above it is not finite
	specials           specials
}

// specials says what a format has besides finite numbers.
type specials uint8

const (
	onlyFinite specials = iota
	nanAtTop
	infinityAndNaN
	nanForNegativeZero
)

// The formats of Micikevicius et al., "FP8 Formats for Deep Learning" (2022), those of Noune et al., "8-bit Numerical
// Formats for Deep Neural Networks" (2022), and those of the Open Compute Project's microscaling (MX) specification.
var (
	E4M3FN   = Format{8, 3, -6, 0x7E, nanAtTop}
	E5M2     = Format{8, 2, -14, 0x7B, infinityAndNaN}
	E4M3FNUZ = Format{8, 3, -7, 0x7F, nanForNegativeZero}
	E5M2FNUZ = Format{8, 2, -15, 0x7F, nanForNegativeZero}
	E3M2     = Format{6, 2, -2, 0x1F, onlyFinite}
	E2M3     = Format{6, 3, 0, 0x1F, onlyFinite}
	E2M1     = Format{4, 1, 0, 0x7, onlyFinite}
	E8M0     = Format{8, 0, -127, 0xFE, nanAtTop}
)

func (f Format) signBit() byte { return 1 << (f.bits - 1) }

func (f Format) largestValue() float64 { return f.decode(f.largest) }

// Values returns the number that each code stands for. A float32 holds them all exactly.
func (f Format) Values() []float32 {
	values := make([]float32, 1<<f.bits)
	for code := range values {
		values[code] = float32(f.decode(byte(code)))
	}
	return values
}

func (f Format) decode(code byte) float64 {
	if f == E8M0 {
		if code > f.largest {
			return math.NaN()
		}
		return math.Ldexp(1, int(code)+f.leastExponent)
	}

	magnitude, sign := code&^f.signBit(), 1.0
	if magnitude != code {
		sign = -1
	}
	switch {
	case f.specials == infinityAndNaN && magnitude == f.largest+1:
		return math.Inf(int(sign))
	case magnitude > f.largest, f.specials == nanForNegativeZero && code == f.signBit():
		return math.NaN()
	}

	// Denormal numbers share the step of the first binade, and lack its leading 1.
	binade := max(int(magnitude>>f.mantissaBits)-1, 0)
	steps := int(magnitude) - binade<<f.mantissaBits
	return sign * math.Ldexp(float64(steps), f.leastExponent+binade-f.mantissaBits)
}

// beyondAnyFormat is a finite number that overflows every format with a sign.
const beyondAnyFormat = 0x1p20

// encode returns the code nearest to x, or of two the even one. It is not for E8M0.
func (f Format) encode(x float64, saturate bool) byte {
	if math.IsNaN(x) {
		return f.nan()
	}

	size := min(math.Abs(x), beyondAnyFormat)
	exponent := max(math.Ilogb(size), f.leastExponent)
	steps := int(math.RoundToEven(math.Ldexp(size, f.mantissaBits-exponent)))
	magnitude := (exponent-f.leastExponent)<<f.mantissaBits + steps
	switch {
	case magnitude == 0 && f.specials == nanForNegativeZero:
		return 0
	case magnitude <= int(f.largest):
	case saturate || f.specials == onlyFinite:
		magnitude = int(f.largest)
	case f.specials == infinityAndNaN:
		magnitude = int(f.largest) + 1
	default:
		return f.nan()
	}

	if math.Signbit(x) {
		return byte(magnitude) | f.signBit()
	}
	return byte(magnitude)
}

// nan returns the code that a NaN becomes. Where there is none, ONNX's reference evaluator gives negative zero.
func (f Format) nan() byte {
	if f.specials == onlyFinite || f.specials == nanForNegativeZero {
		return f.signBit()
	}
	return f.signBit() - 1
}
