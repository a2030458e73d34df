package cpu

import (
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/cpu/elementwise"
	"github.com/anylane/anylane/internal/cpu/gemm"
	"github.com/anylane/anylane/internal/cpu/layers"
	"github.com/anylane/anylane/internal/cpu/task"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// At precision F16, convolutions, products by a constant and maximum pools compute on halves, if their input and their weights
// fit those. Element-wise chains read and write halves. Every other operator is the float32 one, on a widened copy of any
// input that is halves, other than a KV cache. The guards on range are those of the GPU.

// halfEngine is the engine for precision F16.
type halfEngine struct{ engine }

// PrepareHalves implements backend.HalfEngine.
func (e halfEngine) PrepareHalves(n *ir.Node, in []backend.Width, mayUnderflow bool) (backend.Operator, backend.Width, error) {
	result := backend.Wide
	if !mayUnderflow && n.Outputs[0].Type == tensor.Float32 && resultFitsHalf(n, in) {
		result = backend.FitsHalf
	}

	if chain, ok := ir.ChainOf(n.Op); ok && elementwise.CanCompile(chain, n.Infos()) {
		if result == backend.FitsHalf && slices.Contains(in, backend.Half) {
			result = backend.Half
		}
		return chainPreparer(chain, n)(e.Engine, n), result, nil
	}

	prepare, takesHalves := task.Preparer(nil), false
	if !mayUnderflow && len(in) > 0 && in[0] >= backend.FitsHalf && preparerFor(n) != nil {
		prepare, takesHalves = e.halfPreparer(n, in[0])
	}
	switch {
	case prepare == nil:
		operator, err := e.Prepare(n)
		return e.widening(operator, n), result, err
	case !takesHalves:
		return e.widening(prepare(e.Engine, n), n), result, nil
	case result == backend.FitsHalf:
		result = backend.Half
	}
	return e.converting(prepare(e.Engine, n), []tensor.Type{tensor.Float16}), result, nil
}

// halfPreparer returns the operator that computes a float32 node in half precision, or nil.
func (e halfEngine) halfPreparer(n *ir.Node, input backend.Width) (prepare task.Preparer, takesHalves bool) {
	fused := ir.AsFused(n)
	switch op := fused.Anchor.(type) {
	case ops.Conv:
		if !hasHalfWeights(n, input) {
			return nil, false
		}
		if winograd := layers.HalfWinograd(e.Engine, n); winograd != nil {
			return winograd, false
		}
		return onlyIf(layers.CanConvolveHalves(n), layers.HalfConv), true
	case ops.MatMul:
		return onlyIf(n.Inputs[1].Rank() == 2 && hasHalfWeights(n, input), layers.HalfMatMul), true
	case ops.Pool:
		channels := n.Inputs[0].Dim(-1)
		suits := !op.Average && channels > 0 && channels%2 == 0 && slices.Max(op.Size) <= gemm.MostDepthwiseTaps
		return onlyIf(suits && input == backend.Half, layers.HalfMaxPool), true
	}
	return nil, false
}

// hasHalfWeights reports whether a product is to round its weights and its bias to halves. They must be constants that fit.
// A layer with few weights stays in float32 if its input is, as a network's first layers are.
func hasHalfWeights(n *ir.Node, input backend.Width) bool {
	if input != backend.Half && n.Inputs[1].Len() <= ir.FewWeights {
		return false
	}
	unsuited := func(v *ir.Value) bool { return v != nil && (v.Const == nil || !fitsHalf(v)) }
	if slices.ContainsFunc(n.Inputs[1:ir.AsFused(n).AnchorInputs], unsuited) {
		return false
	}

	// The first link of the epilogue may join the bias.
	first := ir.AsFused(n).Epilogue
	first.Links = first.Links[:min(1, len(first.Links))]
	return len(first.Links) == 0 || first.Links[0].Func != ir.Add || first.KeepsHalfRange(elementwise.EpilogueInputs(n))
}

func fitsHalf(v *ir.Value) bool { return v == nil || ir.FitsHalf(v.Const) }

// resultFitsHalf reports whether a node is unlikely to make a value that is too large for a half.
func resultFitsHalf(n *ir.Node, in []backend.Width) bool {
	if chain, ok := ir.ChainOf(n.Op); ok {
		return slices.Max(in) >= backend.FitsHalf && chain.KeepsHalfRange(n.Infos()) && allVaryingFit(n.Inputs, in)
	}

	fused := ir.AsFused(n)
	constantsFit := func() bool {
		return !slices.ContainsFunc(n.Inputs[:fused.AnchorInputs], func(v *ir.Value) bool { return !fitsHalf(v) })
	}
	switch op := fused.Anchor.(type) {
	case ops.Conv, ops.MatMul, ops.GroupNorm:
		return constantsFit() && fused.Epilogue.KeepsHalfRange(elementwise.EpilogueInputs(n)) &&
			allVaryingFit(n.Inputs[fused.AnchorInputs:], in[fused.AnchorInputs:])
	case ops.Norm:
		return constantsFit()
	case ops.Softmax:
		return !op.Log
	case ops.Attention:
		return in[2] >= backend.FitsHalf
	case ops.Reduce:
		return in[0] >= backend.FitsHalf && op.Kind != ops.ReduceSum && op.Kind != ops.ReduceProd
	case ops.CacheWrite:
		return min(in[ops.CachePast], in[ops.CacheRows]) >= backend.FitsHalf
	case ops.Pool, ops.Resize, ops.Gather, ops.Rotary:
		return in[0] >= backend.FitsHalf
	}
	return false
}

// allVaryingFit reports whether every value that is neither a constant nor a bool fits a half.
func allVaryingFit(values []*ir.Value, widths []backend.Width) bool {
	for i, v := range values {
		if v != nil && v.Const == nil && v.Type != tensor.Bool && widths[i] == backend.Wide {
			return false
		}
	}
	return true
}

// widening has an operator's inputs converted to the types that its node states.
func (e halfEngine) widening(operator backend.Operator, n *ir.Node) backend.Operator {
	if _, takesAnyType := n.Op.(ops.CacheWrite); takesAnyType {
		return operator
	}

	types := make([]tensor.Type, len(n.Inputs))
	for i, v := range n.Infos() {
		types[i] = v.Type
		if ops.ReadsCache(n.Op, i) {
			types[i] = anyType
		}
	}
	return e.converting(operator, types)
}

// anyType is for an input that is taken as it is stored.
const anyType tensor.Type = 0

// converting has an operator's first inputs converted to the given types.
func (e halfEngine) converting(operator backend.Operator, types []tensor.Type) backend.Operator {
	plan := operator.Plan
	operator.Plan = func(b backend.Builder, in, out []backend.Operand) (err error) {
		for i, t := range types {
			if t == anyType {
				continue
			}
			if in[i], err = e.ToType(b, in[i], t); err != nil {
				return err
			}
		}
		return plan(b, in, out)
	}
	return operator
}
