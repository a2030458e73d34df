package layers

import (
	"fmt"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

// This file divides the work of a recurrent cell, as cell_turns.cl describes. The products with the inputs of all the steps
// are an earlier node. What remains is a product with the state in each step, which cannot start before the last has ended.

const (
	// maxGroupWeights is the most weights that one work-group multiplies in about the time of a launch.
	maxGroupWeights = 1 << 16
	// splitLanes is the units of a work-group that has only a part of them. It then reads whole cache lines of weights.
	splitLanes = 16
	// maxMembers bounds the items that share a unit, since one of them adds the sums of all.
	maxMembers = 16
	// maxSplitTurns bounds the launches of a node that has one for each turn, since each holds a kernel object.
	maxSplitTurns = 1 << 14
	// maxLaunchMultiplies is what a work-group does in one launch: some tens of milliseconds on a phone, whose driver ends a
	// kernel that runs for seconds.
	maxLaunchMultiplies = 1 << 26
	// minStepMultiplies is as many as take the time of a step's barriers and activations.
	minStepMultiplies = 1 << 14
)

// A cellClass is what the programs of both kinds of cell are told.
type cellClass struct {
	cell                         ops.Cell
	peepholes, norms, projection bool
	resetsBefore                 bool // it is a GRU that resets its state before the product
}

func (c cellClass) phases() int {
	return 1 + 2*kernels.Flag(c.norms) + kernels.Flag(c.projection || c.resetsBefore)
}

// specs adds the class to a kernel's spec, and returns the result for each phase.
func (c cellClass) specs(e *clruntime.Engine, s kernels.Spec) []kernels.Spec {
	all := slices.Repeat([]kernels.Spec{s}, c.phases())
	for phase := range all {
		all[phase].Defines += fmt.Sprintf(" GROUP=%d CELL=%d PHASES=%d PEEPHOLES=%d NORMS=%d PROJECTION=%d ONLY_PHASE=%d",
			e.Family.GroupSize, c.cell, c.phases(), kernels.Flag(c.peepholes), kernels.Flag(c.norms), kernels.Flag(c.projection),
			phase*kernels.Flag(c.norms))
	}
	return all
}

// cellTurns is a cell for one set of shapes.
type cellTurns struct {
	cellClass
	steps, batch, size, stateSize int
	firstState, firstCell         backend.Operand // left out for zeros
}

// newCellTurns takes the sizes from a cell's outputs.
func newCellTurns(c cellClass, firstState, firstCell backend.Operand, out []backend.Operand) cellTurns {
	all := out[0].Shape
	return cellTurns{c, all[0], all[1], out[len(out)-1].Shape[1], all[2], firstState, firstCell}
}

// workArea returns the memory in which a phase leaves its results for the next.
func (c cellTurns) workArea(b backend.Builder, t tensor.Type) backend.Operand {
	return b.Temporary(t, ir.Shape{c.batch, 8*kernels.Flag(c.norms) + 2, c.size})
}

// orZeros returns an input, or zeros if it is left out.
func orZeros(b backend.Builder, o backend.Operand, t tensor.Type, length int) backend.Operand {
	if isGiven(o) {
		return o
	}
	return b.Constant(ir.Zeros(t, length))
}

// addTurns adds TURN_PARAMETERS.
func (c cellTurns) addTurns(l *clruntime.Launch, first, end, share, lanes int) {
	l.Ints(first, end, share, lanes, c.steps, c.size, c.stateSize)
	l.Vector(c.stateSize*kernels.Flag(isGiven(c.firstState)), c.size*kernels.Flag(isGiven(c.firstCell)))
}

// emit adds the launches. The function adds what follows TURN_PARAMETERS.
func (c cellTurns) emit(e *clruntime.Engine, b backend.Builder, s kernels.Spec, addArguments func(*clruntime.Launch)) {
	turns := max(c.steps, 1) * c.phases() // without steps, the last states still have to be written
	units := max(c.size, c.stateSize)
	weights := float64(c.cell.Gates()) * float64(c.size) * float64(c.stateSize)
	busy := c.batch >= e.Family.SaturatingItems/e.Family.GroupSize

	lanes := min(splitLanes, e.Family.GroupSize)
	share, turnsPerLaunch := lanes, 1
	if !c.norms && (weights <= maxGroupWeights || busy || turns > maxSplitTurns) {
		lanes = min(intmath.CeilPowerOfTwo(units), e.Family.GroupSize)
		share = units
		budget := min(maxLaunchMultiplies, e.Family.MaxQueuedFlops/float64(c.batch))
		turnsPerLaunch = c.phases() * max(int(budget/max(weights, minStepMultiplies)), 1)
	}

	specs := c.specs(e, s)
	for first := 0; first < turns; first += turnsPerLaunch {
		l := e.NewGroupLaunch(specs[first%len(specs)], intmath.CeilDiv(units, share), c.batch, 1)
		l.GroupSize = min(l.GroupSize, lanes*maxMembers)
		c.addTurns(l, first, min(first+turnsPerLaunch, turns), share, lanes)
		addArguments(l)
		b.Emit(s.Kernel, l)
	}
}
