package lower

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// Arange returns 0, 1, ... up to a dimension, as int64.
func Arange(b *ir.Builder, limit *ir.Value) *ir.Value {
	return b.Add(ops.Range{}, ir.Scalar(tensor.Int64, 0), b.Cast(limit, tensor.Int64), ir.Scalar(tensor.Int64, 1))
}

// AlongAxis reshapes a vector so that it broadcasts along an axis of x.
func AlongAxis(b *ir.Builder, vector, x *ir.Value, axis int) *ir.Value {
	after := ir.Ints(-axis - 1)
	if axis >= 0 {
		after = b.Map(ir.Max, b.Map(ir.Sub, Shape(b, Shape(b, x)), ir.Ints(axis+1)), ir.Ints(0))
	}
	if after.Const != nil && ir.ToInt64(after.Const)[0] > ir.MaxRank {
		_, err := ir.NormaliseAxis(axis, ir.MaxRank)
		b.Fail(err)
	}
	return Reshape(b, vector, ir.Ints(-1), b.Add(ops.Expand{}, ir.Scalar(tensor.Int64, 1), after))
}

// ReverseSequence reverses the start of each sequence in x. There is a length for each index along the batch axis.
func ReverseSequence(b *ir.Builder, x, lengths *ir.Value, timeAxis, batchAxis int) *ir.Value {
	steps := AlongAxis(b, Arange(b, Dim(b, x, timeAxis)), x, timeAxis)
	lengths = AlongAxis(b, JoinInts(b, lengths), x, batchAxis)
	mirrored := b.Map(ir.Sub, b.Map(ir.Sub, lengths, ScalarLike(steps, 1)), steps)
	indices := b.Map(ir.Where, b.Map(ir.Less, steps, lengths), mirrored, steps)
	return b.Add(ops.GatherElements{Axis: timeAxis}, x, b.Add(ops.Expand{}, indices, Shape(b, x)))
}

// Multinomial turns uniform draws [N, samples, 1] into classes of a given type, which are as likely as the logits
// [N, classes] say. It counts the classes whose cumulative probability is not above the draw.
func Multinomial(b *ir.Builder, logits, draws *ir.Value, typ tensor.Type) *ir.Value {
	probabilities := b.Add(ops.Softmax{Axis: 1}, b.Cast(logits, tensor.Float32))
	bounds := Slice(b, b.Add(ops.Cumulative{}, probabilities, ir.Scalar(tensor.Int64, 1)), 1, ir.Ints(0), ir.Ints(-1))
	passed := b.Map(ir.LessEqual, b.Add(ops.Unsqueeze{}, bounds, ir.Ints(1)), draws)
	return b.Add(ops.Reduce{Kind: ops.ReduceSum}, b.Cast(passed, typ), ir.Ints(2))
}
