package ref

import (
	"math"

	"github.com/anylane/anylane/internal/fixedpoint"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

// An integerCell has what every step of an IntegerLSTM needs. An input that is left out is nil, or zeros if it is added.
type integerCell struct {
	ops.IntegerLSTM
	in [ops.IntegerLSTMInputs][]int32
}

// dotColumn multiplies a vector less its zero point by a column of a matrix, which may be nil.
func dotColumn(vector []int32, zeroPoint int8, matrix []int32, column int) (sum int32) {
	for k := 0; k < len(vector) && matrix != nil; k++ {
		sum += (vector[k] - int32(zeroPoint)) * matrix[k*(len(matrix)/len(vector))+column]
	}
	return sum
}

// gate returns the activations of one gate, given the sums of all.
func (c *integerCell) gate(which int, sums, state, cellState []int32) []int32 {
	scales, first := c.Gates[which], which*len(cellState)
	isCandidate := which == c.Cell.Gates()-1
	gate := pages.Make[int32](len(cellState))
	for j := range gate {
		gate[j] = fixedpoint.Saturate(scales.Input.Apply(sums[first+j] + c.in[ops.IntegerLSTMBias][first+j]))
		recalled := dotColumn(state, c.StateZeroPoint, c.in[ops.IntegerLSTMWeights], first+j)
		gate[j] = fixedpoint.Saturate(gate[j] + scales.Recurrent.Apply(recalled))
		if !isCandidate {
			gate[j] = fixedpoint.Saturate(gate[j] + scales.Peephole.Apply(c.in[ops.IntegerLSTMPeepholes][first+j]*cellState[j]))
		}
	}
	if normScale := c.in[ops.IntegerLSTMNormScale]; len(normScale) > 0 {
		scales.Norm.Apply(gate, normScale[first:], c.in[ops.IntegerLSTMNormBias][first:])
	}

	activation := fixedpoint.Sigmoid()
	if isCandidate {
		activation = fixedpoint.Tanh(fixedpoint.GateBits)
	}
	for j, x := range gate {
		gate[j] = activation.At(x)
	}
	return gate
}

// clipped holds x between two bounds, and within ±clip if that is above zero.
func clipped(x, low, high, clip int32) int32 {
	if clip > 0 {
		low, high = -clip, clip
	}
	return min(max(x, low), high)
}

// step advances the hidden state and the cell state.
func (c *integerCell) step(sums, state, cellState []int32) {
	output, forget, candidate := c.Cell.LastGates()
	inputs := c.gate(0, sums, state, cellState)
	forgets, candidates := c.gate(forget, sums, state, cellState), c.gate(candidate, sums, state, cellState)
	for j, previous := range cellState {
		if c.Cell == ops.CIFG {
			inputs[j] = fixedpoint.One - forgets[j]
		}
		kept := fixedpoint.Saturate(c.Forget.Apply(forgets[j] * previous))
		cellState[j] = clipped(kept+c.Update.Apply(inputs[j]*candidates[j]), math.MinInt16, math.MaxInt16, int32(c.CellClip))
	}

	hidden := c.gate(output, sums, state, cellState)
	for j, gate := range hidden {
		product := gate * fixedpoint.Tanh(c.CellBits).At(cellState[j])
		hidden[j] = clipped(c.Hidden.Apply(product)+int32(c.HiddenZeroPoint), math.MinInt8, math.MaxInt8, 0)
	}

	projection := c.in[ops.IntegerLSTMProjection]
	if projection == nil {
		copy(state, hidden)
		return
	}
	for j, bias := range c.in[ops.IntegerLSTMProjectionBias] {
		projected := c.Projection.Apply(dotColumn(hidden, c.HiddenZeroPoint, projection, j) + bias)
		state[j] = clipped(projected+int32(c.StateZeroPoint), math.MinInt8, math.MaxInt8, int32(c.ProjectionClip))
	}
}

func integerLSTM(op ops.IntegerLSTM, c *call) {
	shape := c.out[0].Shape()
	batch, stateSize, size := shape[1], shape[2], c.out[2].Shape()[1]
	width := op.Cell.Gates() * size
	zeros := map[int]int{
		ops.IntegerLSTMHiddenState: batch * stateSize, ops.IntegerLSTMBias: width, ops.IntegerLSTMPeepholes: width - size,
		ops.IntegerLSTMNormBias: width, ops.IntegerLSTMProjectionBias: stateSize,
	}
	unit := &integerCell{IntegerLSTM: op}
	for i := range unit.in {
		if c.input(i) != nil {
			unit.in[i] = converted[int32](load[int64](c.input(i)))
		} else if length, isAdded := zeros[i]; isAdded {
			unit.in[i] = pages.Make[int32](length)
		}
	}

	results := [][]int32{pages.Make[int32](c.out[0].Len()), unit.in[ops.IntegerLSTMHiddenState], unit.in[ops.IntegerLSTMCellState]}
	for row := 0; row < shape[0]*batch && c.ctx.Err() == nil; row++ {
		state, cellState := results[1][row%batch*stateSize:][:stateSize], results[2][row%batch*size:][:size]
		unit.step(unit.in[ops.IntegerLSTMSums][row*width:], state, cellState)
		copy(results[0][row*stateSize:], state)
	}
	for i, t := range c.out {
		store(t, converted[int64](results[i]))
	}
}

func converted[To, From int32 | int64](values []From) []To {
	list := pages.Make[To](len(values))
	for i, v := range values {
		list[i] = To(v)
	}
	return list
}
