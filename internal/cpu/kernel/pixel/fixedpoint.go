package pixel

import "math"

// Qn is fixed point with n fractional bits. Interpolation holds pixels in Q7, the most that fits an int16, and its
// fractions in Q15.

// WeightBits is the fractional bits of a resampling weight.
const WeightBits = 22

// FixedWeights returns weights with WeightBits.
func FixedWeights(weights []float64) []int32 {
	fixed := make([]int32, len(weights))
	for i, w := range weights {
		fixed[i] = int32(math.Round(w * (1 << WeightBits)))
	}
	return fixed
}

// toQ15 rounds a weight from 0 to 1 that has WeightBits. One itself does not fit, and becomes the value below it.
func toQ15(weight int32) int { return min(int(weight>>(WeightBits-16)+1)>>1, math.MaxInt16) }

// mulQ15 is the rounded product of an int16 and a Q15 fraction, as PMULHRSW and SQRDMULH compute it.
func mulQ15(x, fraction int) int { return (x*fraction + 1<<14) >> 15 }

// lerpQ15 interpolates from a toward b.
func lerpQ15(a, b, fraction int) int { return a + mulQ15(b-a, fraction) }

func saturate(x int) uint8 { return uint8(min(max(x, 0), 255)) }

// repeat8 and repeat16 fill an argument that the assembly broadcasts.
func repeat8(b uint8) uint32 { return uint32(b) * 0x01010101 }
func repeat16(w int) uint32  { return uint32(uint16(w)) * 0x10001 }
