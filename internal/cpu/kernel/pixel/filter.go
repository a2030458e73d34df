package pixel

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// Linear filters, as weighted sums over a list of rows: one for each tap, already offset to it. Sums are in 16 bits
// where that is exact, and otherwise in float32. A 16-bit sum is divided by multiplying with a reciprocal (Granlund and
// Montgomery, "Division by invariant integers using multiplication", 1994).

// A Pass is a part of a filter. A separable filter has two, between which the sums stay wide.
type Pass uint8

// The passes, in the order of their kernels.
const (
	FirstPass  Pass = iota // bytes to sums
	SecondPass             // sums to bytes
	OnlyPass               // bytes to bytes
)

// A FilterPass is the weights of a pass, and how its sums become bytes. Each number is in the form that rowArgs wants.
type FilterPass struct {
	pass    Pass
	sumSize int // in bytes
	kernel  kernelID
	weights []uint32
	pairs   []uint32 // the weights again as int8, two at a time, if filterU8Paired can do the pass

	bias       uint32 // from which a sum starts
	signedBias uint32 // or from which it starts if the kernel for pairs takes 128 from each byte
	signMask   uint32 // float32 only: clears the sign, if the absolute value is wanted

	// A 16-bit sum goes through those of these stages whose flag is 1, in order.
	absolute     int // drop the sign, and add half
	clampsAtZero int
	divides      int // keep the high half of the product with reciprocal
	postScales   int // and of that with postScale, which is a shift right

	half, reciprocal, postScale uint32
}

// A Scaling describes how integer sums become bytes: Offset is added, and the sign dropped if Absolute is set. They are
// then divided, rounded with halves up, and saturated. Low and High bound the sums without Offset.
type Scaling struct {
	Low, High, Offset, Divisor int
	Absolute                   bool
}

// MaxPairedWeight is the largest for which an only pass takes two taps at once. More could saturate PMADDUBSW's sum of
// the two.
const MaxPairedWeight = 64

// NewInt16Pass returns a pass with 16-bit sums, and whether those give exactly that scaling.
func NewInt16Pass(pass Pass, weights []int, scaling Scaling) (FilterPass, bool) {
	f := FilterPass{pass: pass, sumSize: 2, kernel: filterU8ToI16 + kernelID(pass)}
	for _, weight := range weights {
		f.weights = append(f.weights, repeat16(weight))
	}
	if pass == FirstPass {
		return f, true
	}

	tooLarge := func(w int) bool { return max(w, -w) > MaxPairedWeight }
	if pass == OnlyPass && !slices.ContainsFunc(weights, tooLarge) {
		for pair := range slices.Chunk(weights, 2) {
			packed := pair[0] & 255
			if len(pair) == 2 {
				packed |= pair[1] << 8
			}
			f.pairs = append(f.pairs, repeat16(packed))
		}
	}

	largest, fits := f.planRounding(scaling)
	exact := fits && f.planDivision(scaling.Divisor, largest)

	signedBias := int(uint16(f.bias))
	for _, weight := range weights {
		signedBias += 128 * weight
	}
	f.signedBias = repeat16(signedBias)
	return f, exact
}

// planRounding sets the stages before the division, and returns the largest dividend. Sums that cannot be negative may
// use all 16 bits.
func (f *FilterPass) planRounding(s Scaling) (largest int, fits bool) {
	half := s.Divisor / 2
	low, high := s.Low+s.Offset, s.High+s.Offset
	magnitude := max(-low, high)
	switch {
	case low >= 0 && s.Divisor > 1:
		f.bias = repeat16(s.Offset + half)
	case magnitude+half > math.MaxInt16:
		return 0, false
	case s.Absolute:
		f.bias, f.half = repeat16(s.Offset), repeat16(half)
		f.absolute = 1
		high = magnitude
	default:
		f.bias = repeat16(s.Offset + half)
		if s.Divisor > 1 {
			f.clampsAtZero = 1
		}
	}
	return high + half, true
}

// planDivision looks for a reciprocal that divides every dividend up to the largest exactly.
func (f *FilterPass) planDivision(divisor, largest int) bool {
	if divisor == 1 {
		return true
	}
	if largest > math.MaxUint16 {
		return false
	}

	for shift := 0; 1<<shift < divisor; shift++ {
		one := int64(1) << (16 + shift)
		reciprocal := (one + int64(divisor) - 1) / int64(divisor)
		// A reciprocal that is too large by excess/divisor is exact while the errors add up to less than one.
		excess := reciprocal*int64(divisor) - one
		if excess*int64(largest) < one && reciprocal <= math.MaxUint16 {
			f.reciprocal, f.postScale = repeat16(int(reciprocal)), repeat16(1<<(16-shift))
			f.divides = 1
			if shift > 0 {
				f.postScales = 1
			}
			return true
		}
	}
	return false
}

// NewFloat32Pass returns a pass with float32 sums. The offset and the absolute value apply to a pass that ends in
// bytes.
func NewFloat32Pass(pass Pass, weights []float64, offset float64, absolute bool) FilterPass {
	f := FilterPass{pass: pass, sumSize: 4, kernel: filterU8ToF32 + kernelID(pass), signMask: math.MaxUint32}
	for _, weight := range weights {
		f.weights = append(f.weights, math.Float32bits(float32(weight)))
	}
	if pass != FirstPass {
		f.bias = math.Float32bits(float32(offset))
	}
	if absolute {
		f.signMask >>= 1
	}
	return f
}

// SumSize returns the bytes in a sum.
func (f *FilterPass) SumSize() int { return f.sumSize }

// Filter sums the rows of r.In, for each of which there is a weight.
func (s *Set) Filter(r *Row, f *FilterPass) {
	inSize, outSize := 1, 1
	switch f.pass {
	case FirstPass:
		outSize = f.sumSize
	case SecondPass:
		inSize = f.sumSize
	}

	vectors := 1 // of bytes, whose sums fill four
	if f.sumSize == 2 {
		vectors = 2
	}
	switch run := s.lookup(f.kernel, r.Count, vectors); {
	case run != nil:
		weights := f.weights[:len(r.In):len(f.weights)]
		if f.pairs != nil {
			run, weights = s.kernels[filterU8Paired], f.pairs
			if len(r.In)%2 == 1 {
				r.In = append(r.In, r.In[0]) // with a weight of zero
			}
		}
		p := r.bind(inSize, outSize)
		p.weights = kernel.Address(weights)
		p.bias, p.half, p.reciprocal, p.postScale, p.signMask = f.bias, f.half, f.reciprocal, f.postScale, f.signMask
		p.absolute, p.clampsAtZero, p.divides, p.postScales = f.absolute, f.clampsAtZero, f.divides, f.postScales
		p.signedBias = f.signedBias
		run(p)
	case f.sumSize == 2:
		filterInGo(r, f, func(bits uint32) uint16 { return uint16(bits) }, f.int16ToByte)
	default:
		filterInGo(r, f, math.Float32frombits, f.float32ToByte)
	}
}

func filterInGo[T uint16 | float32](r *Row, f *FilterPass, fromBits func(uint32) T, toByte func(T) uint8) {
	var block [256]T
	bias := fromBits(f.bias)
	for at := 0; at < r.Count; at += len(block) {
		sums := block[:min(len(block), r.Count-at)]
		for i := range sums {
			sums[i] = bias
		}

		for tap, row := range r.In {
			weight := fromBits(f.weights[tap])
			if f.pass == SecondPass {
				addScaled(sums, elements[T](row, r.Count)[at:], weight)
			} else {
				addScaled(sums, row[at:r.Count], weight)
			}
		}

		if f.pass == FirstPass {
			copy(elements[T](r.Out, r.Count)[at:], sums)
			continue
		}
		for i, sum := range sums {
			r.Out[at+i] = toByte(sum)
		}
	}
}

func addScaled[T uint16 | float32, E uint8 | uint16 | float32](sums []T, row []E, weight T) {
	for i, x := range row[:len(sums)] {
		sums[i] += T(x) * weight
	}
}

func (f *FilterPass) int16ToByte(sum uint16) uint8 {
	if f.absolute != 0 {
		sum = uint16(max(int16(sum), -int16(sum))) + uint16(f.half)
	}
	if f.clampsAtZero != 0 {
		sum = uint16(max(int16(sum), 0))
	}
	if f.divides != 0 {
		sum = mulHigh(sum, uint16(f.reciprocal))
	}
	if f.postScales != 0 {
		sum = mulHigh(sum, uint16(f.postScale))
	}
	return saturate(int(int16(sum)))
}

func mulHigh(a, b uint16) uint16 { return uint16(uint32(a) * uint32(b) >> 16) }

func (f *FilterPass) float32ToByte(sum float32) uint8 {
	sum = math.Float32frombits(math.Float32bits(sum)&f.signMask) + 0.5
	switch {
	case sum < 0:
		return 0
	case sum < 255:
		return uint8(sum)
	}
	return 255
}
