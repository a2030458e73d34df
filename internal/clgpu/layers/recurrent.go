package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clcache"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func lowerRecurrent(op ops.Recurrent, n *ir.Node) clruntime.Preparer {
	in, varies := n.Infos(), clruntime.ShapesVary(n)
	has := func(input int) bool { return !ir.InputAt(in, input).Absent() }
	class := cellClass{
		cell: op.Cell, peepholes: op.Cell.HasCellState() && has(ops.RecurrentPeepholes), norms: has(ops.RecurrentNormScale),
		projection: has(ops.RecurrentProjection), resetsBefore: op.Cell == ops.GRU && !op.ResetAfter,
	}
	defines := fmt.Sprintf("VALUE4=float4 RESET_AFTER=%d COUPLED_GATES=%d DIAGONAL=%d NORM_EPSILON=%ef",
		kernels.Flag(op.ResetAfter), kernels.Flag(op.CoupledGates), kernels.Flag(op.Diagonal), ops.RecurrentNormEpsilon)
	for i, a := range op.Activations {
		defines += fmt.Sprintf(" ACTIVATION%d=%d", i, a.Kind)
	}

	return withDenseOperands(inFloat32(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		c := newCellTurns(class, optional(in, ops.RecurrentHiddenState), optional(in, ops.RecurrentCellState), out)
		added := func(o backend.Operand, length int) backend.Operand { return orZeros(b, o, tensor.Float32, length) }
		extra := optional(in, ops.RecurrentPeepholes)
		if op.Cell == ops.GRU {
			extra = added(optional(in, ops.RecurrentCandidateBias), c.size)
		}

		operands := []backend.Operand{
			b.Constant(cellSettings(op)), in[ops.RecurrentInput], in[ops.RecurrentWeights],
			added(c.firstState, c.stateSize), added(c.firstCell, c.size), extra,
		}
		if c.norms {
			operands = append(operands, in[ops.RecurrentNormScale], added(optional(in, ops.RecurrentNormBias), op.Cell.Gates()*c.size))
		}
		operands = append(operands,
			optional(in, ops.RecurrentProjection), added(optional(in, ops.RecurrentProjectionBias), c.stateSize),
			c.workArea(b, tensor.Float32), out[0], out[1], optional(out, 2))

		lengths, lengthWords := optional(in, ops.RecurrentLengths), 0
		if isGiven(lengths) {
			lengths, lengthWords = elementwise.AsWords(lengths), wordsOf(lengths)
		}
		badLength := fmt.Errorf("a sequence has a length that is out of range, expected 0 to %d", c.steps)
		addArguments := func(l *clruntime.Launch, mail ...backend.Operand) {
			l.Ints(kernels.Flag(op.Reverse), kernels.Flag(op.KeepsIdleState), lengthWords)
			l.Operand(lengths)
			addOperands(l, slices.Concat(operands, mail)...)
			l.Fault(badLength)
		}

		spec := kernels.Spec{Kernel: "recurrent", Defines: defines}
		resident, suits := c.resident(e, spec)
		suits = suits && !op.Diagonal
		var prebuild []*clcache.Program
		if suits && varies {
			prebuild = append(elementwise.CopyPrograms(e), e.Program(resident.spec), e.Program(c.specs(e, spec)[0]))
		}
		if suits && resident.fits(e) {
			resident.emit(e, b, prebuild, addArguments)
			return nil
		}
		c.emit(e, b, spec, func(l *clruntime.Launch) {
			l.Prebuild = prebuild
			addArguments(l)
		})
		return nil
	}))
}

// cellSettings returns the settings of recurrent.cl.
func cellSettings(op ops.Recurrent) *tensor.Tensor {
	var settings []float32
	for _, clip := range []float64{op.Clip, op.CellClip, op.ProjectionClip} {
		if !(clip > 0) {
			clip = math.Inf(1)
		}
		settings = append(settings, float32(clip))
	}
	for _, a := range op.Activations {
		settings = append(settings, float32(a.Alpha), float32(a.Beta))
	}
	return tensor.Of(settings, len(settings))
}
