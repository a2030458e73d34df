// Package pixel holds the CPU's row kernels for 8-bit images. As in libyuv, each makes one row of a result, and has a
// Go fallback for short rows and for other processors. Package imaging chains them into pipelines.
//
//	pixel.go, row.go, args.go   the set of kernels, their operands, and the struct that the assembly reads
//	fixedpoint.go               the rounding that the fallbacks share with the assembly
//	filter.go                   linear filters, separable or not
//	rank.go, threshold.go       erode, dilate and median; threshold
//	horizontal.go, vertical.go  the two passes of a resize
//	halve.go                    the 2×2 box filter that halves an image
//	warp.go                     affine warps
//	channels.go, yuv.go         interleave, deinterleave and normalise; YUV to RGB
//	kernels_*.go, *.s           written by asmgen
package pixel

import "github.com/anylane/anylane/internal/cpu/kernel/isa"

// A Set is the kernels of one instruction set. Where an entry is nil, the Go fallback runs.
type Set struct {
	Name  string
	Needs isa.Features
	Lanes int // 32-bit elements in a vector

	kernels [kernelCount]func(*rowArgs)
}

var fallback = Set{Name: "go", Lanes: 4}

// Select returns the fastest set that needs no more than the given features.
func Select(features isa.Features) *Set {
	for i := range accelerated {
		if features.Has(accelerated[i].Needs) {
			return &accelerated[i]
		}
	}
	return &fallback
}

// A kernelID names a row kernel.
type kernelID uint8

const (
	// The passes of a linear filter, with sums in 16 bits and then in float32. Each three are in the order of Pass.
	filterU8ToI16 kernelID = iota
	filterI16ToU8
	filterU8ViaI16
	filterU8ToF32
	filterF32ToU8
	filterU8ViaF32
	filterU8Paired // filterU8ViaI16 for small weights, two taps at a time

	// Reductions over 9, 25 or any number of taps, and over 3×3 windows for two rows at once.
	minOf9
	maxOf9
	medianOf9
	medianOf25
	minOfN
	maxOfN
	medianOfN
	saturatingSumOfN
	min3x3TwoRows
	max3x3TwoRows
	median3x3TwoRows
	thresholdU8

	// Resizing. The first three are in the order of Interpolation.
	horizontalNearest
	horizontalLinear
	horizontalPolyphase
	roundSums
	verticalLinear
	verticalPolyphase
	halveU8 // for 1, 2 or 4 channels
	halveRGB

	warpNearest
	warpBilinearGrey
	warpBilinearColour

	// Each kernel for three channels is followed by that for four: see forChannels.
	deinterleave3
	deinterleave4
	interleave3
	interleave4
	nv12ToRGB
	nv12ToRGBA
	i422ToRGB
	i422ToRGBA
	i444ToRGB
	i444ToRGBA

	normaliseU8
	kernelCount
)

// forChannels returns a kernel for three channels, or its counterpart if there are four.
func (id kernelID) forChannels(channels int) kernelID {
	if channels == 4 {
		return id + 1
	}
	return id
}

// lookup returns a kernel that takes so many vectors of bytes at once, or nil if there is none or count is less than
// that.
func (s *Set) lookup(id kernelID, count, vectors int) func(*rowArgs) {
	if count < 4*s.Lanes*vectors {
		return nil
	}
	return s.kernels[id]
}
