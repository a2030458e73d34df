package ref

import "github.com/anylane/anylane/internal/ir"

func attend(op ir.Attention, c *call) (err error) {
	var b ir.Builder
	in := make([]*ir.Value, len(c.in))
	for i, t := range c.in {
		in[i] = ir.Const(t)
	}
	scores := b.Add(ir.MatMul{}, in[:2]...)
	if len(op.Scores.Links) > 0 {
		scores = b.Add(op.Scores, append([]*ir.Value{scores}, in[3:]...)...)
	}
	weights := b.Add(ir.Softmax{Axis: -1}, scores)
	if op.ZeroNaN {
		weights = b.Map(ir.Where, b.Map(ir.IsNaN, weights), ir.Scalar(weights.Type, 0), weights)
	}
	b.Graph.Outputs = []*ir.Value{b.Add(ir.MatMul{}, weights, in[2])}
	c.out, err = Run(c.ctx, &b.Graph)
	return err
}
