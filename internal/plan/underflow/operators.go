package underflow

import (
	"math"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// operator adds the terms of a node, and returns that of its result.
func (s *survey) operator(n *ir.Node) *term {
	if chain, ok := ir.ChainOf(n.Op); ok {
		return s.chain(chain, nil, n.Inputs)
	}
	fused := ir.AsFused(n)
	head := s.head(n, fused.Anchor, n.Inputs[:fused.AnchorInputs])
	return s.chain(fused.Epilogue, head, n.Inputs[fused.AnchorInputs:])
}

// head is operator without an epilogue.
func (s *survey) head(n *ir.Node, op ir.Op, in []*ir.Value) *term {
	switch op := op.(type) {
	case ops.Conv:
		return s.convolution(n, op.Groups, in)
	case ops.ConvTranspose:
		return s.convolution(n, op.Groups, in)
	case ops.MatMul:
		return s.matMul(n, in[0], in[1])
	case ops.Attention:
		return s.attention(n, op, in)
	case ops.BlockQuantisedMatMul:
		x, weights := s.value(in[0]), s.value(in[2]).scaled(float64(int(1)<<op.Bits))
		return s.add(times(x.magnitude, weights), carried(x, weights.gain()))
	case ops.IntegerProduct:
		const typicalSum = 1 << 14 // of products of bytes
		if len(in) > ops.IntegerScale && in[ops.IntegerScale] != nil {
			return s.add(times(ordinary, s.value(in[ops.IntegerScale]).scaled(typicalSum)))
		}
	case ops.Norm:
		return s.norm(n, op)
	case ops.Softmax:
		if op.Log {
			return s.add(ordinary)
		}
		return s.add(probability)
	case ops.ArgReduce, ops.TopK, ops.NonZero, ops.Unique: // these tell tiny elements from each other, or from 0
		return s.mixture(n, unbounded)
	case ir.ControlFlow: // its graphs are surveyed by themselves, and may do anything
		t := s.mixture(n, unbounded)
		t.magnitude = unknown
		t.least = negligible
		return t
	case ops.Reduce:
		t := s.mixture(n, 1)
		t.open = t.open || op.Kind == ops.ReduceProd
		return t
	case ops.Cumulative:
		t := s.mixture(n, 1)
		t.open = t.open || op.Product
		return t
	}
	return s.mixture(n, 1)
}

// mixture is for an operator whose result is about as large as its operands, as when it moves or averages them.
func (s *survey) mixture(n *ir.Node, gain float64) *term {
	var operands []*term
	for i, v := range n.Inputs {
		if v != nil && ir.IsFloat(v.Type) && !ir.IsShapeInput(n.Op, i) {
			operands = append(operands, s.value(v))
		}
	}
	if operands == nil {
		return s.add(unknown)
	}
	return s.selection(gain, operands...)
}

// norm adds the terms of a norm, which amplifies a tiny input by up to 1/√ε.
func (s *survey) norm(n *ir.Node, op ops.Norm) *term {
	x, root := s.value(n.Inputs[0]), math.Sqrt(op.Epsilon)
	from := edge{operand: x, gain: 1, carries: x.faint()}
	if root*harmfulGain < 0.5 { // which leaves out the usual epsilons, 10⁻⁵ and 10⁻⁶
		from.gain = unbounded
	}

	deviation := max(x.most, root, negligible)
	t := s.add(magnitude{least: x.least / deviation, most: x.most / deviation}, from)
	if scale := n.Input(1); scale != nil {
		t = s.product(t, s.value(scale))
	}
	if bias := n.Input(2); bias != nil {
		t = s.sum(t, s.value(bias))
	}
	return t
}
