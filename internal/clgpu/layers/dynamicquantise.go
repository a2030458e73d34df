package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/tensor"
)

// The stages of dynamic_quantise.cl.
const findRange, applyRange = 1, 2

// planDynamicQuantise emits an ops.DynamicQuantise. On NVIDIA's cards, one launch takes both stages if a work-group on each compute
// unit is enough.
func planDynamicQuantise(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
	const mostQuadsInOneLaunch = 16 // for a work-item
	x, length, size := in[0], in[0].Shape.Len(), e.Family.GroupSize
	wanted := max(intmath.CeilDiv(length, 4*size), 1)
	groups, launches := min(wanted, max(e.Family.SaturatingItems/size, 1)), []int{findRange, applyRange}
	if e.HasPTX() && e.Family.FusedSplitK && wanted <= mostQuadsInOneLaunch*e.CL.ComputeUnits {
		groups, launches = min(wanted, e.CL.ComputeUnits), []int{findRange | applyRange}
	}

	aligned := length%4 == 0 && x.Offset%4 == 0 && out[0].Offset%4 == 0
	ranges := b.Temporary(tensor.Float32, ir.Shape{groups, 2})
	e.ChooseStorage(out[1], false)
	s := kernels.Spec{
		Kernel: "dynamic_quantise", Defines: fmt.Sprintf("GROUP=%d %s", size, pairAccumulatorDefines),
		PackedArguments: e.Family.PackArguments,
	}
	for _, stages := range launches {
		l := e.NewGroupLaunch(s.WithOperand('X', clruntime.StorageType(x)), groups, 1, 1)
		l.Ints(stages, length, kernels.Flag(aligned))
		addOperands(l, x, ranges, out[0], out[1], out[2])
		l.SplitCounters(len(launches) == 1)
		b.Emit("quantise", l)
	}
	return nil
}
