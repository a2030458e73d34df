package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// A cell that is too large for one work-group would take a launch for each step. On NVIDIA's cards it is a persistent RNN
// instead (Diamos et al., 2016): its weights stay in the registers of groups that wait for each other within one launch.

const (
	residentGroup = 256
	// maxResidentRows of four gates take half of a work-item's registers.
	maxResidentRows = 32
	// maxResidentTurns keep a launch to a few milliseconds.
	maxResidentTurns = 2048
)

// A residentCell is a cell for recurrent.cl with RESIDENT.
type residentCell struct {
	cellTurns
	spec  kernels.Spec
	lanes int // the units of a group
}

// resident reports whether the device and the cell suit that, whatever the batch and the steps.
func (c cellTurns) resident(e *clruntime.Engine, s kernels.Spec) (residentCell, bool) {
	members := maxMembers
	if c.size > members*maxResidentRows {
		members *= 2
	}
	rows := intmath.CeilDiv(c.size, members)
	s.Defines += fmt.Sprintf(" RESIDENT=%d MEMBERS=%d", rows, members)

	suitsDevice := e.Family.FusedSplitK && e.Family.GroupSize == residentGroup
	suitsCell := c.phases() == 1 && rows <= maxResidentRows && c.cell.Gates()*c.size*c.size > maxGroupWeights
	return residentCell{c, c.specs(e, s)[0], residentGroup / members}, suitsDevice && suitsCell
}

func (c residentCell) groups() int { return intmath.CeilDiv(c.size, c.lanes) }

// fits reports whether each group has a compute unit to itself, and so is sure to be running while the others wait for it.
// Without PTX, as in tests, a launch takes one turn and none waits.
func (c residentCell) fits(e *clruntime.Engine) bool {
	return c.steps > 1 && (c.groups()*c.batch <= e.CL.ComputeUnits || !e.HasPTX())
}

func (c residentCell) emit(
	e *clruntime.Engine, b backend.Builder, prebuild []*clcache.Program, addArguments func(*clruntime.Launch, ...backend.Operand),
) {
	words := b.Temporary(tensor.Uint32, ir.Shape{c.batch * 2 * c.size * 2})
	zero := b.Constant(ir.Zeros(tensor.Uint32))
	elementwise.Copy(e, b, words, zero.With(zero.Broadcast(words.Shape)))
	mail := backend.Operand{Type: tensor.Uint64, Buffer: words.Buffer}

	turnsPerLaunch := 1
	if e.HasPTX() {
		turnsPerLaunch = maxResidentTurns
	}
	for first := 0; first < c.steps; first += turnsPerLaunch {
		l := e.NewGroupLaunch(c.spec, c.groups(), c.batch, 1)
		l.MinGroupSize, l.Prebuild = residentGroup, prebuild
		c.addTurns(l, first, min(first+turnsPerLaunch, c.steps), c.lanes, c.lanes)
		addArguments(l, mail)
		b.Emit("resident_recurrent", l)
	}
}
