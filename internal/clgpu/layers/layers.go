// Package layers lowers the operators of networks to launches. Each lower function checks a node and returns a
// preparer, which packs the weights. The operator's Plan then emits launches for each set of shapes.
//
//	layers.go            which function lowers an operator
//	operands.go          optional inputs, tables, and copies to float32
//	product.go           the GEMM that products and convolutions share: choose a config, emit its launches
//	direct.go            that GEMM with a block in each work-item's registers
//	padding.go           copies its left operand into whole quads
//	tiled.go             that GEMM with a tile in each work-group's local memory
//	dynamic.go           which programs a product needs when its shapes change
//	packing.go           packs operands and weights into blocks
//	tensorcores.go       the operands of a GEMM on tensor cores
//	block.go             the grid and the window of a kernel that keeps a block in registers
//	epilogue.go          whether such a kernel can apply its own epilogue
//	matmul.go            matrix products, also of integers and float64
//	conv.go              convolutions, as implicit GEMMs
//	depthwise.go         depthwise convolutions
//	winograd.go          3×3 convolutions by F(4,3)
//	attention.go         attention, fused or as three kernels
//	groupedattention.go  attention over a KV cache
//	kvcache.go           writes to that cache
//	rotary.go            the rotary embedding
//	int8.go              products and convolutions of 8-bit operands
//	int8tensor.go        the same on tensor cores
//	int8pack.go          packs their weights
//	dynamicquantise.go   quantises their input by its own range
//	blockquantised.go    floating-point rows times int4 or int8 weights
//	blockweights.go      packs those weights
//	embedding.go         looks up embeddings in them
//	groupreduce.go       divides a work-group among the lines that it reduces
//	reduce.go            reductions, ArgMax and ArgMin
//	softmaxnorm.go       softmax, layer norm and RMS norm
//	groupnorm.go         group and instance norm
//	pool.go              max and average pools
//	resize.go            separable resampling
//	gather.go            Gather, GatherElements and GatherND
//	scatter.go           scatters, and the slots that tuples of indices pick
//	sorting.go           a merge sort, TopK and Find
//	sequence.go          ranges and running sums
//	anywindow.go         pools and convolutions of any type and rank
//	sampling.go          GridSample, and the pooling of regions
//	suppression.go       soft non-maximum suppression
//	cellturns.go         divides the steps of a recurrent cell among launches
//	residentcell.go      keeps a cell's weights in registers through all its steps
//	recurrent.go         RNN, GRU and LSTM
//	integerlstm.go       the LSTM in fixed point
//	fft.go               the Fourier transform
//	determinant.go       determinants
//	trees.go             decision trees
//	classical.go         distances, the coupling of probabilities, and counts of n-grams
//	formats.go           bit casts, bit packing, GGUF's blocks, and quantisation that is no element-wise function
package layers

import (
	"errors"
	"fmt"

	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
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
	case ops.LogCumSumExp:
		return lowerLogCumSumExp(op), nil
	case ops.Softmax:
		return lowerSoftmax(op), nil
	case ops.Norm:
		return lowerNorm(op, n.Infos()), nil
	case ops.DynamicQuantise:
		return withDenseOperands(planDynamicQuantise), nil
	case ops.Attention:
		return lowerAttention(d, op, n, wide)
	case ops.CacheWrite:
		return lowerCacheWrite(), nil
	case ops.Rotary:
		return lowerRotary(op, n.Infos()), nil
	case ops.BlockQuantisedGather:
		return lowerEmbedding(d, op, n, wide)
	case ops.Recurrent:
		return lowerRecurrent(op, n), nil
	case ops.IntegerLSTM:
		return lowerIntegerLSTM(d, op, n.Infos())
	case ops.Pool:
		return lowerPool(op, n), nil
	case ops.MaxPoolIndices:
		return lowerAnyPool(ops.Pool{Window: op.Window}, true), nil
	case ops.Resize:
		return lowerResize(op, n.Inputs[0].Type)
	case ops.GridSample:
		return lowerGridSample(op), nil
	case ops.RoiAlign:
		return lowerRoiAlign(op), nil
	case ops.MaxRoiPool:
		return lowerMaxRoiPool(op), nil
	case ops.SoftNonMaxSuppression:
		return withDenseOperands(inFloat32(planSoftNMS)), nil
	case ops.Scatter:
		return LowerScatter(op), nil
	case ops.DFT:
		return lowerDFT(op), nil
	case ops.Determinant:
		return withDenseOperands(planDeterminant), nil
	case ops.TreeEnsemble:
		return lowerTrees(op)
	case ops.SquaredDistances:
		return withDenseOperands(inFloat32(planSquaredDistances)), nil
	case ops.PairwiseCoupling:
		return withDenseOperands(inFloat32(planPairwiseCoupling)), nil
	case ir.Quantise:
		return lowerQuantisation(op.Granularity, false), nil
	case ir.Dequantise:
		return lowerQuantisation(op.Granularity, true), nil
	case ops.Pack:
		return lowerPack(d, op)
	case ops.Unpack:
		return lowerUnpack(d, op)
	case ops.DequantiseGGUF:
		return lowerDequantiseGGUF(op), nil
	}
	return lowerProduct(d, n, wide)
}

// fitsFloat32 reports whether a type is one of floating point that the fast kernels compute in.
func fitsFloat32(t tensor.Type) bool { return ir.IsFloat(t) && t != tensor.Float64 }

// lowerProduct handles the primitives that may have an epilogue.
func lowerProduct(d *clruntime.Device, n *ir.Node, wide bool) (clruntime.Preparer, error) {
	anchor := ir.AsFused(n).Anchor
	switch op := anchor.(type) {
	case ops.IntegerProduct:
		return lowerInteger(d, op, n)
	case ops.BlockQuantisedMatMul:
		return lowerBlockQuantised(d, op, n, wide)
	case ops.GroupNorm:
		return lowerGroupNorm(d, op, n)
	}

	if _, fused := n.Op.(ir.Fused); fused && !fitsFloat32(n.Inputs[0].Type) {
		return nil, fmt.Errorf("a product of %v takes no epilogue", n.Inputs[0].Type)
	}
	switch op := anchor.(type) {
	case ops.Conv:
		return lowerConv(d, &convolution{groups: op.Groups, windowAxes: op.WindowAxes}, op.Size, n, wide)
	case ops.ConvTranspose:
		return lowerConv(d, &convolution{groups: op.Groups, windowAxes: op.WindowAxes, transposed: true},
			op.Size, n, wide)
	case ops.MatMul:
		if !fitsFloat32(n.Inputs[0].Type) {
			return lowerAnyMatMul(), nil
		}
		return lowerMatMul(d, n, wide)
	}
	return nil, errors.New("there is no OpenCL kernel for it")
}
