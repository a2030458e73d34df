// Package vector holds the CPU's float32 kernels other than matrix products.
//
//	vector.go         the set of kernels for each instruction set, and the choice of one
//	elementwise.go    arithmetic and activations
//	rows.go           softmax, layer norm and reductions along a row
//	attention.go      products of a few rows with a KV cache
//	onlinesoftmax.go  softmax a piece of a row at a time
//	rotary.go         the rotary embedding
//	transpose.go      transposition
//	movement.go       copies, fills and transposes of elements of any size
//	shuffle.go        copies that reverse, skip or interleave elements
//	overlap.go        how far a box overlaps others, for non-maximum suppression
//	fold.go           reductions and running totals, also of float64 and integers
//	convert.go        from bytes to 16 bits
//	quantised.go      sums, products and tables of quantised bytes
//	rescale.go        fixed-point products of int32
//	halves.go         the kernels on float16, and conversions to and from it
//	window.go         pooling, and depthwise convolution with any window
//	sparse.go         weighted sums and maxima of listed rows, for resampling
//	depthwise.go      depthwise convolution with the usual square filters
//	winograd.go       the transforms of Winograd's convolution
//	winograd_line.go  the same in one dimension
//	fourier.go        the FFT, with its passes in butterflies.go, and its loads and stores in panels.go
//	bitvectors.go     the intersection of bit vectors, for decision trees
//	treewalk.go       walks down decision trees
//	tile.go           the epilogue, and what else the kernels that hold a tile of pixels share
//	kernels_*.go      the sets for each architecture; asmgen writes these and the assembly
package vector

import "github.com/anylane/anylane/internal/cpu/kernel/isa"

// A Set is the kernels of one instruction set. Where an entry is nil, the Go fallback runs.
type Set struct {
	Name  string
	Needs isa.Features
	Lanes int // float32 in a vector

	isForHalves bool // see halves.go

	elementwise, withScalars [funcCount]func(*rowArgs)
	transpose, interleave    func(*rowArgs)
	rows                     [rowKinds]func(*rowArgs)

	widenBytes, widenHalves, narrowFloats func(*convertArgs)

	movers   []movers // from the widest
	shuffles [shuffleWindows]func(*moveArgs)
	folds    []foldKernels
	overlap  func(*overlapArgs)

	rescaleSums, rescaleProducts func(*rescaleArgs)

	quantisedSum, quantisedProduct, lookUpBytes func(*quantisedArgs)
	isTableDifferenced                          bool

	floatCache, halfCache                       cacheKernels
	exponentials, maskedExponentials, scaleRows func(*rowArgs)
	rotateApart, rotateInterleaved              func(*rowArgs)

	fourier32, fourier64 *fourierKernels

	intersect           func(*intersectArgs)
	walkRows, walkTrees func(*walkArgs)

	sparse [sparseKinds]func(*sparseArgs)
	double func(*sparseArgs)

	windowVectors int                     // the width of a window's tile
	window        [Mean][]func(*tileArgs) // by pixels
	mean          func(*tileArgs)         // of one pixel
	slidePixels   int
	slide         [6][3]func(*tileArgs) // by the taps in a run, and stride

	depthwise  [largestFilter + 1][3][2]func(*depthwiseArgs) // by size, stride and rows
	transforms [transformKinds][6]func(*tileArgs)            // by columns

	lineInputs, lineOutputs [lineVariants]func(*tileArgs)
}

var fallback = Set{Name: "go", Lanes: 4}

// Select returns the fastest set that needs no more than the given features.
func Select(features isa.Features) *Set { return selectLike(&fallback, features) }

// selectLike returns the fastest set for the same type as a fallback.
func selectLike(fallback *Set, features isa.Features) *Set {
	for i := range accelerated {
		if s := &accelerated[i]; s.isForHalves == fallback.isForHalves && features.Has(s.Needs) {
			return s
		}
	}
	return fallback
}

// Padded rounds a count up to whole vectors.
func (s *Set) Padded(n int) int { return (n + s.Lanes - 1) &^ (s.Lanes - 1) }

// split returns the whole vectors in a count, and the lanes that are left.
func (s *Set) split(n int) (vectors, tail int) {
	return int(uint32(n) / uint32(s.Lanes)), n & (s.Lanes - 1)
}
