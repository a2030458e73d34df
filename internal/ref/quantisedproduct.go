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

// dequantiseColumn writes one column of the block-quantised weights that follow a call's first input.
func dequantiseColumn(op ops.BlockQuantisedMatMul, c *call, weights []float64, column int) {
	quantised := c.in[1].Bytes()[column*c.infos[1].Dim(1):]
	scales, zeroPoints := ir.Elements[float32](c.in[2]), ir.Elements[float32](c.in[3])
	for k := range weights {
		block := column*op.Blocks() + k/op.BlockSize
		weights[k] = (float64(op.QuantisedAt(quantised, k)) - float64(zeroPoints[block])) * float64(scales[block])
	}
}

// blockQuantisedMatMul makes no use of op.Int8Activations, and so gives the answer that a device's rounding is judged by.
func blockQuantisedMatMul(op ops.BlockQuantisedMatMul, c *call) {
	multiplyByColumns(c, op.Depth, func(weights []float64, column int) { dequantiseColumn(op, c, weights, column) })
}

func codebookMatMul(op ops.CodebookMatMul, c *call) {
	multiplyByColumns(c, op.Depth, func(weights []float64, column int) {
		quantised, scales := c.in[1].Bytes()[column*c.infos[1].Dim(1):], ir.Elements[float32](c.in[2])[column*c.infos[2].Dim(1):]
		for k := range weights {
			weights[k] = float64(op.Weight(quantised, scales, k))
		}
	})
}

// multiplyByColumns multiplies a call's first input by weights that are dequantised one column at a time.
func multiplyByColumns(c *call, depth int, dequantise func(weights []float64, column int)) {
	x, out := ir.ToFloat64(c.in[0]), pages.Make[float64](c.out[0].Len())
	columns, weights := c.infos[1].Dim(0), pages.Make[float64](depth)
	for column := 0; column < columns && c.ctx.Err() == nil; column++ {
		dequantise(weights, column)
		for row := range len(out) / columns {
			out[row*columns+column] = dot(weights, x[row*depth:])
		}
	}
	store(c.out[0], out)
}

func blockQuantisedGather(table ops.BlockQuantisedMatMul, c *call) {
	out := pages.Make[float64](c.out[0].Len())
	for i, index := range ir.ToInt64(c.in[0]) {
		if column, ok := ops.IndexInTable(index, c.infos[1].Dim(0)); ok {
			dequantiseColumn(table, c, out[i*table.Depth:][:table.Depth], column)
		}
	}
	store(c.out[0], out)
}
