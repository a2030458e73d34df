package layers

import (
	"fmt"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/tensor"
)

func lowerSoftmax(op ops.Softmax) clruntime.Preparer {
	return clruntime.Stateless(backend.Operator{},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			emitSoftmax(e, b, op, false, out[0], in[0])
			return nil
		})
}

func emitSoftmax(e *clruntime.Engine, b clruntime.Emitter, op ops.Softmax, zeroNaN bool, y, x backend.Operand) {
	outer, length, inner := strided.SplitAtAxis(x.Shape, op.Axis)
	e.ChooseStorage(y, !op.Log)
	s := kernels.Spec{Kernel: "softmax", Defines: fmt.Sprint("LOGARITHM=", kernels.Flag(op.Log))}
	s = s.WithOperand('X', clruntime.StorageType(x)).WithOperand('Y', clruntime.StorageType(y))
	l := groupReduction(e, s, accumulatorDefines(tensor.Float32), outer*inner, length, length, inner)
	l.Ints(kernels.Flag(zeroNaN))
	l.Operand(x)
	l.Operand(y)
	b.Emit("softmax", l)
}

func lowerNorm(op ops.Norm, in []ir.Info) clruntime.Preparer {
	inHalfRange := ir.FitsHalf(ir.InputAt(in, 1).Const) && ir.FitsHalf(ir.InputAt(in, 2).Const)
	return clruntime.Stateless(backend.Operator{},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			outer, length, _ := strided.SplitAtAxis(in[0].Shape, -1)
			e.ChooseStorage(out[0], inHalfRange)
			operands := []backend.Operand{in[0], optional(in, 1), optional(in, 2), out[0]}
			s := kernels.Spec{Kernel: "norm", Defines: fmt.Sprint("RMS=", kernels.Flag(op.RMS)), PackedArguments: e.Family.PackArguments}
			const letters = "XSBY" // the input, the scale, the bias and the output
			for i := range operands {
				operands[i].Type = in[0].Type
				s = s.WithOperand(letters[i], clruntime.StorageType(operands[i]))
			}

			l := groupReduction(e, s, pairAccumulatorDefines, outer, length, length, 1)
			l.Float(op.Epsilon)
			l.Ints(kernels.Flag(operands[1].Buffer != nil), kernels.Flag(operands[2].Buffer != nil))
			for _, o := range operands {
				l.Operand(o)
			}
			if e.Family.PackArguments && op.RMS && operands[1].Buffer != nil && operands[2].Buffer == nil {
				l.OfferAsSmall(clruntime.SmallRMSNorm, smallRMSNorm(op, operands[0], operands[1], operands[3]))
			}
			b.Emit("norm", l)
			return nil
		})
}

// smallRMSNorm returns the arguments of rms_norm_lines.cl. Its grid counts batches of four elements, and lines.
func smallRMSNorm(op ops.Norm, x, scale, y backend.Operand) *clruntime.Launch {
	lines, length, _ := strided.SplitAtAxis(x.Shape, -1)
	l := new(clruntime.Launch)
	l.Vector(intmath.CeilDiv(length, 4), lines, 1, 1)
	l.Ints(length)
	l.Float(op.Epsilon)
	addFloats(l, x, scale, y)
	return l
}
