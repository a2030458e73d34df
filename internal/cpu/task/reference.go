package task

import (
	"github.com/anylane/anylane/internal/backend"
	"github.com/anylane/anylane/internal/ir"
	"github.com/anylane/anylane/internal/ref"
	"github.com/anylane/anylane/tensor"
)

// A referenceTask runs a node through package ref: on one thread, and with allocations.
type referenceTask struct {
	op      ir.Op
	in, out []backend.Operand
}

// Reference returns the operator for a node that has no optimised kernel. Its operands are Dense.
func Reference(op ir.Op) backend.Operator {
	return backend.Operator{Plan: func(b backend.Builder, in, out []backend.Operand) error {
		b.Emit(backend.ReferenceKernel, &Step{Task: &referenceTask{op, in, out}, Tiles: 1, Scalar: true})
		return nil
	}}
}

// PlanReference is the way out for an optimised operator that meets shapes which it does not handle.
func (e *Engine) PlanReference(b backend.Builder, op ir.Op, in []backend.Operand, out backend.Operand) error {
	dense := make([]backend.Operand, len(in))
	for i, o := range in {
		dense[i] = b.ToLayout(o, backend.Dense)
	}
	return e.WriteAs(b, out, backend.Dense, func(out backend.Operand) error {
		return Reference(op).Plan(b, dense, []backend.Operand{out})
	})
}

func (t *referenceTask) Tile(w *Worker, _ int) {
	in := make([]*tensor.Tensor, len(t.in))
	for i, o := range t.in {
		in[i] = o.Const
		if o.Const == nil && o.Type != 0 {
			in[i] = ir.Allocated(tensor.OfBytes(o.Type, w.Dense(o), o.Shape...))
		}
	}

	out, err := ref.EvalCancellable(w.run.ctx, t.op, in...)
	if err != nil {
		w.Fail(err)
		return
	}
	for i, result := range out {
		copy(w.Dense(t.out[i]), result.Bytes())
	}
}
