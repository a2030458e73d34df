package layers

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/intmath"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
)

func lowerRotary(op ops.Rotary, in []ir.Info) clruntime.Preparer {
	inHalfRange := ir.FitsHalf(in[ops.RotaryCosines].Const) && ir.FitsHalf(in[ops.RotarySines].Const)
	layouts := backend.Operator{
		InputLayouts: []backend.Layout{backend.Strided, backend.Dense, backend.Dense, backend.Strided},
		OutputLayout: backend.Strided,
	}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, cosines, sines, y := in[ops.RotaryHeads], in[ops.RotaryCosines], in[ops.RotarySines], out[0]
		entries, heads, length, size := y.Shape[0], y.Shape[1], y.Shape[2], y.Shape[3]
		positions := in[ops.RotaryPositions]
		e.ChooseStorage(y, inHalfRange && clruntime.IsHalf(x))

		s := kernels.Spec{Kernel: "rotary", PackedArguments: e.Family.PackArguments}
		l := e.NewGridLaunch(s, intmath.CeilDiv(size, 2), length, entries*heads)
		l.Vector(x.Strides...)
		l.Vector(y.Strides...)
		l.Vector(positions.Broadcast(ir.Shape{entries, length}).Strides...)
		l.Ints(heads, size, cosines.Shape[1], cosines.Shape[0], kernels.Flag(op.Interleaved))
		addFloats(l, x, cosines, sines, y)
		l.Operand(positions)
		l.Fault(ops.ErrRotaryPosition)
		l.OfferAsSmall(clruntime.SmallRotary, l)
		b.Emit("rotary", l)
		return nil
	})
}
