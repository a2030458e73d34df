package clgpu

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/opencl"
	"github.com/anylane/anylane/tensor"
)

// fragments are the form in which tensor cores read a right operand. They are always halves.
var fragments = blocks{Lines: 32, Depth: 32, Run: 1, Fragments: true}

// deepestStep is the largest K0 on tensor cores. Fragments are padded to it, so that no step needs a guard.
const deepestStep = 128

// capability returns the major compute capability of a device with NVIDIA's own driver, whose compiler takes PTX. It
// is 0 for any other.
func capability(device *opencl.Info) (major int) {
	if device.Family == opencl.NVIDIA {
		_, _ = fmt.Sscanf(device.Generation, "%d.", &major)
	}
	return major
}

// hasTensorCores reports whether a device has the instructions of cores.cl.
func hasTensorCores(device *opencl.Info) bool { return capability(device) >= 8 }

// tryPTX lets the engine's kernels hold PTX, if that builds: no driver promises so. Otherwise they do without.
func (e *engine) tryPTX() {
	if e.ptx = capability(&e.device.Info); e.ptx == 0 {
		return
	}
	if e.library.build(e.context, e.function(spec{kernel: "probe", defines: "WEIGHT_SPACE=global"})) != nil {
		e.ptx, e.family.joins, e.family.coreRules = 0, false, nil
	}
}

// onCores reports whether the engine multiplies on tensor cores.
func (e *engine) onCores() bool { return e.precision != backend.F32 && len(e.family.coreRules) > 0 }

// fitsCores is method.runsOn for a method on tensor cores.
func (m method) fitsCores(device *opencl.Info) bool {
	rows, _ := m.tile()
	return m.Right == fragments && !m.Left.reshapes() && !m.Image && among(m.M0, 2, 4, 8, 16, 32) && among(m.N0, 4, 8) &&
		m.M0*m.N0 <= 128 && among(m.K0, 32, 64, deepestStep) && among(m.Down, 4, 8, 16) &&
		among(m.Across, 8, 16, 32, 64) && m.items() <= min(256, largestGroup(device)) &&
		2*m.K0*(rows+1)*2 < device.LocalMemory
}

// leastRoundedColumns is from where each row of a float32 left operand is read by so many tiles that a launch which
// rounds it first is worth while.
const leastRoundedColumns = 2048

// coreOperands returns the last parameters of tensor.cl, and corrects leftInOctets to say how the halves can be read.
func (p *product) coreOperands(b emitter, j job, q problem, aligned access) ([]backend.Operand, access) {
	var extras []backend.Operand
	if q.Left != tensor.Float16 {
		aligned &^= leftInOctets
		if q.Columns >= leastRoundedColumns && q.Channels%8 == 0 && j.left.Shape.Len() > 0 {
			extras, aligned = append(extras, b.Temporary(tensor.Float16, j.left.Shape)), aligned|leftInOctets
			p.copy(b, extras[0], j.left)
		}
	}
	if q.Right != tensor.Float16 {
		extras = append(extras, transposed(j.right))
	}
	return extras, aligned
}

func fragmentSpec(from tensor.Type) spec {
	return spec{kernel: "fragment"}.role('X', from).role('Y', tensor.Float16)
}

// fragment is reshape for fragments, on one slab.
func (e *engine) fragment(b emitter, taps int, y, x backend.Operand) {
	size := ir.Shape{y.Shape[0], y.Shape[1], y.Shape[2], y.Shape[3] / (fragments.Lines * fragments.Depth)}
	l := e.launch(fragmentSpec(stored(x)), size.Len()*32)
	l.vector(size...)
	l.ints(x.Shape[2], taps, x.Shape[3]/taps)
	l.strided(x)
	l.operand(y)
	b.Emit("reshape", l)
}
