// Package ref computes every primitive in plain Go, once, with float64 or int64 arithmetic.
//
// It is the oracle that the back ends are tested against, the constant folder, and the path for rare types and
// operators. It is written to be read, not to be fast.
//
// A function named xIn is x for one of the two wide types. The files:
//
//	ref.go               Eval, Run, and the dispatch on the op
//	fold.go              constant folding
//	cost.go              the memory that Eval takes, and cancelling it
//	elementwise.go       element-wise functions, chains and epilogues
//	movement.go          views, Concat, Pad, Gather and Range
//	scatter.go           GatherElements, GatherND and Scatter
//	matmul.go, conv.go, convtranspose.go, pool.go, attention.go, recurrent.go  the layers of a network
//	integerlstm.go       the LSTM in fixed point
//	normalise.go         softmax, layer norm and RMS norm
//	reduce.go, cumulative.go, sorting.go  reductions, scans, TopK, Unique and their like
//	resize.go, gridsample.go, detection.go  resampling, pooling of regions, and non-maximum suppression
//	quantise.go, quantisedproduct.go, packing.go  quantised values and their formats
//	dft.go, determinant.go, ngrams.go, overlapadd.go, random.go, triangles.go  one op each
//	trees.go, pairwise.go  decision trees; distances, and the coupling of probabilities
//	image.go             the 8-bit image ops
//	controlflow.go       If and Loop, and the updates of what a loop carries
//	sequence.go          lists of tensors
package ref

import (
	"context"
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/imageops"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// A call is one application of a primitive to inputs that its rule has accepted.
type call struct {
	ctx   context.Context // for loops that can run long
	infos []ir.Info
	in    []*tensor.Tensor
	out   []*tensor.Tensor // zeros of the right shapes; for a DataDependent op, nil for the function to fill
}

// input returns input i, or nil when it is left out.
func (c *call) input(i int) *tensor.Tensor { return ir.InputAt(c.infos, i).Const }

// Eval applies op to its inputs, among which one that is left out is nil. The outputs share no memory with them.
func Eval(ctx context.Context, op ir.Op, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	return evalIn(ctx, nil, op, in)
}

// evalIn is Eval with large outputs in scratch memory, which may be nil.
func evalIn(ctx context.Context, scratch *pages.Scratch, op ir.Op, in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	c := &call{ctx: ctx, in: in, infos: make([]ir.Info, len(in))}
	for i, t := range in {
		c.infos[i] = ir.InfoOf(t)
	}
	infos, err := ir.Infer(op, c.infos)
	if err != nil {
		return nil, err
	}

	c.out = make([]*tensor.Tensor, len(infos))
	_, isDataDependent := op.(ir.DataDependent)
	_, isControlFlow := op.(ir.ControlFlow)
	if !isDataDependent && !isControlFlow {
		if len(infos) == 1 && infos[0].Const != nil {
			return []*tensor.Tensor{infos[0].Const}, nil
		}
		for i, v := range infos {
			c.out[i] = ir.Load{Scratch: scratch}.NewTensor(v.Type, v.Shape...)
		}
		if !slices.ContainsFunc(infos, func(v ir.Info) bool { return v.Len() > 0 }) {
			return c.out, nil
		}
	}

	if err := compute(op, c); err != nil {
		return nil, err
	}
	return c.out, ctx.Err()
}

func compute(op ir.Op, c *call) error {
	switch op := op.(type) {
	case ir.Viewer:
		view(op, c)
	case ops.Concat:
		concat(op, c)
	case ops.Pad:
		pad(op, c)
	case ops.Gather:
		return gather(op, c)
	case ops.Range:
		fillRange(c)
	case ir.Map:
		elementwise(op, c)
	case ir.Chain:
		return chain(op, c)
	case ir.Fused:
		return fused(op, c)
	case ops.Conv:
		conv(op, c)
	case ops.Pool:
		pool(op, c)
	case ops.MatMul:
		matMul(op, c)
	case ops.Attention:
		return attention(op, c)
	case ops.CacheWrite:
		return cacheWrite(c)
	case ops.Rotary:
		return rotary(op, c)
	case ops.Reduce:
		reduce(op, c)
	case ops.SumOfPowers:
		return sumOfPowers(op, c)
	case ops.QuantisedMean:
		return quantisedMean(op, c)
	case ops.Softmax:
		softmax(op, c)
	case ops.Norm:
		norm(op, c)
	case ops.GroupNorm:
		groupNorm(op, c)
	case ops.DynamicQuantise:
		quantiseDynamically(c)
	case ops.Resize:
		resize(op, c)
	case ops.ConvTranspose:
		convTranspose(op, c)
	case ops.GatherElements:
		return gatherSelected(selectElements, op.Axis, c)
	case ops.GatherND:
		return gatherSelected(selectTuples, op, c)
	case ops.Scatter:
		return scatter(op, c)
	case ops.ArgReduce:
		argReduce(op, c)
	case ops.TopK:
		topK(op, c)
	case ops.Unique:
		unique(op, c)
	case ops.NonZero:
		nonZero(c)
	case ops.MaxPoolIndices:
		maxPoolIndices(op, c)
	case ops.Cumulative:
		cumulative(op, c)
	case ops.LogCumSumExp:
		logCumSumExp(op, c)
	case ops.BitCast:
		copy(c.out[0].Bytes(), c.in[0].Bytes())
	case ops.Pack:
		return pack(op, c)
	case ops.Unpack:
		return unpack(op, c)
	case ops.DequantiseGGUF:
		dequantiseGGUF(op, c)
	case ops.NonMaxSuppression:
		nonMaxSuppression(op, c)
	case ops.SoftNonMaxSuppression:
		softNonMaxSuppression(c)
	case ops.RoiAlign:
		return roiAlign(op, c)
	case ops.MaxRoiPool:
		return maxRoiPool(op, c)
	case ops.CountNGrams:
		return countNGrams(op, c)
	case ops.OverlapAdd:
		overlapAdd(op, c)
	case ops.GridSample:
		gridSample(op, c)
	case ops.DFT:
		dft(op, nil, c)
	case ops.WindowedDFT:
		dft(op.Transform(), ir.ToFloat64(c.in[3]), c)
	case ops.Triangles:
		triangles(c)
	case ops.Determinant:
		determinant(c)
	case ops.TreeEnsemble:
		treeEnsemble(op, c)
	case ops.SquaredDistances:
		squaredDistances(c)
	case ops.PairwiseCoupling:
		pairwiseCoupling(op, c)
	case ops.Find:
		find(c)
	case ir.Quantise:
		quantise(op, c)
	case ir.Dequantise:
		dequantise(op, c)
	case ops.IntegerProduct:
		return integerProduct(op, c)
	case ops.BlockQuantisedMatMul:
		blockQuantisedMatMul(op, c)
	case ops.CodebookMatMul:
		codebookMatMul(op, c)
	case ops.BlockQuantisedGather:
		blockQuantisedGather(op.Table, c)
	case ops.Recurrent:
		return recurrent(op, c)
	case ops.IntegerLSTM:
		integerLSTM(op, c)
	case ops.Random:
		random(op, c)
	case imageops.Op:
		imageOp(op, c)
	case imageops.Chain:
		return imageChain(op, c)
	case imageops.ToStrided:
		toStrided(op, c)
	case ir.Failure:
		return op.Err
	case ir.If:
		return runIf(op, c)
	case ir.Loop:
		return loop(op, c)
	case ops.Splice:
		return splice(op, c)
	case ops.SequenceOp:
		return sequenceOp(op, c)
	default:
		return fmt.Errorf("%s has no plain implementation", ir.Name(op))
	}
	return nil
}

// Run computes a whole graph, node by node.
func Run(ctx context.Context, g *ir.Graph, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
	made := map[*ir.Value]*tensor.Tensor{}
	for i, v := range g.Inputs {
		made[v] = in[i]
	}
	find := func(values []*ir.Value) []*tensor.Tensor {
		found := make([]*tensor.Tensor, len(values))
		for i, v := range values {
			found[i] = made[v]
			if found[i] == nil && v != nil {
				found[i] = v.Const
			}
		}
		return found
	}

	for _, n := range g.Nodes {
		out, err := Eval(ctx, n.Op, find(n.Inputs)...)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", n, err)
		}
		for i, v := range n.Outputs {
			made[v] = out[i]
		}
	}
	return find(g.Outputs), nil
}

// wide is the set of types in which arithmetic is done.
type wide interface{ float64 | int64 }

// load returns the elements of t widened to T, or nil for an input that is left out.
func load[T wide](t *tensor.Tensor) []T {
	if t == nil {
		return nil
	}
	if _, float := any(T(0)).(float64); float {
		return any(ir.ToFloat64(t)).([]T)
	}
	return any(ir.ToInt64(t)).([]T)
}

// store narrows values into t.
func store[T wide](t *tensor.Tensor, values []T) {
	switch values := any(values).(type) {
	case []float64:
		ir.StoreFloats(t, values)
	case []int64:
		ir.StoreIntegers(t, values)
	}
}

// filled returns n copies of a value.
func filled[T wide](value T, n int) []T {
	list := pages.Make[T](n)
	for i := range list {
		list[i] = value
	}
	return list
}

// dense returns the view of a whole tensor.
func dense(t *tensor.Tensor) ir.View { return ir.Dense(t.Shape()) }

// splitAtAxis returns the number of elements before, along and after an axis that the op's rule has accepted.
func splitAtAxis(shape ir.Shape, axis int) (outer, length, inner int) {
	axis, _ = ir.NormaliseAxis(axis, len(shape))
	return shape[:axis].Len(), shape[axis], shape[axis+1:].Len()
}
