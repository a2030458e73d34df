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
}

// A cell has what every step of a Recurrent op needs.
type cell struct {
	ops.Recurrent
	weights, peepholes, bias []float64
}

// activate applies one of the op's activations: 0 for gates, 1 for the candidate, and 2 for an LSTM's cell state.
func (c *cell) activate(which int, x float64) float64 {
	if c.Clip > 0 && which < 2 {
		x = min(max(x, -c.Clip), c.Clip)
	}
	a := c.Activations[which]
	return cellActivations[a.Kind](x, a.Alpha, a.Beta)
}

// accumulate adds to sums the product of a state and the columns of the weights from first onwards.
func (c *cell) accumulate(sums, state []float64, first int) {
	for k, factor := range state {
		for j, w := range c.weights[k*len(state)*c.Cell.Gates()+first:][:len(sums)] {
			sums[j] += factor * w
		}
	}
}

// step advances the hidden state and the cell state, and overwrites the gates. An LSTM's gates are in ONNX's
// order: input, output, forget, cell.
func (c *cell) step(gates, state, cellState []float64) {
	n := len(state)
	if c.Cell == ops.GRU {
		c.gruStep(gates, state)
		return
	}
	c.accumulate(gates, state, 0)
	for j := range state {
		if c.Cell == ops.RNN {
			state[j] = c.activate(0, gates[j])
			continue
		}
		gate := func(which int) float64 { return c.activate(0, gates[which*n+j]+c.peepholes[which*n+j]*cellState[j]) }
		input := gate(0)
		cellState[j] = pick(c.CoupledGates, 1-input, gate(2))*cellState[j] + input*c.activate(1, gates[3*n+j])
		if c.CellClip > 0 {
			cellState[j] = min(max(cellState[j], -c.CellClip), c.CellClip)
		}
		state[j] = gate(1) * c.activate(2, cellState[j])
	}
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
	steps, batch, size := shape[0], shape[1], shape[2]
	orZeros := func(input, length int) []float64 {
		if c.input(input) == nil {
			return pages.Make[float64](length)
		}
		return load[float64](c.input(input))
	}
	unit := &cell{op, ir.ToFloat64(c.in[ops.RecurrentWeights]),
		orZeros(ops.RecurrentPeepholes, 3*size), orZeros(ops.RecurrentCandidateBias, size)}
	x, width := ir.ToFloat64(c.in[ops.RecurrentInput]), op.Cell.Gates()*size
	lengths := load[int64](c.input(ops.RecurrentLengths))
	results := [][]float64{
		pages.Make[float64](c.out[0].Len()),
		orZeros(ops.RecurrentHiddenState, batch*size), orZeros(ops.RecurrentCellState, batch*size),
	}

	for b := range batch {
		state, cellState := results[1][b*size:][:size], results[2][b*size:][:size]
		length := steps
		if lengths != nil {
			length = int(lengths[b])
			if lengths[b] < 0 || lengths[b] > int64(steps) {
				return fmt.Errorf("sequence %d has a length of %d, expected 0 to %d", b, lengths[b], steps)
			}
		}
		if length == 0 {
			clear(state)
			clear(cellState)
		}
		for t := 0; t < length && c.ctx.Err() == nil; t++ {
			row := pick(op.Reverse, length-1-t, t)*batch + b
			unit.step(x[row*width:][:width], state, cellState)
			copy(results[0][row*size:], state)
		}
	}
	for i, t := range c.out {
		store(t, results[i])
	}
	return nil
}
