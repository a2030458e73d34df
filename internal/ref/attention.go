package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// attention builds the unfused graph, and runs that.
func attention(op ops.Attention, c *call) (err error) {
	var b ir.Builder
	in := make([]*ir.Value, len(c.in))
	for i, t := range c.in {
		in[i] = ir.Const(t)
	}

	scores := b.Add(ops.MatMul{}, in[:2]...)
	if len(op.Scores.Links) > 0 {
		scores = b.Add(op.Scores, append([]*ir.Value{scores}, in[3:]...)...)
	}
	weights := b.Add(ops.Softmax{Axis: -1}, scores)
	if op.ZeroNaN {
		weights = b.Map(ir.Where, b.Map(ir.IsNaN, weights), ir.Scalar(weights.Type, 0), weights)
	}
	b.Graph.Outputs = []*ir.Value{b.Add(ops.MatMul{}, weights, in[2])}
	c.out, err = Run(c.ctx, &b.Graph)
	return err
}
