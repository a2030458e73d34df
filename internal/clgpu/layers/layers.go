// Package layers lowers the operators of networks to launches. Each lower function checks a node and returns a
// preparer, which packs the weights. The operator's Plan then emits launches for each set of shapes.
//
//	layers.go            which function lowers an operator
//	product.go           the GEMM that products and convolutions share: choose a config, emit its launches
//	direct.go            that GEMM with a block in each work-item's registers
//	padding.go           copies its left operand into whole quads
//	tiled.go             that GEMM with a tile in each work-group's local memory
//	dynamic.go           which programs a product needs when its shapes change
//	packing.go           packs operands and weights into blocks
//	tensorcores.go       the operands of a GEMM on tensor cores
//	block.go             the grid and the window of a kernel that keeps a block in registers
//	epilogue.go          whether such a kernel can apply its own epilogue
//	matmul.go            matrix products
//	conv.go              convolutions, as implicit GEMMs
//	depthwise.go         depthwise convolutions
//	winograd.go          3×3 convolutions by F(4,3)
//	attention.go         attention, fused or as three kernels
//	groupedattention.go  attention over a KV cache
//	kvcache.go           writes to that cache
//	rotary.go            the rotary embedding
//	int8.go              products and convolutions of 8-bit operands
//	int8pack.go          packs their weights
//	blockquantised.go    floating-point rows times int4 or int8 weights
//	blockweights.go      packs those weights
//	embedding.go         looks up embeddings in them
//	groupreduce.go       divides a work-group among the lines that it reduces
//	reduce.go            reductions, ArgMax and ArgMin
//	softmaxnorm.go       softmax, layer norm and RMS norm
//	pool.go              max and average pools
//	resize.go            separable resampling
//	gather.go            Gather, GatherElements and GatherND
//	sequence.go          ranges and running sums
package layers

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// Lower checks a node that computes, and returns how to prepare it. With wide set, its products round no operand to
// half.
func Lower(d *clruntime.Device, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	switch op := n.Op.(type) {
	case ops.Reduce:
		return lowerReduce(d, op), nil
	case ops.ArgReduce:
		return lowerArgReduce(op), nil
	case ops.Cumulative:
		return lowerCumulative(op), nil
	case ops.BlockQuantisedGather:
		return lowerEmbedding(d, op, n, wide)
	}

	switch op := ir.AsFused(n).Anchor.(type) {
	case ops.IntegerProduct:
		return lowerInteger(d, op, n)
	case ops.BlockQuantisedMatMul:
		return lowerBlockQuantised(d, op, n, wide)
	case ops.Pool:
		if !op.Average && ir.Is8Bit(n.Inputs[0].Type) {
			return lowerPool(op, n)
		}
	}

	prepare, err := lowerFloating(d, n, wide)
	if err == nil && !ir.IsFloat(n.Inputs[0].Type) {
		return nil, fmt.Errorf("its kernel is for floating-point types, not %v", n.Inputs[0].Type)
	}
	return prepare, err
}

// lowerFloating handles the primitives whose kernels compute in floating point.
func lowerFloating(d *clruntime.Device, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	switch op := ir.AsFused(n).Anchor.(type) {
	case ops.Conv:
		return lowerConv(d, &convolution{groups: op.Groups, windowAxes: op.WindowAxes}, op.Size, n, wide)
	case ops.ConvTranspose:
		return lowerConv(d, &convolution{groups: op.Groups, windowAxes: op.WindowAxes, transposed: true},
			op.Size, n, wide)
	case ops.MatMul:
		return lowerMatMul(d, n, wide)
	}

	switch op := n.Op.(type) {
	case ops.Attention:
		return lowerAttention(d, op, n, wide)
	case ops.CacheWrite:
		return lowerCacheWrite(), nil
	case ops.Rotary:
		return lowerRotary(op, n.Infos()), nil
	case ops.Pool:
		return lowerPool(op, n)
	case ops.Softmax:
		return lowerSoftmax(op), nil
	case ops.Norm:
		return lowerNorm(op, n.Infos()), nil
	case ops.Resize:
		return lowerResize(op), nil
	}
	return nil, errors.New("there is no OpenCL kernel for it")
}
