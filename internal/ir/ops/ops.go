// Package ops defines the primitives of neural networks, from Conv and MatMul to Reshape and Gather.
//
// Each is an ir.Op: a struct of parameters with one rule that validates its inputs and derives its outputs. A file
// holds one primitive or a family of them. Package ref computes them, and the back ends have faster kernels for most.
//
//	ops.go, flops.go                    what the shape rules share; the arithmetic of each op
//	conv.go, convtranspose.go, pool.go  convolutions and pools, over the sliding window of window.go
//	matmul.go, attention.go             matrix products, and fused attention
//	kvcache.go, rotary.go               writing to a decoder's KV cache, and its rotary position embedding
//	quantisedproduct.go                 products of int8 operands, and of block-quantised weights
//	recurrent.go, integerlstm.go        RNN, GRU and LSTM; the LSTM in fixed point
//	normalise.go                        softmax, layer norm and RMS norm
//	reduce.go, cumulative.go            reductions and running sums
//	sorting.go                          ArgMax, TopK, Unique, NonZero and Find
//	reshape.go, slice.go, movement.go   reshapes, slices, splices, transposes, expansions and concatenations
//	pad.go                              padding, and the kinds of border
//	gather.go, scatter.go               indexing
//	resize.go, resample.go              the shapes of a Resize, and its filter taps
//	gridsample.go, detection.go         sampling at given points; non-maximum suppression and pooling of regions
//	regionbins.go                       the bins of those regions
//	overlapadd.go                       summing windows into an image, as Col2Im does
//	packing.go, gguf.go                 reinterpreting bits, bit packing, and GGUF's block formats
//	dft.go, frames.go                   the Fourier transform, and cutting a signal into frames
//	determinant.go                      the determinant
//	trees.go, pairwise.go               decision trees; distances, and the coupling of probabilities
//	sequence.go                         lists of tensors
//	ngrams.go                           counting n-grams
//	range.go, random.go, triangles.go   ops that generate values
package ops

import (
	"fmt"
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

func unranked(t tensor.Type) ([]ir.Info, error) { return []ir.Info{{Type: t, Unranked: true}}, nil }

// dimension turns an element of a shape tensor into a dimension.
func dimension(n int64) (int, error) {
	switch {
	case n == ir.UnknownInt:
		return ir.Unknown, nil
	case n < 0 || n > math.MaxInt:
		return 0, fmt.Errorf("%d cannot be a dimension", n)
	}
	return int(n), nil
}

// isShapeList reports whether a value is the kind of short list whose contents shape arithmetic follows.
func isShapeList(v ir.Info) bool {
	return ir.IsIndex(v.Type) && v.Rank() <= 1 && v.Len() != ir.Unknown && v.Len() <= 2*ir.MaxRank
}

// singleDimension returns the dimension in an input of one element, or Unknown.
func singleDimension(name string, v ir.Info) (int, error) {
	if err := ir.ExpectOneElement(name, v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok {
		if ints[0] < 0 {
			return 0, fmt.Errorf("%s is %d, expected at least 0", name, ints[0])
		}
		return dimension(ints[0])
	}
	return ir.Unknown, nil
}

// singleAxis returns the axis in an input of one element, counted from 0, or Unknown.
func singleAxis(v ir.Info, rank int) (int, error) {
	if err := ir.ExpectOneElement("the axis", v); err != nil {
		return 0, err
	}
	if ints, ok := v.KnownInts(); ok && rank != ir.Unknown {
		return ir.NormaliseAxis(ints[0], rank)
	}
	return ir.Unknown, nil
}

// listedAxes returns the axes in an optional input, which are the first n when it is left out.
func listedAxes(v ir.Info, n, rank int) (axes []int, known bool, err error) {
	if v.Absent() {
		axes, err = ir.NormaliseAxes(ir.Iota(max(n, 0)), rank)
		return axes, n != ir.Unknown, err
	}
	listed, known := v.KnownInts()
	if !known {
		return nil, false, nil
	}
	axes, err = ir.NormaliseAxes(listed, rank)
	return axes, true, err
}
