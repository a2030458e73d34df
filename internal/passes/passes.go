// Package passes rewrites a graph once, at load, into one that computes the same with less work.
//
// A pass rebuilds the graph node by node, and offers each node to a list of rules. A rule looks back at what has been
// rebuilt so far and may return a replacement; whatever that leaves unused is pruned. A node that is left with only a
// Shape to read it stays in the graph, but the planner never runs it, so that it does not block a fusion.
//
// The machinery:
//
//	passes.go            the order of the passes
//	device.go            optimising and then fusing a model for a device
//	optional.go          readying the primitives that it may lack, before that
//	overlapadd.go        the formula for one of those
//	variables.go         keeping quantised variables unsigned, also before that
//	rewrite.go           the rewriter: rules, constant folding and common subexpression elimination
//	refcount.go          reference counts that free replaced weights
//	match.go             pattern matching for rules
//
// Before those, at the caller's wish:
//
//	outputs.go           dropping outputs
//	lastposition.go      slicing the last position from an output, and hoisting the slice
//	positionwise.go      which ops treat positions independently
//
// The rules of Optimise:
//
//	kvcache.go           recognising a decoder's KV cache
//	float16.go           widening float16 and bfloat16 to float32
//	float64.go           norms of float64 as formulas
//	simplify.go          algebraic simplification
//	power.go             x^½ as a square root
//	transpose.go         sinking and cancelling transposes
//	activation.go        recognising GELU, SiLU and hard swish
//	norm.go              recognising layer norm, RMS norm and group norm
//	foldweights.go       folding pads, scales and batch norms into a layer
//	hoist.go             moving functions before reshapes, to become epilogues
//	concat.go            concatenations that grow
//	spacetodepth.go      folding space-to-depth into a convolution
//	convtranspose.go     the sub-pixel form of a transposed convolution
//	parallelconv.go      merging parallel convolutions
//	depthmultiplier.go   a depthwise convolution with several filters for each channel
//	quantparams.go       the scale and zero point of a quantised value
//	qdq.go               moving and lowering Quantise and Dequantise (QDQ) nodes
//	qdqfusion.go         fusing them into integer and block-quantised products
//
// Then, for a device whose launches are slow:
//
//	launches.go          the pass, and its rules for quantised layers
//	projections.go       merging the products for queries, keys and values
//	gatherrows.go        the rolls and windows of an image as one Gather
//
// The rules of Fuse:
//
//	fuse.go              element-wise chains and epilogues, sums of squares, and means of bytes
//	attention.go         attention
//	groupedattention.go  reading shared heads and a KV cache in place
//	image.go             chains of image ops
//	signal.go            the window of a Fourier transform; also Optimise's rules for frames and for a spectrum's power
package passes

import (
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
)

// Optimise applies the rewrites that suit every device. It leaves g as it is, except that constants in the load's scratch
// memory are freed once the result has no use for them.
//
// A node with float16 inputs is computed in float32 unless keepsFloat16, which may be nil, says that the device takes it.
// One with bfloat16 inputs always is.
func Optimise(load ir.Load, g *ir.Graph, keepsFloat16 func(*ir.Node) bool) (_ *ir.Graph, err error) {
	budget := newConstantBudget(g)
	passes := [][]rule{
		{recogniseKVCache, widenFloat16(keepsFloat16)},
		{simplify, sinkTranspose, recogniseActivation, recogniseNorm, recogniseGroupNorm, recogniseFrames, sumPairs},
		{foldPad, foldSpaceToDepth, foldAffine, hoistOverReshape, hoistSum},
		{lowerConvTranspose, mergeParallelConvs, repeatChannels, expandFloat64Norm, extendConcat, cancelReshapes},
	}
	if isQuantised(g) {
		passes = slices.Insert(passes, 1,
			[]rule{convertToUnsigned}, []rule{sinkDequantise, hoistQuantise, fuseQuantisedProduct},
			[]rule{lowerQuantisation})
		passes = append(passes, []rule{foldIntegerScale})
	}

	for _, rules := range passes {
		if g, err = rewrite(load, g, budget, rules...); err != nil {
			return nil, err
		}
	}
	return g, nil
}

// newConstantBudget lets folding widen and transpose each weight, and make 16 MB besides. Rules may widen, rescale and
// expand a weight for each of a few layers that share it.
func newConstantBudget(g *ir.Graph) *constantBudget {
	weights := constantBytes(g, map[*ir.Value]bool{})
	return &constantBudget{folding: 16<<20 + 4*weights, rules: 32<<20 + 32*float64(weights)}
}

// constantBytes returns the size of the constants in g and its subgraphs that are not yet in seen.
func constantBytes(g *ir.Graph, seen map[*ir.Value]bool) (total ref.FoldBudget) {
	for _, n := range g.Nodes {
		for _, v := range n.Inputs {
			if v != nil && !seen[v] {
				seen[v] = true
				total += ref.FoldBudget(len(v.Const.Bytes()))
			}
		}
		if nesting, ok := n.Op.(ir.ControlFlow); ok {
			for _, inner := range nesting.Subgraphs() {
				total += constantBytes(inner, seen)
			}
		}
	}
	return total
}

// Fuse fuses element-wise nodes into chains, chains onto the convolutions and products before them, the parts of
// attention, and image ops, as far as a device accepts the resulting nodes.
func Fuse(load ir.Load, g *ir.Graph, accepts func(*ir.Node) bool) (*ir.Graph, error) {
	f := fuser(accepts)
	return rewrite(load, g, new(constantBudget), f.fuseElementwise, f.fuseAttention, f.groupHeads, f.fuseImageOps,
		f.fuseWindow, f.fusePowers, f.fuseQuantisedMean)
}
