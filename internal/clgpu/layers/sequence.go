package layers

import (
	"context"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/clgpu/clruntime"
	"github.com/anylane/anylane/internal/clgpu/elementwise"
	"github.com/anylane/anylane/internal/clgpu/kernels"
	"github.com/anylane/anylane/internal/clgpu/strided"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
)

// LowerRange counts on the host, since all of a range's inputs are shape inputs.
func LowerRange(op ops.Range) clruntime.Preparer {
	layouts := backend.Operator{OutputLayout: backend.Strided}
	return clruntime.Stateless(layouts, func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		counted, err := ref.Eval(context.Background(), op, in[0].Const, in[1].Const, in[2].Const)
		if err == nil {
			elementwise.Copy(e, b, out[0], b.Constant(counted[0]))
		}
		return err
	})
}

func lowerCumulative(op ops.Cumulative) clruntime.Preparer {
	return clruntime.Stateless(backend.Operator{},
		func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
			x, y := in[0], out[0]
			outer, length, inner := strided.SplitAtAxis(x.Shape, int(ir.ToInt64(in[1].Const)[0]))
			e.ChooseStorage(y, false)
			s := kernels.Spec{Kernel: "cumulative", Defines: "WRAPPING=" + kernels.WrappingType(x.Type)}
			l := e.NewLaunch(s.WithOperand('X', clruntime.StorageType(x)).WithOperand('Y', clruntime.StorageType(y)),
				outer*inner)
			l.Ints(length, inner, kernels.Flag(op.Product), kernels.Flag(op.Exclusive), kernels.Flag(op.Reverse))
			l.Operand(x)
			l.Operand(y)
			b.Emit("cumulative", l)
			return nil
		})
}

func lowerLogCumSumExp(op ops.LogCumSumExp) clruntime.Preparer {
	return withDenseOperands(func(e *clruntime.Engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := in[0], out[0]
		outer, length, inner := strided.SplitAtAxis(x.Shape, op.Axis)
		e.ChooseStorage(y, false)
		l := e.NewGridLaunch(withRoles(kernels.Spec{Kernel: "log_cum_sum_exp"}, "X", x), inner, outer, 1)
		l.Ints(length)
		addOperands(l, x, y)
		b.Emit("log_cum_sum_exp", l)
		return nil
	})
}
