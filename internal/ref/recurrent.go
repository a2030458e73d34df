package ref

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/pages"
)

var cellActivations = [...]func(x, alpha, beta float64) float64{
	ops.SigmoidActivation:         func(x, _, _ float64) float64 { return sigmoid(x) },
	ops.TanhActivation:            func(x, _, _ float64) float64 { return math.Tanh(x) },
	ops.ReluActivation:            func(x, _, _ float64) float64 { return max(x, 0) },
	ops.AffineActivation:          func(x, alpha, beta float64) float64 { return alpha*x + beta },
	ops.LeakyReluActivation:       func(x, alpha, _ float64) float64 { return pick(x < 0, alpha*x, x) },
	ops.ThresholdedReluActivation: func(x, alpha, _ float64) float64 { return pick(x > alpha, x, 0) },
	ops.ScaledTanhActivation:      func(x, alpha, beta float64) float64 { return alpha * math.Tanh(beta*x) },
	ops.HardSigmoidActivation:     func(x, alpha, beta float64) float64 { return min(max(alpha*x+beta, 0), 1) },
	ops.EluActivation:             func(x, alpha, _ float64) float64 { return pick(x < 0, alpha*math.Expm1(x), x) },
	ops.SoftsignActivation:        func(x, _, _ float64) float64 { return x / (1 + math.Abs(x)) },
	ops.SoftplusActivation:        floatFormulas[ir.Softplus],
	ops.ClampActivation:           func(x, alpha, beta float64) float64 { return min(max(x, alpha), beta) },
	ops.NegativeActivation:        func(x, _, _ float64) float64 { return pick(x < 0, 1.0, 0) },
}

// A cell has what every step of a Recurrent op needs.
type cell struct {
	ops.Recurrent
	size                       int // of a gate
	weights, peepholes, bias   []float64
	normScale, normBias        []float64 // the scale is nil if it is left out, as is the projection
	projection, projectionBias []float64
}

// activate applies one of the op's activations: 0 for gates, 1 for the candidate, and 2 for an LSTM's cell state.
func (c *cell) activate(which int, x float64) float64 {
	if which < 2 {
		x = bounded(x, c.Clip)
	}
	a := c.Activations[which]
	return cellActivations[a.Kind](x, a.Alpha, a.Beta)
}

// accumulate adds to sums the product of a state and the columns of the weights from first onwards.
func (c *cell) accumulate(sums, state []float64, first int) {
	if c.Diagonal {
		for j := range sums {
			sums[j] += state[j%c.size] * c.weights[j]
		}
		return
	}
	for k, factor := range state {
		for j, w := range c.weights[k*c.size*c.Cell.Gates()+first:][:len(sums)] {
			sums[j] += factor * w
		}
	}
}

// step advances the hidden state and the cell state, and overwrites the gates.
func (c *cell) step(gates, state, cellState []float64) {
	switch c.Cell {
	case ops.GRU:
		c.gruStep(gates, state)
	case ops.RNN:
		c.accumulate(gates, state, 0)
		for j := range state {
			state[j] = c.activate(0, gates[j])
		}
	default:
		c.accumulate(gates, state, 0)
		c.project(state, c.lstmStep(gates, cellState))
	}
}

// lstmGate returns the activations of one gate, given the sums of all.
func (c *cell) lstmGate(which int, gates, cellState []float64) []float64 {
	first, isCandidate := which*c.size, which == c.Cell.Gates()-1
	gate := slices.Clone(gates[first:][:c.size])
	for j := 0; j < c.size && !isCandidate; j++ {
		gate[j] += c.peepholes[first+j] * cellState[j]
	}
	if c.normScale != nil {
		var mean, variance float64
		for _, x := range gate {
			mean += x
		}
		mean /= float64(c.size)
		for _, x := range gate {
			variance += (x - mean) * (x - mean) / float64(c.size)
		}
		for j, x := range gate {
			gate[j] = (x-mean)/math.Sqrt(variance+ops.RecurrentNormEpsilon)*c.normScale[first+j] + c.normBias[first+j]
		}
	}
	for j, x := range gate {
		gate[j] = c.activate(pick(isCandidate, 1, 0), x)
	}
	return gate
}

// lstmStep advances the cell state, and returns the output of the cell.
func (c *cell) lstmStep(gates, cellState []float64) []float64 {
	output, forget, candidate := c.Cell.LastGates()
	inputs := c.lstmGate(0, gates, cellState)
	forgets, candidates := c.lstmGate(forget, gates, cellState), c.lstmGate(candidate, gates, cellState)
	for j, previous := range cellState {
		if c.Cell == ops.CIFG {
			inputs[j] = 1 - forgets[j]
		} else if c.CoupledGates {
			forgets[j] = 1 - inputs[j]
		}
		cellState[j] = bounded(forgets[j]*previous+inputs[j]*candidates[j], c.CellClip)
	}

	outputs := c.lstmGate(output, gates, cellState)
	for j := range outputs {
		outputs[j] *= c.activate(2, cellState[j])
	}
	return outputs
}

// project makes the state from the output of an LSTM's cell.
func (c *cell) project(state, outputs []float64) {
	if c.projection == nil {
		copy(state, outputs)
		return
	}
	for j, sum := range c.projectionBias {
		for k, factor := range outputs {
			sum += factor * c.projection[k*len(state)+j]
		}
		state[j] = bounded(sum, c.ProjectionClip)
	}
}

// bounded holds x within ±bound, if that is above zero.
func bounded(x, bound float64) float64 {
	if bound > 0 {
		return min(max(x, -bound), bound)
	}
	return x
}

// gruStep is step for a GRU, whose gates are update, reset and candidate.
func (c *cell) gruStep(gates, state []float64) {
	n := len(state)
	c.accumulate(gates[:2*n], state, 0)
	resetState, recurrentSum := slices.Clone(state), slices.Clone(c.bias)
	for j := range state {
		gates[n+j] = c.activate(0, gates[n+j])
		resetState[j] *= pick(c.ResetAfter, 1, gates[n+j])
	}
	c.accumulate(recurrentSum, resetState, 2*n)
	for j := range state {
		update := c.activate(0, gates[j])
		candidate := c.activate(1, gates[2*n+j]+recurrentSum[j]*pick(c.ResetAfter, gates[n+j], 1))
		state[j] = update*state[j] + (1-update)*candidate
	}
}

func recurrent(op ops.Recurrent, c *call) error {
	shape := c.out[0].Shape()
	steps, batch, stateSize := shape[0], shape[1], shape[2]
	size := c.out[len(c.out)-1].Shape()[1]
	x, width := ir.ToFloat64(c.in[ops.RecurrentInput]), op.Cell.Gates()*size
	orZeros := func(input, length int) []float64 {
		if c.input(input) == nil {
			return pages.Make[float64](length)
		}
		return load[float64](c.input(input))
	}
	unit := &cell{
		Recurrent: op, size: size, weights: ir.ToFloat64(c.in[ops.RecurrentWeights]),
		peepholes: orZeros(ops.RecurrentPeepholes, width-size), bias: orZeros(ops.RecurrentCandidateBias, size),
		normScale: load[float64](c.input(ops.RecurrentNormScale)), normBias: orZeros(ops.RecurrentNormBias, width),
		projection: load[float64](c.input(ops.RecurrentProjection)), projectionBias: orZeros(ops.RecurrentProjectionBias, stateSize),
	}
	lengths := load[int64](c.input(ops.RecurrentLengths))
	results := [][]float64{
		pages.Make[float64](c.out[0].Len()),
		orZeros(ops.RecurrentHiddenState, batch*stateSize), orZeros(ops.RecurrentCellState, batch*size),
	}

	for b := range batch {
		state, cellState := results[1][b*stateSize:][:stateSize], results[2][b*size:][:size]
		length := steps
		if lengths != nil {
			length = int(lengths[b])
			if lengths[b] < 0 || lengths[b] > int64(steps) {
				return fmt.Errorf("sequence %d has a length of %d, expected 0 to %d", b, lengths[b], steps)
			}
		}
		if length == 0 && !op.KeepsIdleState {
			clear(state)
			clear(cellState)
		}
		for t := 0; t < length && c.ctx.Err() == nil; t++ {
			row := pick(op.Reverse, length-1-t, t)*batch + b
			unit.step(x[row*width:][:width], state, cellState)
			copy(results[0][row*stateSize:], state)
		}
	}
	for i, t := range c.out {
		store(t, results[i])
	}
	return nil
}
