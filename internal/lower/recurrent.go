package lower

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// RecurrentOperands holds the operands of a recurrent layer with I inputs, a state of H and G gates. All after the
// two matrices may be left out.
type RecurrentOperands struct {
	InputWeights, RecurrentWeights  *ir.Value // [G·H, I] and [G·H, H]
	InputBias, RecurrentBias        *ir.Value // [G·H]
	Lengths, HiddenState, CellState *ir.Value // as for ops.Recurrent
	Peepholes, WeightsScale         *ir.Value // likewise
	// InputProduct is [T, N, G·H]. It stands for the product of x and the input weights, which are then not read.
	InputProduct *ir.Value
}

// Recurrent runs a cell over x [T, N, I], which it projects for all steps at once.
func Recurrent(b *ir.Builder, op ops.Recurrent, x *ir.Value, c RecurrentOperands) []*ir.Value {
	transpose := ops.Transpose{Perm: []int{1, 0}}
	in := make([]*ir.Value, ops.RecurrentInputs)
	bias := c.RecurrentBias
	// The two biases are added up, but for one part. With ResetAfter a GRU's candidate is tanh(W·x + b + r⊙(R·h + b′)), where
	// b′, the last H of the recurrent bias, is multiplied by the reset gate r.
	if bias != nil && op.ResetAfter {
		size, width := Dim(b, c.RecurrentWeights, 1), Dim(b, c.RecurrentWeights, 0)
		candidateStart := b.Map(ir.Sub, width, size)
		in[ops.RecurrentCandidateBias] = Slice(b, bias, 0, candidateStart, width)
		bias = b.Add(ops.Pad{}, Slice(b, bias, 0, ir.Ints(0), candidateStart), JoinInts(b, ir.Ints(0), size))
	}
	if c.InputBias != nil {
		bias = AddOptional(b, c.InputBias, bias)
	}

	product := c.InputProduct
	if product == nil {
		product = b.Add(ops.MatMul{}, x, b.Add(transpose, c.InputWeights))
	}
	in[ops.RecurrentInput] = AddOptional(b, product, bias)
	in[ops.RecurrentWeightsScale] = c.WeightsScale
	in[ops.RecurrentWeights] = b.Add(transpose, c.RecurrentWeights)
	in[ops.RecurrentPeepholes] = c.Peepholes
	in[ops.RecurrentLengths] = c.Lengths
	in[ops.RecurrentHiddenState] = c.HiddenState
	in[ops.RecurrentCellState] = c.CellState
	return b.AddAll(op, in...)
}
