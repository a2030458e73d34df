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

	queries, keys, values, scoreInputs := in[0], in[1], in[2], in[3:]
	scores := b.Add(ops.MatMul{}, queries, keys)
	if len(op.Scores.Links) > 0 { // element-wise functions of the scores, such as a scale and a mask
		scores = b.Add(op.Scores, append([]*ir.Value{scores}, scoreInputs...)...)
	}
	probabilities := b.Add(ops.Softmax{Axis: -1}, scores)
	if op.ZeroNaN {
		probabilities = b.Map(ir.Where, b.Map(ir.IsNaN, probabilities), ir.Scalar(probabilities.Type, 0), probabilities)
	}
	b.Graph.Outputs = []*ir.Value{b.Add(ops.MatMul{}, probabilities, values)}
	c.out, err = Run(c.ctx, &b.Graph)
	return err
}
