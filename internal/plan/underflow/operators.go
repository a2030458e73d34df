package underflow

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// operator adds the terms of a node, and returns that of its result.
func (an *analysis) operator(n *ir.Node) *term {
	if chain, ok := ir.ChainOf(n.Op); ok {
		return an.chain(chain, nil, n.Inputs)
	}
	fused := ir.AsFused(n)
	anchor := an.anchor(n, fused.Anchor, n.Inputs[:fused.AnchorInputs])
	return an.chain(fused.Epilogue, anchor, n.Inputs[fused.AnchorInputs:])
}

// anchor adds the terms of a node without its epilogue.
func (an *analysis) anchor(n *ir.Node, op ir.Op, in []*ir.Value) *term {
	switch op := op.(type) {
	case ops.Conv:
		return an.convolution(n, op.Groups, in)
	case ops.ConvTranspose:
		return an.convolution(n, op.Groups, in)
	case ops.MatMul:
		return an.matMul(n, in[0], in[1])
	case ops.Attention:
		return an.attention(n, op, in)
	case ops.BlockQuantisedMatMul:
		if isWeights(in[2]) {
			return an.blockQuantisedLayer(an.value(in[0]), op, in[2])
		}
		x, weights := an.value(in[0]), an.value(in[2]).scaled(float64(int(1)<<op.Bits))
		return an.add(times(x.magnitude, weights), propagating(x, weights.gain()))
	case ops.CodebookMatMul: // whose entries are at most about 1
		x, weights := an.value(in[0]), an.value(in[2]).magnitude
		return an.add(times(x.magnitude, weights), propagating(x, weights.gain()))
	case ops.Rotary: // a rotation keeps the length of each pair, however small a sine is
		return an.selection(1, an.value(in[ops.RotaryHeads]))
	case ops.BlockQuantisedGather:
		return an.add(an.value(in[2]).scaled(float64(int(1) << op.Table.Bits)))
	case ops.IntegerProduct:
		const typicalSum = 1 << 14 // of products of bytes
		if len(in) > ops.IntegerScale && in[ops.IntegerScale] != nil {
			return an.add(times(ordinary, an.value(in[ops.IntegerScale]).scaled(typicalSum)))
		}
	case ops.Norm:
		return an.norm(in, op.Epsilon)
	case ops.GroupNorm:
		return an.norm(in, op.Epsilon)
	case ops.Softmax:
		if op.Log {
			return an.add(ordinary)
		}
		return an.add(probability)
	case ops.ArgReduce, ops.TopK, ops.NonZero, ops.Unique, ops.DynamicQuantise:
		return an.sameScale(n, unbounded) // these tell tiny elements from each other, or from 0
	case ir.ControlFlow, ops.SequenceOp: // nested graphs are analysed by themselves, and may do anything
		t := an.sameScale(n, unbounded)
		t.magnitude = unknown
		t.smallest = negligible
		return t
	case ops.Reduce:
		t := an.sameScale(n, 1)
		t.nearZero = t.nearZero || op.Kind == ops.ReduceProd
		return t
	case ops.Cumulative:
		t := an.sameScale(n, 1)
		t.nearZero = t.nearZero || op.Product
		return t
	}
	return an.sameScale(n, 1)
}

// sameScale is for an operator whose result is about as large as its operands, as when it moves or averages them.
func (an *analysis) sameScale(n *ir.Node, gain float64) *term {
	var operands []*term
	for i, v := range n.Inputs {
		if v != nil && ir.IsFloat(v.Type) && !ir.IsShapeInput(n.Op, i) {
			operands = append(operands, an.value(v))
		}
	}
	if operands == nil {
		return an.add(unknown)
	}
	return an.selection(gain, operands...)
}

// norm adds the terms of a norm, which amplifies a tiny input by up to 1/√ε.
func (an *analysis) norm(in []*ir.Value, epsilon float64) *term {
	n := &ir.Node{Inputs: in}
	x := an.value(n.Inputs[0])
	root := math.Sqrt(epsilon)
	from := edge{operand: x, gain: 1, propagates: x.hasSmallChannel()}
	if root*harmfulGain < 0.5 { // which leaves out the usual epsilons, 10⁻⁵ and 10⁻⁶
		from.gain = unbounded
	}

	deviation := max(x.largest, root, negligible)
	t := an.add(magnitude{smallest: x.smallest / deviation, largest: x.largest / deviation}, from)
	if scale := n.Input(1); scale != nil {
		t = an.product(t, an.value(scale))
	}
	if bias := n.Input(2); bias != nil {
		t = an.sum(t, an.value(bias))
	}
	return t
}
