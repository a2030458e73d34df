package onnx

import "github.com/anylane/anylane/internal/ir"

type sequence struct{}

func (n *node) withRanks(op operator) {
	for i := range min(op.ranks, len(n.inputs)) {
		if v := n.optional(i); v != nil && v.Unranked {
			n.refusef("input %d must have a known rank", i)
			return
		}
	}
	op.lower(n)
}

func (b *builder) byRank(x *ir.Value, _ func(x *ir.Value) []value) []value {
	b.refusef("the input must have a known rank")
	return values(x)
}

func (b *builder) provided(condition, x *ir.Value, reason refusal) *ir.Value {
	if condition.Const == nil || condition.Len() != 1 || condition.Const.Bytes()[0] == 0 {
		b.Fail(reason)
	}
	return x
}
