package ops

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/ir"
)

// MatMul multiplies a [..., M, K] by b [..., K, N], broadcasting the leading dimensions. An operand of one dimension is
// a row on the left or a column on the right, and that dimension is left out of the result.
type MatMul struct{}

// Infer implements ir.Op.
func (MatMul) Infer(in []ir.Info) ([]ir.Info, error) {
	in, err := ir.CheckInputs(in, ir.Required("the left operand", ir.NumberTypes),
		ir.Required("the right operand", ir.SameType))
	if err != nil {
		return nil, err
	}

	a, b := in[0].Shape, in[1].Shape
	if in[0].Rank() == 0 || in[1].Rank() == 0 {
		return nil, fmt.Errorf("cannot multiply %v by %v: a scalar is not a matrix", in[0], in[1])
	}
	if in[0].Unranked || in[1].Unranked {
		return unranked(in[0].Type)
	}

	batchRankA, batchRankB := max(0, len(a)-2), max(0, len(b)-2)
	if _, ok := ir.MergeDims(a[len(a)-1], b[batchRankB]); !ok {
		return nil, fmt.Errorf("cannot multiply %v by %v: %d columns but %d rows", a, b, a[len(a)-1], b[batchRankB])
	}
	batch, err := ir.Broadcast(a[:batchRankA], b[:batchRankB])
	if err != nil {
		return nil, err
	}
	return ir.OneOutput(in[0].Type, slices.Concat(batch, a[batchRankA:len(a)-1], b[batchRankB+1:]))
}

// Matrices returns the views of a product's operands and result with one rank, at least 2: vectors have become
// matrices, and the leading dimensions of the operands are broadcast to those of the result.
func (MatMul) Matrices(a, b, c ir.View) (ir.View, ir.View, ir.View) {
	if len(b.Shape) == 1 {
		b, c = b.Unsqueeze(1), c.Unsqueeze(len(c.Shape))
	}
	if len(a.Shape) == 1 {
		a, c = a.Unsqueeze(0), c.Unsqueeze(len(c.Shape)-1)
	}
	batch := c.Shape[:len(c.Shape)-2]
	return a.Broadcast(slices.Concat(batch, a.Shape[len(a.Shape)-2:])),
		b.Broadcast(slices.Concat(batch, b.Shape[len(b.Shape)-2:])), c
}
