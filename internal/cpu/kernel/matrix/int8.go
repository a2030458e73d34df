package matrix

// This file has what some integer kernels can do besides a plain product.

import (
	"math"
	"slices"

	"github.com/anylane/anylane/internal/cpu/kernel"
)

// ForRowSums returns the kernel with which to multiply the same A by one column of zeros and ones. It has the same KR.
func (k *Kernel) ForRowSums() *Kernel {
	if k.rowSums == nil {
		return k
	}
	return k.rowSums
}

// smallWeight is the largest magnitude for which the sum of two products with a uint8 fits in an int16.
const smallWeight = 64

// ForWeights returns the Int8 kernel for some weights, whose bytes are signed once the bits of flip are inverted. Quantisers
// offer a reduced range of 7 bits, for which x86 without VNNI has a faster instruction that is still exact.
func (k *Kernel) ForWeights(weights []byte, flip byte) *Kernel {
	isLarge := func(w byte) bool { return int8(w^flip) < -smallWeight || int8(w^flip) > smallWeight }
	if k.smallWeights == nil || slices.ContainsFunc(weights, isLarge) {
		return k
	}
	return k.smallWeights
}

// CanRequantise reports whether a Call of so many columns may have a Requantise with that output, with or without ZeroPoints.
func (k *Kernel) CanRequantise(output Output, columns int, hasZeroPoints bool) bool {
	if k.requantisesAll {
		return output >= Requantised
	}
	return k.fallback == nil && output == Requantised && !hasZeroPoints && columns == k.Padded(columns)
}

// PoolsInBytes reports whether an Int8MaxPool kernel has a byte in each lane, as those for NEON do. Others widen to int32.
func (k *Kernel) PoolsInBytes() bool { return k.requantisesAll }

// The stages that a kernel which requantisesAll may skip, as the numbers of bits.
const (
	stageZeroPoints = iota
	stageSum        // the first rounding of a RequantisedSum, and its scale and shift
	stageResidual
	stageLow // of the last clamp; narrowing saturates at 0 and 255
	stageHigh
	stageFlip
)

// aimRequantised is aimOutput for a call that requantises in registers.
func (k *Kernel) aimRequantised(c *Call) {
	p, r, rows := &c.args, c.Requantise, len(c.Starts)
	if !k.CanRequantise(r.Output, c.Columns, r.ZeroPoints != nil) || !r.holdsParameters(rows, k.Padded(c.Columns)) {
		panic("matrix: these accumulators cannot be requantised in registers")
	}
	p.out, p.pitch = r.Out.Address(rows, c.Columns), r.Out.Pitch
	p.low, p.high, p.flip = r.Low, r.High, kernel.SignBits(r.Signed)
	p.hasLow = bit(r.Low > 0, 0) // storing saturates at 0
	if !k.requantisesAll {
		return
	}

	low, high := r.Low, r.High
	p.stages = bit(r.ZeroPoints != nil, stageZeroPoints) | bit(r.Signed, stageFlip)
	p.rowSumsPitch = 4 * r.RowSumsPitch
	if r.Output == RequantisedSum {
		low, high = r.Add.Low, r.Add.High
		p.stages |= 1<<stageSum | bit(r.Add.ResidualScale != 0, stageResidual)
		p.sumScale, p.sumShift, p.residualScale = r.Add.Scale, r.Add.Shift, r.Add.ResidualScale
		p.residual, p.residualPitch = r.Residual.Address(rows, c.Columns), r.Residual.Pitch
	}

	const everyByte = 0x01010101
	p.stages |= bit(low > 0, stageLow) | bit(high < math.MaxUint8, stageHigh)
	p.lowBytes, p.highBytes = everyByte*uint32(int32(low)), everyByte*uint32(int32(high))
}

// bit returns the bit of a number if it is to be set, and else 0.
func bit(set bool, number int) int {
	if set {
		return 1 << number
	}
	return 0
}

// aimParameters points at those of a requantisation, for the panel at a column. aimRequantised has checked them.
func (p *tileArgs) aimParameters(r *Requantisation, column int) {
	at := uintptr(4 * column)
	p.scale, p.shift = kernel.Address(r.Scale)+at, kernel.Address(r.Shift)+at
	p.zeroPoints, p.rowSums = kernel.Address(r.ZeroPoints)+at, kernel.Address(r.RowSums)
}

// ArrangesDepthwise reports whether each panel of this kernel must go through ArrangeDepthwise.
func (k *Kernel) ArrangesDepthwise() bool { return k.tapGroup > 0 }

// ArrangeDepthwise rewrites the int16 of an Int8Depthwise panel for a kernel that sums groups of taps by a dot product of
// unsigned bytes. It sets a correction for each column, padding included, which the caller must add to the bias.
//
// A weight w, from −255 to 255, becomes the byte |w| and a mask that is 255 if w is negative. The kernel multiplies |w| by the
// input x XOR that mask, and (255 − x)·|w| = x·w + 255·|w|. So weights with any zero point cost no more than symmetric ones.
// Each group has its magnitudes and then its masks, with those of a column side by side. Taps that fill no group stay as they
// are.
func (k *Kernel) ArrangeDepthwise(panel []byte, taps int, corrections []int32) {
	const mostInGroup = 4 * 16 // taps times columns
	var room [mostInGroup]int16
	width := len(corrections)
	size := k.tapGroup * width

	clear(corrections)
	for group := range taps / k.tapGroup {
		magnitudes, masks := panel[2*group*size:][:2*size], panel[(2*group+1)*size:]
		weights := room[:copy(room[:size], kernel.As[int16](magnitudes))]
		for i, w := range weights {
			tap, column := i/width, i%width
			at := column*k.tapGroup + tap
			magnitudes[at], masks[at] = byte(max(w, -w)), byte(w>>15)
			corrections[column] += math.MaxUint8 * int32(min(w, 0))
		}
	}
}
