package tensor

import "math"

// BF16 is an element of a [BFloat16] tensor: the upper 16 bits of a float32, which keep its range and 8 of its 24
// significant bits.
type BF16 uint16

// ToBF16 rounds x to the nearest BF16, and a tie to the even one. A NaN stays a NaN.
func ToBF16(x float32) BF16 {
	const quietBit = 0x40
	bits := math.Float32bits(x)
	if x != x { // rounding might carry into its sign, or leave the bits of an infinity
		return BF16(bits>>16) | quietBit
	}
	return BF16((bits + 0x7FFF + bits>>16&1) >> 16)
}

// Float32 returns the value of b, which is exact.
func (b BF16) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }
