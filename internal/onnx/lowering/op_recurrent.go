package lowering

import (
	"slices"
	"strings"

	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/lower"
)

const recurrentAttributes = "activations activation_alpha activation_beta clip direction hidden_size layout " +
	"output_sequence"

func recurrents() family {
	return family{"Recurrent networks", map[string]operator{
		"RNN":  op(recurrent(ops.RNN, "Tanh"), 6, recurrentAttributes),
		"GRU":  op(recurrent(ops.GRU, "Sigmoid", "Tanh"), 6, recurrentAttributes+" linear_before_reset"),
		"LSTM": op(recurrent(ops.LSTM, "Sigmoid", "Tanh", "Tanh"), 8, recurrentAttributes+" input_forget"),
	}}
}

// gateActivationsByName has each activation with its defaults, and how many parameters it takes from the node's lists.
var gateActivationsByName = map[string]struct {
	kind        ops.ActivationKind
	parameters  int
	alpha, beta float64
}{
	"sigmoid": {kind: ops.SigmoidActivation}, "tanh": {kind: ops.TanhActivation}, "relu": {kind: ops.ReluActivation},
	"softsign": {kind: ops.SoftsignActivation}, "softplus": {kind: ops.SoftplusActivation},
	"leakyrelu": {ops.LeakyReluActivation, 1, 0.01, 0}, "thresholdedrelu": {ops.ThresholdedReluActivation, 1, 1, 0},
	"elu": {ops.EluActivation, 1, 1, 0}, "affine": {ops.AffineActivation, 2, 1, 0},
	"scaledtanh":  {ops.ScaledTanhActivation, 2, 1, 1},
	"hardsigmoid": {ops.HardSigmoidActivation, 2, 0.2, 0.5},
}

// gateActivations returns the activations of each direction in turn.
func (n *node) gateActivations(defaults []string, directions int) []ops.Activation {
	names := slices.Repeat(defaults, directions)
	alphas, betas := n.floats("activation_alpha"), n.floats("activation_beta")
	list := make([]ops.Activation, len(names))
	if a := n.attributes["activations"]; a != nil && len(a.Strings) >= len(names) {
		names = a.Strings
	} else if a != nil && len(a.Strings) > 0 {
		n.failf("got %d activations, expected %d", len(a.Strings), len(names))
	}

	for i := range list {
		c, ok := gateActivationsByName[strings.ToLower(names[i])]
		if !ok {
			n.refusef("the activation %q is not supported", names[i])
		}
		if c.parameters > 0 && len(alphas) > 0 {
			c.alpha = float64(alphas[0])
			alphas = alphas[1:]
		}
		if c.parameters > 1 && len(betas) > 0 {
			c.beta = float64(betas[0])
			betas = betas[1:]
		}
		list[i] = ops.Activation{Kind: c.kind, Alpha: c.alpha, Beta: c.beta}
	}
	return list
}

func recurrent(cell ops.Cell, defaults ...string) func(*node) {
	return recurrentWith(cell, defaults, func(n *node, _ *ir.Value, direction int) lower.RecurrentOperands {
		return n.recurrentOperands(direction)
	})
}

// recurrentWith is given the function that finds the operands of one direction, for the input x.
func recurrentWith(
	cell ops.Cell, defaults []string, operands func(n *node, x *ir.Value, direction int) lower.RecurrentOperands,
) func(*node) {
	return func(n *node) {
		reversed := choice(n, "direction", "forward",
			map[string][]bool{"forward": {false}, "reverse": {true}, "bidirectional": {false, true}})
		activations := n.gateActivations(defaults, len(reversed))
		x := n.withRank(n.in(0), 3)
		batchFirst := n.flag("layout")
		if batchFirst {
			x = n.transpose(x, 1, 0, 2)
		}
		n.requireRecurrentShapes(cell, len(reversed))
		var results [3][]*ir.Value
		for d, reverse := range reversed {
			op := ops.Recurrent{
				Cell: cell, Reverse: reverse, Clip: n.float("clip", 0),
				ResetAfter: n.flag("linear_before_reset"), CoupledGates: n.flag("input_forget"),
			}
			copy(op.Activations[:len(defaults)], activations[d*len(defaults):])
			for i, y := range lower.Recurrent(&n.Builder, op, x, operands(n, x, d)) {
				results[i] = append(results[i], n.unsqueeze(y, -3))
			}
		}
		for i := 0; i < len(results) && results[i] != nil; i++ {
			y := n.concat(-3, results[i]...)
			if batchFirst {
				y = n.moveAxis(y, -2, 0)
			}
			n.out(y)
		}
	}
}

// requireRecurrentShapes checks what taking one direction's part of each input, and adding the biases, would not.
func (n *node) requireRecurrentShapes(cell ops.Cell, directions int) {
	for i := 1; i < len(n.inputs); i++ {
		switch v := n.optional(i); {
		case v == nil || i == 4: // the lengths serve both directions
		case i == 5 || i == 6: // the initial hidden state and cell state
			n.requireDirections(v, n.stateAxis(), directions)
		default:
			n.requireDirections(v, 0, directions)
		}
	}

	size := n.dim(n.in(2), -1)
	if n.has("hidden_size") {
		declared := ints(n.integer("hidden_size", 0))
		n.require(size, ir.Matches, declared, "hidden_size is %d, but the weights are for %d", declared, size)
	}

	width := n.mul(size, ints(cell.Gates()))
	n.requireShape("the array of input weights", n.in(1), ints(directions), width, ints(ir.Unknown))
	n.requireShape("the array of biases", n.optional(3), ints(directions), n.mul(width, ints(2)))
}

func (b *builder) requireDirections(v *ir.Value, axis, directions int) {
	given := b.dim(v, axis)
	b.require(given, ir.Matches, ints(directions), "an input of shape %v is for %d directions, expected %d",
		b.shape(v), given, ints(directions))
}

// stateAxis returns the axis of the first states that counts directions.
func (n *node) stateAxis() int { return min(max(n.integer("layout", 0), 0), 1) }

// recurrentOperands takes one direction's part of each input.
func (n *node) recurrentOperands(direction int) lower.RecurrentOperands {
	part := func(v *ir.Value, rank, axis int) *ir.Value {
		if v == nil {
			return nil
		}
		return n.sliceAt(n.withRank(v, rank), axis, direction)
	}

	stateAxis := n.stateAxis()
	c := lower.RecurrentOperands{
		InputWeights: part(n.in(1), 3, 0), RecurrentWeights: part(n.in(2), 3, 0), Lengths: n.optional(4),
		HiddenState: part(n.optional(5), 3, stateAxis), CellState: part(n.optional(6), 3, stateAxis),
		Peepholes: part(n.optional(7), 2, 0),
	}

	if bias := part(n.optional(3), 2, 0); bias != nil {
		halves := n.reshape(bias, ints(2), n.dim(c.RecurrentWeights, 0))
		c.InputBias, c.RecurrentBias = n.sliceAt(halves, 0, 0), n.sliceAt(halves, 0, 1)
	}
	return c
}
