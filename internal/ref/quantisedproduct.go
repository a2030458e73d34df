package ref

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
	"github.com/anylane/anylane/tensor"
)

// subtractZeroPoints returns t less its zero points as int32. Each serves a run of elements, and they repeat
// cyclically.
func subtractZeroPoints(t, zero *tensor.Tensor, run int) *tensor.Tensor {
	values, zeros, out := ir.ToInt64(t), ir.ToInt64(zero), ir.Zeros(tensor.Int32, t.Shape()...)
	for i := range values {
		values[i] -= zeros[i/run%len(zeros)]
	}
	store(out, values)
	return out
}

func integerProduct(op ops.IntegerProduct, c *call) error {
	weights, run := c.in[ops.IntegerWeights], 1
	if _, conv := op.Op.(ops.Conv); conv {
		run = ir.Shape(weights.Shape()[1:]).Len()
	}
	sums, err := Eval(c.ctx, op.Op, subtractZeroPoints(c.in[ops.IntegerInput], c.in[ops.IntegerInputZeroPoint], 1),
		subtractZeroPoints(weights, c.in[ops.IntegerWeightsZeroPoint], run))
	if err != nil {
		return err
	}

	values := ir.ToFloat64(sums[0])
	scale, bias := load[float64](c.input(ops.IntegerScale)), load[float64](c.input(ops.IntegerBias))
	for i := 0; i < len(values) && scale != nil; i++ {
		values[i] *= scale[i%len(scale)]
		if bias != nil {
			values[i] += bias[i%len(bias)]
		}
	}
	store(c.out[0], values)
	return nil
}

func blockQuantisedMatMul(op ops.BlockQuantisedMatMul, c *call) {
	x, quantised := ir.ToFloat64(c.in[0]), c.in[1].Bytes()
	out := pages.Make[float64](c.out[0].Len())
	scale, zero := ir.ToFloat64(c.in[2]), ir.ToFloat64(c.in[3])
	columns, weights := c.infos[1].Dim(0), pages.Make[float64](op.Depth)
	for column := 0; column < columns && c.ctx.Err() == nil; column++ {
		for k := range weights {
			block := column*op.Blocks() + k/op.BlockSize
			weights[k] = (float64(op.QuantisedAt(quantised[column*c.infos[1].Dim(1):], k)) - zero[block]) * scale[block]
		}
		for row := range len(out) / columns {
			out[row*columns+column] = dot(weights, x[row*op.Depth:])
		}
	}
	store(c.out[0], out)
}
