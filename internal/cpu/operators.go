package cpu

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/algebra"
	"github.com/anylane/anylane/internal/cpu/classical"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/fourier"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/imaging"
	"github.com/anylane/anylane/internal/cpu/indexing"
	"github.com/anylane/anylane/internal/cpu/kernel/vector"
	"github.com/anylane/anylane/internal/cpu/layers"
	"github.com/anylane/anylane/internal/cpu/quantised"
	"github.com/anylane/anylane/internal/cpu/recurrent"
	"github.com/anylane/anylane/internal/cpu/reduction"
	"github.com/anylane/anylane/internal/cpu/resampling"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// preparerFor returns the optimised operator for a node, or nil when it has none.
func preparerFor(n *ir.Node) task.Preparer {
	if chain, ok := ir.ChainOf(n.Op); ok {
		return onlyIf(elementwise.CanCompile(chain, n.Infos()), chainPreparer(chain, n))
	}
	if chain, ok := imageops.ChainOf(n.Op); ok {
		return onlyIf(imaging.CanChain(chain), imaging.Prepare)
	}
	if prepare := indexingPreparer(n); prepare != nil {
		return prepare
	}
	if prepare := reductionPreparer(n); prepare != nil {
		return prepare
	}
	if prepare := classicalPreparer(n); prepare != nil {
		return prepare
	}
	if prepare := resamplingPreparer(n); prepare != nil {
		return prepare
	}
	if prepare := algebraPreparer(n); prepare != nil {
		return prepare
	}
	switch n.Op.(type) {
	case ops.DFT, ops.WindowedDFT:
		return onlyIf(fourier.CanPrepare(n), fourier.Prepare)
	case ops.Triangles:
		return layers.Triangles
	}
	if prepare := quantisedPreparer(n); prepare != nil {
		return prepare
	}
	if n.Input(0) != nil && n.Inputs[0].Type == tensor.Float32 {
		return float32Preparer(n)
	}
	return nil
}

func chainPreparer(chain ir.Chain, n *ir.Node) task.Preparer {
	if prepare := quantised.ChainPreparer(chain, n); prepare != nil {
		return prepare
	}
	return elementwise.Prepare
}

func onlyIf(condition bool, prepare task.Preparer) task.Preparer {
	if condition {
		return prepare
	}
	return nil
}

// indexingPreparer is for the operators that make and use positions.
func indexingPreparer(n *ir.Node) task.Preparer {
	switch op := n.Op.(type) {
	case ops.Gather, ops.GatherND, ops.GatherElements:
		return indexing.Gather
	case ops.Scatter:
		return onlyIf(indexing.CanScatter(op, n.Inputs[0].Type), indexing.Scatter)
	case ops.CacheWrite:
		return layers.CacheWrite
	case ops.Range:
		return indexing.Range(n.Inputs[0].Type)
	case ops.TopK:
		return indexing.TopK
	case ops.BitCast:
		return indexing.BitCast
	}
	return nil
}

func reductionPreparer(n *ir.Node) task.Preparer {
	switch op := n.Op.(type) {
	case ops.Reduce:
		if n.Inputs[0].Type == tensor.Float32 && op.Kind != ops.ReduceProd {
			return layers.Reduce
		}
		return reduction.For(n.Inputs[0].Type)
	case ops.SumOfPowers, ops.ArgReduce, ops.Cumulative:
		return reduction.For(n.Inputs[0].Type)
	case ops.QuantisedMean:
		return reduction.QuantisedMean
	}
	return nil
}

// PrepareDynamic implements backend.DynamicDriver.
func (d Driver) PrepareDynamic(n *ir.Node) func() backend.DynamicKernel {
	switch op := n.Op.(type) {
	case ops.Random:
		return func() backend.DynamicKernel { return layers.Random(op) }
	case ops.NonZero:
		return indexing.NonZero
	case ops.Unique:
		return func() backend.DynamicKernel { return indexing.Unique(op) }
	case ops.NonMaxSuppression:
		if indexing.CanSuppress(n) {
			return func() backend.DynamicKernel { return indexing.NonMaxSuppression(op, vector.Select(d.Features)) }
		}
	}
	return nil
}

func classicalPreparer(n *ir.Node) task.Preparer {
	switch op := n.Op.(type) {
	case ops.CountNGrams:
		return onlyIf(classical.CanCountNGrams(op, n), classical.CountNGrams)
	case ops.TreeEnsemble:
		return classical.TreeEnsemble
	case ops.PairwiseCoupling:
		return classical.PairwiseCoupling
	case ops.Find:
		return classical.Find
	}
	return nil
}

func resamplingPreparer(n *ir.Node) task.Preparer {
	isFloat32 := func(input int) bool { return n.Inputs[input].Type == tensor.Float32 }
	switch op := n.Op.(type) {
	case ops.Resize:
		return onlyIf(resampling.CanResize(op, n), resampling.Resize)
	case ops.GridSample:
		return onlyIf(isFloat32(0) && isFloat32(1), resampling.GridSample)
	case ops.RoiAlign:
		return onlyIf(isFloat32(0), resampling.RoiAlign)
	case ops.MaxRoiPool:
		return onlyIf(isFloat32(0), resampling.MaxRoiPool)
	case ops.ConvTranspose:
		return onlyIf(isFloat32(0), resampling.ConvTranspose)
	case ops.OverlapAdd:
		return onlyIf(isFloat32(0), resampling.OverlapAdd)
	case ops.MaxPoolIndices:
		return onlyIf(isFloat32(0), resampling.MaxPoolIndices)
	}
	return nil
}

func algebraPreparer(n *ir.Node) task.Preparer {
	switch n.Op.(type) {
	case ops.MatMul:
		return onlyIf(algebra.CanMultiply(n), algebra.MatMul)
	case ops.Conv:
		return onlyIf(algebra.CanMultiply(n), algebra.Conv)
	case ops.SquaredDistances:
		return algebra.SquaredDistances
	case ops.Determinant:
		return onlyIf(!ir.Is16BitFloat(n.Inputs[0].Type), algebra.Determinant)
	}
	return nil
}

func quantisedPreparer(n *ir.Node) task.Preparer {
	switch op := ir.AsFused(n).Anchor.(type) {
	case ops.IntegerProduct:
		return onlyIf(elementwise.CanFuse(n) && n.Inputs[ops.IntegerWeights].Len() != 0, quantised.PrepareInt8)
	case ops.DynamicQuantise:
		return quantised.PrepareDynamicQuantise
	case ops.IntegerLSTM:
		return onlyIf(quantised.CanPrepareLSTM(n), quantised.PrepareLSTM)
	case ops.BlockQuantisedMatMul:
		return onlyIf(quantised.CanPack(op, n) && elementwise.CanFuseInPlace(n), quantised.PrepareBlocks)
	case ops.CodebookMatMul:
		return onlyIf(quantised.CanPack(op.Layout(), n) && elementwise.CanFuseInPlace(n), quantised.PrepareCodebook)
	case ops.BlockQuantisedGather:
		return onlyIf(quantised.CanPack(op.Table, n), quantised.PrepareGather)
	case ops.Pool:
		taps := ir.Flops(op, nil, nil)
		return onlyIf(ir.Is8Bit(n.Inputs[0].Type) && !op.Average && taps <= gemm.MostDepthwiseTaps,
			quantised.PrepareMaxPool)
	}
	return nil
}

func float32Preparer(n *ir.Node) task.Preparer {
	switch ir.AsFused(n).Anchor.(type) {
	case ops.Conv:
		return onlyIf(elementwise.CanFuseInPlace(n) && n.Inputs[1].Len() != 0, layers.Conv)
	case ops.MatMul:
		return onlyIf(elementwise.CanFuseInPlace(n) && n.Inputs[1].Len() != 0, layers.MatMul)
	case ops.GroupNorm:
		return onlyIf(elementwise.CanFuseInPlace(n), layers.GroupNorm)
	}

	switch op := n.Op.(type) {
	case ops.Pool:
		return onlyIf(len(op.Size) <= layers.MostWindowAxes, layers.Pool)
	case ops.Attention:
		return onlyIf(layers.CanAttend(op, n), layers.Attention)
	case ops.Rotary:
		return layers.Rotary
	case ops.Recurrent:
		return onlyIf(recurrent.CanPrepare(op, n), recurrent.Prepare)
	case ops.Softmax:
		return layers.Softmax
	case ops.Norm:
		return layers.Norm
	}
	return nil
}
