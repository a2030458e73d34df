package lower

import (
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

// A Cell holds the operands of a recurrent layer with I inputs, a state of H and G gates. All after the two matrices
// may be left out.
type Cell struct {
	InputWeights, StateWeights *ir.Value // [G·H, I] and [G·H, H]
	InputBias, StateBias       *ir.Value // [G·H]
	Lengths, State, Memory     *ir.Value // as for ops.Recurrent
	Peepholes                  *ir.Value
}

// Recurrent runs a cell over x [T, N, I], which it projects for all steps at once.
func Recurrent(b *ir.Builder, op ops.Recurrent, x *ir.Value, c Cell) []*ir.Value {
	flip := ops.Transpose{Order: []int{1, 0}}
	in := make([]*ir.Value, ops.RecurrentBias+1)
	bias := c.StateBias
	if bias != nil && op.ResetAfter { // the candidate's part is reset with the state, so that it cannot join the rest
		size, width := Dim(b, c.StateWeights, 1), Dim(b, c.StateWeights, 0)
		gates := b.Map(ir.Sub, width, size)
		in[ops.RecurrentBias] = Slice(b, bias, 0, gates, width)
		bias = b.Add(ops.Pad{}, Slice(b, bias, 0, ir.Ints(0), gates), List(b, ir.Ints(0), size))
	}
	if c.InputBias != nil {
		bias = Plus(b, c.InputBias, bias)
	}
	in[ops.RecurrentInput] = Plus(b, b.Add(ops.MatMul{}, x, b.Add(flip, c.InputWeights)), bias)
	in[ops.RecurrentWeights], in[ops.RecurrentPeepholes] = b.Add(flip, c.StateWeights), c.Peepholes
	in[ops.RecurrentLengths], in[ops.RecurrentState], in[ops.RecurrentMemory] = c.Lengths, c.State, c.Memory
	return b.AddAll(op, in...)
}
