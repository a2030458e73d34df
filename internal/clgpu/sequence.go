package clgpu

import (
	"context"

	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ir/ops"
	"github.com/anylane/anylane/internal/ref"
)

// lowerRange counts on the host, since all of a range's inputs are shape inputs.
func lowerRange(op ops.Range) preparer {
	layouts := backend.Operator{OutputLayout: backend.Strided}
	return planned(layouts, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		counted, err := ref.Eval(context.Background(), op, in[0].Const, in[1].Const, in[2].Const)
		if err == nil {
			e.copy(b, out[0], b.Constant(counted[0]))
		}
		return err
	})
}

func lowerCumulate(op ops.Cumulative) preparer {
	return planned(backend.Operator{}, func(e *engine, b backend.Builder, in, out []backend.Operand) error {
		x, y := in[0], out[0]
		outer, length, inner := around(x.Shape, int(ir.ToInt64(in[1].Const)[0]))
		e.settle(y, false)
		s := spec{kernel: "cumulate", defines: "RING=" + ring(x.Type)}
		l := e.launch(s.role('X', stored(x)).role('Y', stored(y)), outer*inner)
		l.ints(length, inner, flag(op.Product), flag(op.Exclusive), flag(op.Reverse))
		l.operand(x)
		l.operand(y)
		b.Emit("cumulate", l)
		return nil
	})
}
